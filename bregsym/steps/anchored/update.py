"""What the derivation of an anchored update gives: plain records of SymPy expressions."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import sympy
from sympy import Expr, Symbol

from bregsym.language.problem import Problem
from bregsym.language.tree import Node
from bregsym.steps.explicit import as_in_a_paper
from bregsym.steps.step import Step
from bregsym.steps.symbols import TAU, M, R, T, V


class Squares(NamedTuple):
    """The kernel sum(weight * (matrix @ x)**2) / 2, or with the matrix on the right of x.

    For a quadratic `form` it is weight * sum(x * (matrix @ x)) / 2, with a symmetric matrix.
    """

    matrix: Symbol
    weight: Expr
    on_left: bool
    form: bool = False


class NormPowers(NamedTuple):
    """The kernel sum(powers[e] r^e), for each norm r on the `level`.

    r^2 adds up the squares of the blocks, times their `weights`. If it is `centred`, it adds up
    those of their differences from the anchor.
    """

    weights: Mapping[str, Expr]
    powers: Mapping[Expr, Expr]
    level: str
    centred: bool

    @property
    def factor(self) -> Expr:
        """The derivative in r, over r."""
        return sympy.Add(*(c * e * R ** (e - 2) for e, c in self.powers.items()))


class Subproblem(NamedTuple):
    """A block minimizes R(x) - <v, x> + sum(m x^2) / 2, plus the rest of the kernel over tau.

    `v` may hold `gradient`, that of f at the anchor. The kernel's `linear` part, and the gradient
    of its `squares` at the anchor, are left out of that problem. `minimizer` solves it in V, M and
    T, before any bounds apply. `m` differs by the `levels`: entries, rows or columns. Entries
    along the axes `together` share no term of f.
    """

    v: Expr
    m: Expr
    gradient: Symbol
    linear: Expr
    squares: tuple[Squares, ...]
    minimizer: Expr | None
    levels: frozenset[str]
    together: tuple[int, ...] = ()


@dataclass(frozen=True)
class Move:
    """The step of the blocks that move at once. In `step`, all else is data.

    `expansions` writes the kernel's weights in the products that the gradient has too.
    """

    step: Step
    subproblems: Mapping[str, Subproblem]
    norms: tuple[NormPowers, ...]
    expansions: Mapping[Symbol, Expr]

    def formula(self, name: str) -> Expr | None:
        """The block's new value before any bounds apply, if no equation is left to solve."""
        own = self.subproblems[name]
        joined = [norms.weights for norms in self.norms]
        joined += [group.blocks for group in self.step.groups if group.equation]
        if own.minimizer is None or own.squares or any(name in names for names in joined):
            return None
        formula = as_in_a_paper(own.minimizer).xreplace({V: own.v, M: own.m, T: 1 / TAU})
        return formula.xreplace(dict(self.expansions))


@dataclass(frozen=True, repr=False)
class Update:
    """One iteration of an anchored problem: each of `moves` in turn."""

    problem: Problem
    moves: tuple[Move, ...]

    @cached_property
    def constants(self) -> dict[Symbol, Node]:
        return {s: node for move in self.moves for s, node in move.step.constants.items()}

    @property
    def proximal_maps(self) -> dict[str, Expr]:
        return {n: prox for move in self.moves for n, prox in move.step.proximal_maps.items()}

    shrinkages = proximal_maps

    @property
    def equations(self) -> list[sympy.Eq]:
        return [equation for move in self.moves for equation in move.step.equations]
