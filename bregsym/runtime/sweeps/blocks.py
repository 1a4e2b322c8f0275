"""Lowers a quadratic plus the regularizer in one block, by the best means that they allow."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bregsym.runtime.base import Array
from bregsym.runtime.sweeps.quadratic import Quadratic
from bregsym.runtime.sweeps.rows import FLAT, ScalarProx, sweep_rows

WIDEST_GRAM = 2048  # The most coordinates of one Gram matrix.
WIDEST_SYSTEM = 1024
SOLVED = 1e-6  # An exact step's inner solver stops when its moves have shrunk by this factor.
SETTLED = 0.1  # Repeated sweeps do at this one.
INNER_STEPS = 500


@dataclass
class Regularizer:
    """The part of R in the block `name`, with its constraints.

    `scalar` is its compiled proximal map if it acts on each entry alike, and `ridge` the w with
    R = w |x|^2 / 2 if there is one.
    """

    name: str
    proxes: Any
    scalar: ScalarProx | None = None
    ridge: float | None = None

    def uniform(self, metric: Array) -> Any:
        """The least metric above this diagonal one that the proximal map can take."""
        split = self.proxes.SEPARABLE[self.name] if metric.ndim else "block"
        if split in ("rows", "columns"):
            return metric.max(axis=int(split == "rows"), keepdims=True)
        return metric if split == "entries" else float(metric.max())

    def step(self, start: Array, gradient: Array, metric: Any, out: Array) -> float:
        """out = argmin R(x) + <gradient, x> + sum(metric (x - start)^2) / 2. Returns R(out)."""
        length = 1 / np.maximum(metric, FLAT)
        v = np.asarray(start - length * gradient, out.dtype, order="C")
        return float(self.proxes.prox(self.name, v, length, out))


def minimize_block(x: Array, quadratic: Quadratic, penalty: Regularizer) -> None:
    """The minimizer: by linear systems under a ridge, and else to a tolerance."""
    if penalty.ridge is not None and (parts := quadratic.kronecker(x)):
        solve_both_sides(x, *parts, penalty.ridge)
    elif penalty.ridge is not None and quadratic.width <= WIDEST_SYSTEM:
        for lines in quadratic.lines(x):
            solve_lines(*lines, penalty.ridge)
    else:
        sweep_block(x, quadratic, penalty, INNER_STEPS, SOLVED)


def sweep_block(
    x: Array, quadratic: Quadratic, penalty: Regularizer, most: int, ratio: float = SETTLED
) -> None:
    """At most `most` sweeps over the entries, or as many proximal steps where there are none."""
    if penalty.scalar and quadratic.width <= WIDEST_GRAM:
        for lines in quadratic.lines(x):
            sweep_rows(*lines, penalty.scalar, most, ratio)
    else:
        accelerated_steps(x, quadratic, penalty, most, ratio)


def solve_lines(view: Array, hessians: Array, linear: Array, ridge: float) -> None:
    """A singular system is solved near the old point, by a small proximal term."""
    diagonal = np.einsum("kii->ki", hessians)
    # Entry by entry, so that the units of one component do not matter to another.
    shift = np.where(diagonal + ridge > 0, np.finfo(view.dtype).eps ** (2 / 3) * diagonal, 1.0)
    systems = hessians + (ridge + shift)[:, :, None] * np.eye(view.shape[1])
    targets = linear + shift * view
    if len(systems) == 1:
        view[...] = np.linalg.solve(systems[0], targets.T).T
    else:
        view[...] = np.linalg.solve(systems, targets[:, :, None])[:, :, 0]


def solve_both_sides(x: Array, P: Array, Q: Array, B: Array, ridge: float) -> None:
    """P X Q + ridge X = B is diagonal in the eigenvectors of P and Q."""
    (p, left), (q, right), old = np.linalg.eigh(P), np.linalg.eigh(Q), x.reshape(B.shape)
    values = np.outer(p, q).clip(0) + ridge
    gradient = left.T @ (P @ old @ Q + ridge * old - B) @ right
    shift = np.finfo(x.dtype).eps ** (2 / 3) * values.max() or 1.0
    old -= left @ (gradient / (values + shift)) @ right.T


def accelerated_steps(
    x: Array, quadratic: Quadratic, penalty: Regularizer, most: int, ratio: float
) -> None:
    """A step that does not descend is dropped, and the momentum with it."""
    metric = penalty.uniform(quadratic.majorant(x))
    if quadratic.sides != (False, False) and (constant := quadratic.lipschitz()) < np.mean(metric):
        metric = constant
    trial, gradient, before = np.empty_like(x), quadratic.gradient(x), np.inf
    ahead, at_ahead, count, first = x, gradient, 0, 0.0
    for remaining in reversed(range(most)):
        after = penalty.step(ahead, at_ahead, metric, trial)
        if not (count or remaining):
            x[...] = trial
            return
        move, at_trial = trial - x, quadratic.gradient(trial)
        # A quadratic changes by the mean of its gradients at the two ends.
        if count and not after - before + np.vdot(gradient + at_trial, move) / 2 <= 0:
            ahead, at_ahead, count = x, gradient, 0
            continue
        x[...], count = trial, count + 1
        inertia = count / (count + 3)
        ahead, at_ahead = x + inertia * move, at_trial + inertia * (at_trial - gradient)
        gradient, before = at_trial, after
        first = max(first, size := float(np.linalg.norm(move)))
        if not size > max(ratio * first, 10 * np.finfo(x.dtype).eps * np.linalg.norm(x)):
            return
