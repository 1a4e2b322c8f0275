"""Witnesses along which the ratio tends to a limit: a point is the curve that stays put."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from bregsym.checker.claim import Proof
from bregsym.checker.witness.jets import Array
from bregsym.prover.witness.landscape import Landscape
from bregsym.prover.witness.rounding import data_record, monomial, simplify, variables_record
from bregsym.prover.witness.starts import landmarks

FAR = 1e6
"""The t at which a curve is judged in floating point."""
_EXTREME = 2.0


class Curve(NamedTuple):
    """Each parameter is `offset + base * t**power`."""

    base: Array
    power: Array
    offset: Array

    def at(self, bases: Array, t: float = FAR) -> Array:
        return self.offset[:, None] + bases * t ** self.power[:, None]


def resting(x: Array) -> Curve:
    return Curve(x, np.zeros(len(x), dtype=int), np.zeros(len(x)))


def curves_through(land: Landscape, x: Array) -> Iterator[Curve]:
    """Guesses of where x is heading, from entries that are huge, tiny or near a boundary."""
    moving = np.arange(len(x)) < land.layout.moving
    marks = np.array([0.0, *landmarks(land.claim.problem.domain)])
    nearest = marks[abs(x[:, None] - marks).argmin(axis=1)]
    offset = np.where(moving & (abs(x - nearest) < 1e-2 * abs(nearest)), nearest, 0.0)
    difference = x - offset
    decades = np.where(moving & (difference != 0), np.log10(abs(difference)), 0)
    if (most := abs(decades).max()) < _EXTREME:
        return
    tried = set()
    for steps in (1, 2, 3):
        power = np.round(decades / most * steps).astype(int)
        if (key := tuple(power // math.gcd(*power))) not in tried:
            tried.add(key)
            yield Curve(difference / 10.0 ** (power * most / steps), power, offset)


def least_of(score: float, slack: float) -> float:
    """The score that rounding must keep. Of a huge one, it is enough that it stays large."""
    return min(score - slack, max(score / 1e3, 1e4)) if score > 1e6 else score - slack


def tidy(land: Landscape, curve: Curve, least: float, surds: bool) -> Curve:
    moving = land.layout.moving
    base = simplify(curve.base, lambda bases: land.score(curve.at(bases)), least, moving, surds)
    return curve._replace(base=base)


def witness(land: Landscape, curve: Curve, least: float, surds: bool) -> Proof:
    """The curve in exact numbers, with a direction whose score is at least `least` if one is."""
    layout, n = land.layout, land.layout.moving
    column = curve.at(curve.base[:, None])
    vector = land.steepest(column)[1][:, 0]
    vector = np.nan_to_num(vector / vector[abs(vector).argmax()])
    power = np.zeros(n, dtype=int)
    if curve.power.any():
        decades = np.log(np.where(vector == 0, 1, abs(vector))) / math.log(FAR)
        power = np.clip(np.round(decades), -9, 0).astype(int)

    def score(bases: Array) -> Array:
        return land.along(np.tile(column, bases.shape[1]), bases * FAR ** power[:, None])

    direction = simplify(vector / FAR**power, score, least, n, surds)
    return {
        "rule": "witness",
        "data": data_record(layout, curve.base),
        "point": variables_record(layout, list(map(monomial, *(part[:n] for part in curve)))),
        "direction": variables_record(layout, list(map(monomial, direction, power))),
    }
