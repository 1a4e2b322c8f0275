"""BFGS on many samples at once, in coordinates that suit every scale."""

from collections.abc import Callable, Iterator

import numpy as np

from bregsym.checker.witness.jets import Array
from bregsym.prover.witness.landscape import OUTSIDE

Steepest = Callable[[Array], tuple[Array, Array]]
Along = Callable[[Array, Array], Array]
_STEPS = np.array([4, 1, 1 / 4, 1 / 20, 1 / 400])
_NUDGE, _LONGEST, _RANGE = 1e-6, 2.0, 1e7


def ascend(steepest: Steepest, along: Along, start: Array) -> Iterator[tuple[Array, Array]]:
    """The samples and their scores after each step, until none of them rises.

    An entry moves by factors, so it keeps its sign and may head for 0 or infinity. One that is 0
    moves by sums. The gradient of an eigenvalue is that of the quotient along its eigenvector.
    """
    length, count = start.shape
    unit = np.where(start.any(axis=0), np.median(abs(start), axis=0), 1)
    unit = np.where(unit > 0, unit, abs(start).max(axis=0))
    low, high = np.minimum(abs(start), 1 / _RANGE), np.maximum(abs(start), _RANGE)

    def place(z: Array) -> Array:
        """Axes (trial, entry, sample) to columns, trial by trial."""
        scaled = np.sign(start) * np.clip(abs(start) * np.exp(z), low, high)
        return np.hstack(np.where(start == 0, unit * z, scaled))

    def gradient_at(z: Array, directions: Array) -> Array:
        nudges = _NUDGE * np.vstack([np.zeros(length), np.eye(length)])[:, :, None]
        scores = along(place(z + nudges), np.tile(directions, length + 1)).reshape(-1, count)
        same_side = (scores[1:] > OUTSIDE) == (scores[0] > OUTSIDE)
        rise = np.arcsinh(scores[1:]) - np.arcsinh(scores[0])
        return np.where(
            same_side & np.isfinite(rise) & (abs(rise) > 1e-15 * abs(np.arcsinh(scores[0]))),
            rise / _NUDGE,
            0,
        )

    z, every = np.zeros_like(start), np.arange(count)
    scores, directions = steepest(start)
    gradient, inverse = gradient_at(z, directions), np.zeros((count, length, length))
    fresh = np.ones(count, dtype=bool)
    while True:
        size = np.linalg.norm(gradient, axis=0)[:, None, None]
        inverse = np.where(fresh[:, None, None], np.eye(length) / (2 * size + 1e-200), inverse)
        step = np.einsum("sij,js->is", inverse, gradient)
        step /= np.maximum(1, abs(step).max(axis=0) / _LONGEST)
        trials = z + _STEPS[:, None, None] * step
        tried, vectors = steepest(place(trials))
        best = tried.reshape(-1, count).argmax(axis=0)
        rose = tried[best * count + every] > scores + 1e-14 * np.minimum(abs(scores), 1e300)
        if not (rose | ~fresh).any():
            return
        moved = np.where(rose, trials[best, :, every].T, z)
        scores = np.where(rose, tried[best * count + every], scores)
        directions = np.where(rose, vectors[:, best * count + every], directions)
        new_gradient = gradient_at(moved, directions)
        inverse = _updated(inverse, (moved - z).T, (gradient - new_gradient).T)
        z, gradient, fresh = moved, new_gradient, ~rose
        yield place(z[None]), scores


def _updated(inverse: Array, s: Array, y: Array) -> Array:
    """The BFGS update. Where the score is not concave along the step, steps grow instead."""
    curve = (s * y).sum(axis=1)[:, None, None]
    concave = curve > 1e-10 * (np.linalg.norm(s, axis=1) * np.linalg.norm(y, axis=1))[:, None, None]
    pulled = inverse @ y[:, :, None] / curve
    half = (s[:, :, None] * (1 + y[:, None] @ pulled) / (2 * curve) - pulled) * s[:, None]
    return np.where(concave, inverse + half + half.swapaxes(1, 2), 2 * inverse)
