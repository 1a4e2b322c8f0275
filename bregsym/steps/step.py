"""What a derivation gives: plain records of SymPy expressions."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import sympy
from sympy import Expr, Symbol

from bregsym.language.problem import Problem
from bregsym.language.tree import Node
from bregsym.steps.algebra import is_equation
from bregsym.steps.symbols import M, V, X

ZERO = sympy.S.Zero
LEVELS = ("entries", "rows", "columns", "spectrum", "whole")
"""What a penalty may be summed over: entries, row or column norms, singular values, the norm."""


@dataclass(frozen=True)
class Interval:
    lower: Expr = -sympy.oo
    upper: Expr = sympy.oo

    def __and__(self, other: "Interval") -> "Interval":
        return Interval(sympy.Max(self.lower, other.lower), sympy.Min(self.upper, other.upper))

    @property
    def ends(self) -> tuple[Expr, Expr]:
        return self.lower, self.upper

    @property
    def halves(self) -> dict[int, "Interval"]:
        """Its parts on either side of 0, by sign, but for one that is plainly empty."""
        parts = {1: self & Interval(lower=ZERO), -1: self & Interval(upper=ZERO)}
        return {
            side: p for side, p in parts.items() if not (p.lower - p.upper).is_extended_nonnegative
        }


LINE = Interval()
RAY = Interval(ZERO)


@dataclass(frozen=True)
class Cone:
    """The penalty max(below x, above x) + ridge x^2 / 2. An infinite slope bars that sign."""

    below: Expr
    above: Expr
    ridge: Expr

    @property
    def threshold(self) -> Expr:
        """P, the minimizer at m + ridge = 1."""
        if self.below == self.above:
            return V - self.above
        if self.below == -self.above and self.above.is_finite:
            return sympy.sign(V) * sympy.Max(abs(V) - self.above, 0)
        rising = sympy.Max(V - self.above, 0) if self.above != sympy.oo else ZERO
        return rising + (sympy.Min(V - self.below, 0) if self.below != -sympy.oo else ZERO)


@dataclass(frozen=True)
class Piece:
    """A smooth part of p(x) + t k(x), where `conditions` hold, with two derivatives.

    `root` solves derivative + m x = v in closed form, and `bare_root` does for m = 0.
    """

    conditions: tuple[Expr, ...]
    value: Expr
    derivative: Expr = ZERO
    curvature: Expr = ZERO
    root: Expr | None = None
    bare_root: Expr | None = None
    is_point: bool = False


class Fork(NamedTuple):
    test: Expr
    yes: "Fork | Piece"
    no: "Fork | Piece"

    @property
    def rounded(self) -> Expr:
        """The test as it is run. An equation holds at the numbers nearest to its solutions."""
        if not is_equation(self.test):
            return self.test if self.test.lhs.has(X) else self.test.canonical
        difference = self.test.lhs - self.test.rhs
        relation = sympy.Le if self.test.rel_op == "==" else sympy.Gt
        slack = sympy.Float(4e-16) * sympy.Abs(X * difference.diff(X), evaluate=False)
        return relation(sympy.Abs(difference, evaluate=False), slack, evaluate=False)


@dataclass(frozen=True)
class Curve:
    """A scalar penalty in pieces, with the points that part them and where their curvature turns.

    `cuts` are in closed form. The others are where a formula in `turns` changes sign.
    `jumps` are where it may be discontinuous away from 0, or NaN if that has no closed form.
    """

    tree: Fork | Piece
    pieces: tuple[Piece, ...]
    cuts: tuple[Expr, ...]
    turns: tuple[tuple[Expr, Interval], ...]
    weights: tuple[Symbol, ...]
    surely_convex: bool
    jumps: tuple[Expr, ...]


class Limit(NamedTuple):
    """Bounds on a sum or a count, taken along `axis` or over all."""

    bounds: Interval
    axis: int | None


class Joint(NamedTuple):
    """The penalty sum(c n^e) over `terms` (c, e), for n <= most, which a multiplier takes care of.

    n is the norm of `blocks`, or each norm along `axis`.
    """

    terms: tuple[tuple[Expr, Expr], ...]
    most: Expr
    blocks: tuple[str, ...] = ()
    axis: int | None = None


@dataclass(frozen=True)
class Stage:
    """All that acts on one level of a block, as formulas in X. It has a `cone` or a `curve`.

    `bounds` are closed and `domain` is open. A `folded` stage works on absolute values. An `even`
    one has an even penalty within uneven bounds around 0. `side` is the sign of the entries that
    `count` keeps, or 0 for the largest of either sign. A `definite` stage is on the eigenvalues of
    a posdef block.
    """

    level: str
    penalty: Expr = ZERO
    kernel: Expr = ZERO
    bounds: Interval = LINE
    domain: Interval = LINE
    count: Limit | None = None
    total: Limit | None = None
    norms: Joint | None = None
    folded: bool = False
    even: bool = False
    side: int = 0
    definite: bool = False
    cone: Cone | None = None
    curve: Curve | None = None

    @property
    def is_conic(self) -> bool:
        """Whether the minimizer is a fixed P divided by m + ridge."""
        signs = {self.bounds.lower, self.bounds.upper} <= {-sympy.oo, ZERO, sympy.oo}
        return bool(self.cone) and signs and self.domain == LINE and not (self.total or self.norms)

    @property
    def may_push(self) -> bool:
        """Whether it may move a magnitude that is 0."""
        rises = self.cone and self.cone.above.is_extended_nonnegative
        return not (rises and self.bounds.lower.is_nonpositive)

    @property
    def prox(self) -> Expr:
        """The minimizer in v and m, before any count or sum. For a curve, the candidates for it."""
        if self.curve:
            return sympy.Tuple(*(p.root for p in self.curve.pieces if p.root is not None))
        assert self.cone
        free, box = self.cone.threshold / (M + self.cone.ridge), self.bounds & self.domain
        return free if self.is_conic else sympy.Min(sympy.Max(free, box.lower), box.upper)


def split_of(stages: tuple[Stage, ...]) -> str:
    """The finest parts that a block's stages treat apart: entries, rows, columns or the block."""
    parts = {stage.level for stage in stages}
    for stage in stages:
        limits = [limit for limit in (stage.count, stage.total, stage.norms) if limit]
        parts |= {{0: "columns", 1: "rows", None: "block"}[limit.axis] for limit in limits}
    parts.discard("entries")
    return parts.pop() if parts in ({"rows"}, {"columns"}) else "block" if parts else "entries"


@dataclass(frozen=True)
class BlockKernel:
    """A block's part of the kernel, beside phi(r): quadratic |x|^2 / 2 + sum of `formula`.

    The sum is over the `level`. The block adds weight |x|^2 to r^2. `distance` holds the terms
    of the formula's Bregman distance.
    """

    weight: Expr = sympy.S.One
    quadratic: Expr = ZERO
    level: str = "entries"
    formula: Expr = ZERO
    distance: tuple[Expr, ...] = ()


class Requirement(NamedTuple):
    """A formula that must not be negative for X in `within`, checked when the weights arrive."""

    formula: Expr
    reason: str
    within: Interval = LINE


@dataclass(frozen=True)
class Equation:
    """The scalar equation of a radial kernel.

    `degree` is set if it is a polynomial in `unknown`. With `powers`, it is
    sum(powers[e] r^e) = tau size. `norms` maps symbols for |P| to the blocks that they measure.
    With several, `powers` give phi'(r), and each P is divided by phi'(r) / r + its shift.
    """

    relation: sympy.Eq
    unknown: Symbol
    degree: int | None = None
    powers: Mapping[Expr, Expr] = field(default_factory=dict)
    norms: Mapping[Symbol, tuple[str, ...]] = field(default_factory=dict)
    shifts: tuple[Expr, ...] = ()

    @property
    def polynomial(self) -> sympy.Poly | None:
        difference = self.relation.lhs - self.relation.rhs
        return sympy.Poly(difference, self.unknown) if self.degree else None


@dataclass(frozen=True)
class Group:
    """Blocks that phi(r) joins, for r below `limit`. With phi = 0 each takes its step alone.

    `factor` is phi'(r) / r, and `distance` holds the terms of phi's Bregman distance in r^2.
    `steep` is whether phi is convex in r^2.
    """

    blocks: Mapping[str, BlockKernel]
    phi: Expr = ZERO
    factor: Expr = ZERO
    distance: tuple[Expr, ...] = ()
    limit: Expr = sympy.oo
    steep: bool = True
    equation: Equation | None = None


@dataclass(frozen=True, repr=False)
class Step:
    """The minimizer of R(W) + <C, W> + h(W) / tau. `constants` gives each weight's formula."""

    problem: Problem
    stages: Mapping[str, tuple[Stage, ...]]
    groups: tuple[Group, ...]
    constants: Mapping[Symbol, Node]
    requirements: tuple[Requirement, ...] = ()
    kernel_offset: Expr = ZERO
    penalty_offset: Expr = ZERO
    joints: tuple[Joint, ...] = ()

    @property
    def proximal_maps(self) -> dict[str, Expr]:
        """For each block, the proximal map of its last stage."""
        return {name: stages[-1].prox for name, stages in self.stages.items()}

    shrinkages = proximal_maps

    @property
    def equations(self) -> list[sympy.Eq]:
        return [group.equation.relation for group in self.groups if group.equation]
