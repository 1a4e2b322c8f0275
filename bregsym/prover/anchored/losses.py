"""A scalar loss between the checker's exact terms and SymPy, which tidies them."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache

import sympy

from bregsym.checker.anchored.majorant import on_pieces
from bregsym.checker.univariate.functions import substitute
from bregsym.checker.univariate.pieces import Piece
from bregsym.checker.univariate.terms import Term, UndecidedError
from bregsym.language.fold import fold_formula
from bregsym.language.numeric import evaluate
from bregsym.language.operations import FUNCTIONS, operation
from bregsym.language.problem import Problem
from bregsym.language.symbolic import RULES, symbol, to_formula, to_sympy
from bregsym.language.tree import Node
from bregsym.model.signs import sign_of
from bregsym.model.spelling import ZERO

_U, _T = sympy.Dummy("u", real=True), sympy.Dummy("t", positive=True)
FAR = ("1e-3", "0.7", "30", "1e4", "1e9")


class Loss:
    """The symbols of a scalar problem. `variable` is positive if the domain says so."""

    def __init__(self, scalar: Problem) -> None:
        self.scalar = scalar
        (self.name,) = scalar.variables
        self.symbols = {name: symbol(name, kind) for name, kind in scalar.declared.items()}
        if sign_of(scalar, scalar.parse(self.name)).positive:
            self.symbols[self.name] = sympy.Symbol(self.name, positive=True)
        self.variable = self.symbols[self.name]

    def pieces(self, trees: list[Node], smooth: int = 1) -> list[Piece]:
        """Those of the first case of the data, in which each datum is as large as may be."""
        cases: list[list[Piece]] = []
        on_pieces(self.scalar, trees, smooth, lambda line, region, found: cases.append(found))
        if not cases or not cases[0]:
            raise UndecidedError("its domain is empty")
        return cases[0]

    def read(self, tree: Node) -> sympy.Expr:
        return to_sympy(tree, lambda node: self.symbols.get(node.name))

    def expression(self, term: Term, piece: Piece) -> sympy.Expr:
        """A term on a piece, in the loss's own variable."""
        start = substitute(piece.x, {piece.symbol: term * 0})
        position = (term.field.symbol(self.name) - start) / piece.x.partial(piece.symbol)
        return self.read(self.scalar.parse(str(substitute(term, {piece.symbol: position}))))

    def derivative(self, tree: Node) -> str:
        """As a formula with the tree's own branches, by the chain rule."""
        if branches := _branches(tree):
            test, yes, no = branches
            return f"where({test}, {self.derivative(yes)}, {self.derivative(no)})"
        inner: dict[Node, sympy.Symbol] = defaultdict(lambda: sympy.Dummy(real=True))
        value = to_sympy(tree, lambda n: inner[n] if _branches(n) else self.symbols.get(n.name))
        total, atoms = value.diff(self.variable), {s: str(node) for node, s in inner.items()}
        for node, stand_in in inner.items():
            atoms[rate := sympy.Dummy()] = self.derivative(node)
            total += value.diff(stand_in) * rate
        if not inner:
            mirrored = () if self.variable.is_positive else (f"-{probe}" for probe in FAR)
            total = self.accurate(total, (*FAR, *mirrored), 1) or total
        return to_formula(total, atoms)

    def accurate(
        self, value: sympy.Expr, probes: Sequence[str], scale: float = 0
    ) -> sympy.Expr | None:
        """An equal form that floats evaluate well there, relative to its own size plus `scale`."""
        for form in _forms(value, self.variable):
            if all(self._agrees(form, probe, scale) for probe in probes):
                return form
        return None

    def _agrees(self, form: sympy.Expr, probe: str, scale: float) -> bool:
        tree = self.scalar.parse(to_formula(form))
        for datum in (1, -1):
            values = {s: 1 if s.is_nonnegative else datum for s in self.symbols.values()}
            values[self.variable] = sympy.Rational(probe)
            exact = form.evalf(30, subs=values, maxn=300)
            rounded = evaluate(tree, {s.name: float(value) for s, value in values.items()})
            if not exact.is_real or not abs(rounded - float(exact)) <= 1e-10 * (
                abs(float(exact)) + scale
            ):
                return False
        return True


def _branches(node: Node) -> tuple[Node, ...]:
    """The test and the two branches of an operation with a kink, and nothing for another."""
    match node.op, node.args:
        case "abs", [a]:
            return Node(">=", (a, ZERO)), a, Node("neg", (a,))
        case "minimum" | "maximum", [a, b]:
            return Node("<=" if node.op == "minimum" else ">=", (a, b)), a, b
    return node.args if node.op == "where" else ()


def _forms(value: sympy.Expr, variable: sympy.Symbol) -> Iterator[sympy.Expr]:
    """As it is, and then with an exponential written by a bounded function or by its reciprocal."""
    yield value
    value = sympy.cancel(value)
    arguments = {atom.args[0] for atom in value.atoms(sympy.exp) if atom.has(variable)}
    for u in sorted(arguments, key=sympy.default_sort_key):
        for inverse, function in (*_bounded_functions(), (1 / _T, sympy.exp(-_U))):
            yield sympy.factor(value.subs(sympy.exp(u), inverse)).subs(_T, function.subs(_U, u))


@cache
def _bounded_functions() -> list[tuple[sympy.Expr, sympy.Expr]]:
    """exp(u) in terms of t, for each bounded function t of u / 2 that exponentials define."""
    found, growth = [], sympy.Dummy()
    for record in map(operation, FUNCTIONS):
        if record.definition and record.sympy and all(map(math.isfinite, record.bounds)):
            written = fold_formula(record.definition, RULES, _U / 2).subs(sympy.exp(_U), growth)
            function = RULES[record.name](_U / 2)
            found += [(inverse, function) for inverse in sympy.solve(written - _T, growth)]
    return found
