"""Alternating minimization."""

import numpy as np

from bregsym.solvers.blocks.sweeps import sweep
from bregsym.solvers.blocks.thresholds import thresholds_on
from bregsym.solvers.contract import Array, Quadratic
from bregsym.solvers.methods.alternating import Alternating
from bregsym.solvers.run import Run

_WIDEST = 1024  # The most unknowns of one linear system.
_TOLERANCE = 1e-6  # An inner solver stops when its moves have shrunk by this factor.
_INNER_STEPS = 500


class Am(Alternating):
    """Minimizes F over each block in turn.

    With an l2 regularizer that is a linear solve, row by row for incomplete data. Otherwise it is
    coordinate descent, or accelerated proximal gradient steps, run to a tolerance.
    """

    name = "am"
    summary = "exact minimization in each block in turn"

    def __init__(self, run: Run) -> None:
        super().__init__(run)
        self.thresholds = thresholds_on(run.problem, run.data)
        # A singular system is solved near the old point, by a proximal term of this relative size.
        self.shift = run.eps ** (2 / 3)

    def update(self, name: str, quadratic: Quadratic, x: Array) -> None:
        threshold = self.thresholds.get(name)
        if threshold and threshold.is_ridge and (parts := quadratic.kronecker(x)):
            self._solve_both_sides(x, *parts, 2 * threshold.square)
        elif threshold and quadratic.width <= _WIDEST:
            for lines in quadratic.lines(x):
                if threshold.is_ridge:
                    self._solve_lines(*lines, 2 * threshold.square)
                else:
                    sweep(*lines, threshold, _INNER_STEPS, _TOLERANCE)
        else:
            self._iterate(name, quadratic, x)

    def _solve_lines(self, view: Array, hessians: Array, linear: Array, ridge: float) -> None:
        diagonal = np.einsum("kii->ki", hessians)
        # Entry by entry, so that the units of one component do not matter to another.
        shift = np.where(diagonal + ridge > 0, self.shift * diagonal, 1.0)
        systems = hessians + (ridge + shift)[:, :, None] * np.eye(view.shape[1])
        targets = linear + shift * view
        if len(systems) == 1:
            view[...] = np.linalg.solve(systems[0], targets.T).T
        else:
            view[...] = np.linalg.solve(systems, targets[:, :, None])[:, :, 0]

    def _solve_both_sides(self, x: Array, P: Array, Q: Array, B: Array, ridge: float) -> None:
        """P X Q + ridge X = B is diagonal in the eigenvectors of P and Q."""
        (p, left), (q, right), old = np.linalg.eigh(P), np.linalg.eigh(Q), x.reshape(B.shape)
        values = np.outer(p, q).clip(0) + ridge
        slope = left.T @ (P @ old @ Q + ridge * old - B) @ right
        old -= left @ (slope / (values + (self.shift * values.max() or 1.0))) @ right.T

    def _iterate(self, name: str, quadratic: Quadratic, x: Array) -> None:
        """Accelerated steps. One that does not descend is dropped, and the momentum with it."""
        metric, trial = self.metric(name, quadratic, x), np.empty_like(x)
        ahead, count, first = x.copy(), 0, 0.0
        for _ in range(_INNER_STEPS):
            self.prox_step(name, ahead, quadratic.gradient(ahead), metric, trial)
            if count and not self._falls(quadratic, x, trial):
                ahead, count = x.copy(), 0
                continue
            move = trial - x
            x[...], count = trial, count + 1
            ahead = x + count / (count + 3) * move
            first = max(first, size := float(np.linalg.norm(move)))
            if not size > max(_TOLERANCE * first, 10 * self.run.eps * np.linalg.norm(x)):
                return

    def _falls(self, quadratic: Quadratic, x: Array, trial: Array) -> bool:
        """Whether F falls. A quadratic changes by its slope at the midpoint."""
        old, before = x.copy(), self.penalty()
        x[...] = trial
        change = self.penalty() - before
        x[...] = old
        return bool(change + np.vdot(quadratic.gradient((old + trial) / 2), trial - old) <= 0)
