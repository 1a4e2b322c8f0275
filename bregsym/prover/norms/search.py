"""The prover of the norm rules: given constants, the best constants, and kernels.

Another prover may show that a part of `sign * smooth - constant * kernel` is concave, and hand over
the rest. That part is `settled`, a `model.traces.Polynomial` of the function itself:

- `proofs.prove(claim, budget, settled)` proves the rest of a claim;
- `best_constant(problem, side, budget, settled)` finds the least constant for the rest;
- `least_kernel(problem, budget, {side: settled})` finds the least kernel for the rest.

For instance, with `settled = data_free_part - a * norm(W)**4` the least kernel begins with
`a * norm(W)**4`, and goes on with what the data terms need. The proofs pass
`checker.norms.rule.check(claim, proof, settled)`. All three raise NotPolynomialError outside the
rules' forms, and return None when they find nothing.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import get_args

import sympy
from sympy import Expr

from bregsym.checker.claim import Claim, Side
from bregsym.checker.norms import algebra, rule
from bregsym.checker.norms.algebra import OutsideRulesError
from bregsym.checker.norms.curvature import Curvature
from bregsym.checker.norms.reader import Reader
from bregsym.errors import InputError
from bregsym.language.problem import Problem
from bregsym.language.symbolic import to_formula
from bregsym.language.tree import Node
from bregsym.model.traces import NotPolynomialError, Polynomial, collect, combine
from bregsym.prover.interface import Budget, Finding, Question
from bregsym.prover.norms import weights
from bregsym.prover.norms.inequalities import round_up
from bregsym.prover.norms.proofs import joint, layouts, omissions, prove
from bregsym.prover.norms.weights import Weights

_SIGNS: dict[Side, int] = {"upper": 1, "lower": -1}
_ALLOWANCES = (1, sympy.Rational(1001, 1000), sympy.Rational(11, 10))
"""A mean's best weights may be irrational, and then a proof needs a little room."""


def search(question: Question, budget: Budget) -> Iterator[Finding]:
    for side in question.sides:
        with _noted(question.problem, budget):
            if question.constant is None:
                finding = best_constant(question.problem, side, budget)
            else:
                finding = _finding(question.problem, side, question.constant, budget, None)
            if finding:
                yield finding


def kernels(problem: Problem, budget: Budget) -> Iterator[list[Finding]]:
    with _noted(problem, budget):
        if findings := least_kernel(problem, budget):
            yield findings


@contextmanager
def _noted(problem: Problem, budget: Budget) -> Iterator[None]:
    try:
        yield
    except NotPolynomialError as error:
        note = f"The norm rules do not apply: {error}."
        if any(kind.ndim == 2 for kind in problem.variables.values()) and note not in budget.notes:
            budget.notes.append(note)


def _finding(
    problem: Problem, side: Side, constant: Node, budget: Budget, settled: Polynomial | None
) -> Finding | None:
    claim = Claim(problem, "holds", side, constant)
    return Finding(claim, proof) if (proof := prove(claim, budget, settled)) else None


def best_constant(
    problem: Problem, side: Side, budget: Budget, settled: Polynomial | None = None
) -> Finding | None:
    """The least constant that is proved: a number if there is one, or else a formula."""
    reader = Reader(problem)
    found = dict.fromkeys(_constants(reader, side, budget, settled))
    numbers = sorted((x for x in found if x.is_number), key=lambda x: round_up(x, 30))
    formulas = [x for x in found if not x.is_number]
    better = [x for x in formulas if numbers and algebra.nonnegative(numbers[0] - x)]
    for value in dict.fromkeys([*better, *numbers, *formulas]):
        clipped = reader.quantities.maximum([value, sympy.S.Zero])
        for constant in dict.fromkeys([value, *(clipped * room for room in _ALLOWANCES)]):
            with suppress(InputError):  # It may speak of a size that only a block has.
                tree = problem.parse_constant(_tidy(constant))
                if finding := _finding(problem, side, tree, budget, settled):
                    return finding
    return None


def _constants(
    reader: Reader, side: Side, budget: Budget, settled: Polynomial | None
) -> Iterator[Expr]:
    """Constants that should hold, from bounds on the smooth part and on the kernel apart."""
    kernel = _functions(reader, reader.problem.kernel, -1, None)[0]
    finder = Weights(reader, budget)
    for smooth in _functions(reader, reader.problem.smooth, _SIGNS[side], settled):
        # A term that the kernel shares cancels at one constant, and costs nothing from there on.
        shared = (sympy.cancel(-smooth[m] / kernel[m]) for m in smooth if m and m in kernel)
        constant = (x for x in shared if not x.has(*reader.radial) and algebra.positive(x))
        starts = dict.fromkeys([sympy.S.Zero, *constant])
        for start, radii in ((x, radii) for x in starts for radii in layouts(reader, kernel)):
            with suppress(OutsideRulesError):
                margins = Curvature(reader, combine((1, smooth), (start, kernel)), radii).margins()
                table = weights.rows([margins], [Curvature(reader, kernel, radii).margins()])
                number = finder.number(table)
                formula = finder.formula(table) if number is None or number == 0 else None
                yield from (start + x for x in (number, formula) if x is not None)


def _functions(
    reader: Reader, tree: Node | None, sign: int, settled: Polynomial | None
) -> list[Polynomial]:
    """`sign * tree - settled`, for each choice of concave summands to leave out."""
    parts = collect(rule.summands(reader, tree, sympy.Integer(sign))) if tree else {}
    return [rule.expand(reader, parts, convex, settled) for convex in omissions(reader, parts)]


def least_kernel(
    problem: Problem, budget: Budget, settled: Mapping[Side, Polynomial] | None = None
) -> list[Finding] | None:
    """Both sides at L = 1, for the least radial kernel or the least values of the unknowns."""
    reader, settled = Reader(problem), settled or {}
    smooth = [
        _functions(reader, problem.smooth, s, settled.get(side)) for side, s in _SIGNS.items()
    ]
    proposals = _filled_kernels if problem.kernel else _radial_kernels
    for kernel in proposals(reader, [functions[-1] for functions in smooth], budget):
        posed = problem.replace(kernel=kernel)
        one = posed.parse_constant(1)
        findings = (
            _finding(posed, side, one, budget, settled.get(side)) for side in get_args(Side)
        )
        if (upper := next(findings)) and (lower := next(findings)):
            return [upper, lower]
    return None


def _radial_kernels(reader: Reader, sides: list[Polynomial], budget: Budget) -> Iterator[str]:
    radius = joint(reader)
    margins = [Curvature(reader, function, [radius]).margins() for function in sides]
    levels = {level for side in margins for x in side.values() for level in reader.by_radii(x)}
    if any(level.free_symbols - {radius} for level in levels):
        return
    powers = sorted((level * radius**2 for level in levels), key=lambda x: -x.exp)
    columns = [Curvature(reader, {(): -power}, [radius]).margins() for power in powers]
    found = Weights(reader, budget).in_order(weights.rows(margins, columns))
    if found is None:
        return
    terms = [_term(w, power) for w, power in zip(found, powers, strict=True) if w != 0]
    yield " + ".join(terms) or _term(sympy.S.Half, radius**2)


def _filled_kernels(reader: Reader, sides: list[Polynomial], budget: Budget) -> Iterator[str]:
    problem = reader.problem
    names = [problem.parse(name) for name in problem.unknowns]
    unknowns = [reader.constant(name) for name in names]
    kernel = _functions(reader, problem.kernel, -1, None)[0]
    fixed = collect(
        (m, c.xreplace(dict.fromkeys(unknowns, sympy.S.Zero))) for m, c in kernel.items()
    )
    shares = [collect((m, c.coeff(unknown)) for m, c in kernel.items()) for unknown in unknowns]
    if not problem.kernel or combine((1, fixed), *zip(unknowns, shares, strict=True)) != kernel:
        return
    for radii in layouts(reader, kernel):
        with suppress(OutsideRulesError):
            margins = [
                Curvature(reader, combine((1, f), (1, fixed)), radii).margins() for f in sides
            ]
            columns = [Curvature(reader, share, radii).margins() for share in shares]
            found = Weights(reader, budget).in_order(weights.rows(margins, columns))
            for room in _ALLOWANCES if found else ():
                values = (problem.parse(_tidy(room * weight)) for weight in found or ())
                yield str(problem.kernel.substitute(dict(zip(names, values, strict=True))))


def _term(weight: Expr, power: Expr) -> str:
    return to_formula(power) if weight == 1 else f"({_tidy(weight)}) * {to_formula(power)}"


def _tidy(value: Expr) -> str:
    return min(to_formula(sympy.factor_terms(value)), to_formula(value), key=len)
