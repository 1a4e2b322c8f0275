"""Picks out the parts of an objective and of a kernel that a sum of squares can speak of."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

import sympy
from flint import fmpq
from sympy import Expr

from bregsym.checker.contractions.bounds import Exact
from bregsym.checker.contractions.mapped import is_plain, read_mapped
from bregsym.checker.contractions.rule import is_weight
from bregsym.checker.norms.reader import Reader
from bregsym.checker.norms.rule import summands
from bregsym.checker.semidefinite import combine
from bregsym.errors import InputError
from bregsym.language.problem import Problem
from bregsym.language.symbolic import to_formula
from bregsym.language.tree import Node
from bregsym.model import words
from bregsym.model.traces import Expander, NotPolynomialError
from bregsym.model.words import Monomial


@dataclass(frozen=True)
class Part:
    """Terms of the objective that share a `weight` in the data and a gain.

    `scale` is the weight times the gain: the factor of the kernel terms that bound it.
    """

    weight: Node
    scale: Expr
    terms: Exact

    @property
    def degrees(self) -> set[int]:
        return set(map(order, self.terms))

    def by_degree(self) -> list["Part"]:
        """The homogeneous parts of even degree. The norm rules are sharp on quadratic ones."""
        wanted = sorted(d for d in self.degrees if d > 2 and d % 2 == 0)
        return [replace(self, terms=of_degree(self.terms, d)) for d in wanted]


def order(monomial: Monomial) -> int:
    """The degree in the blocks, within entrywise products too."""
    return sum(x.role == "block" for word in monomial for x in words.letters(word))


def of_degree(terms: Exact, degree: int) -> Exact:
    return {monomial: c for monomial, c in terms.items() if order(monomial) == degree}


class Parts:
    """Splits formulas by the products of data that multiply their terms."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.reader = problem, Reader(problem)

    def objective(self) -> list[Part]:
        found = defaultdict(list)
        for weight, monomial, c in self._terms(self.problem.smooth, sympy.S.One):
            if is_plain(monomial):
                found[weight, "1"].append((c, {monomial: 1}))
            elif mapped := read_mapped(monomial, self.problem):
                found[weight, " * ".join(mapped.gains) or "1"].append((c, {monomial: 1}))
        parts = []
        for (weight, gain), terms in found.items():
            with suppress(InputError):  # It may speak of a size that only a block has.
                tree = self.problem.parse_constant(to_formula(weight))
                if is_weight(self.problem, tree) and (total := combine(terms)):
                    parts.append(Part(tree, weight * self.scalar(gain) ** 2, total))
        return parts

    def kernel(self, constant: Node | None = None) -> dict[Expr, Exact]:
        """The plain terms of constant * kernel, by their weight."""
        found = defaultdict(list)
        for weight, monomial, c in self._terms(self.problem.kernel, self.scalar(constant or 1)):
            if is_plain(monomial):
                found[weight].append((c, {monomial: 1}))
        return {weight: combine(terms) for weight, terms in found.items()}

    def scalar(self, formula: object) -> Expr:
        return self.reader.constant(self.problem.parse(formula))

    def _terms(self, tree: Node | None, factor: Expr) -> Iterator[tuple[Expr, Monomial, fmpq]]:
        """The curved terms of the summands that are polynomials, as weight * monomial * number."""
        for node, weight in summands(self.reader, tree, factor) if tree else ():
            with suppress(NotPolynomialError):
                for monomial, c in Expander(self.problem).polynomial(node).items():
                    value = weight * (c if c.is_Rational else self.scalar(to_formula(c)))
                    for term in sympy.Add.make_args(sympy.expand(value)):
                        number, rest = term.as_coeff_Mul()
                        if order(monomial) >= 2:
                            yield rest, monomial, fmpq(number.p, number.q)
