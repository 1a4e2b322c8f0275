"""Proves one claim: chooses the convex terms to leave out and the radii, then finds the steps."""

from collections.abc import Iterator
from contextlib import suppress

import sympy
from sympy import Symbol

from bregsym.checker.claim import Claim, Proof
from bregsym.checker.norms import algebra, inequality, rule
from bregsym.checker.norms.algebra import OutsideRulesError
from bregsym.checker.norms.reader import Reader
from bregsym.checker.norms.rule import Summands
from bregsym.model.traces import NotPolynomialError, Polynomial
from bregsym.prover.interface import Budget
from bregsym.prover.norms.inequalities import Inequalities


def prove(claim: Claim, budget: Budget, settled: Polynomial | None = None) -> Proof | None:
    """A proof for `checker.norms.rule.check`. Raises NotPolynomialError outside its forms."""
    reader = Reader(claim.problem)
    parts = rule.excess(reader, claim)
    for convex in omissions(reader, parts):
        for radii in layouts(reader, rule.expand(reader, parts, convex, settled)):
            weights = [reader.radii[radius].items() for radius in radii]
            written = [{block: inequality.write_term(w) for block, w in pairs} for pairs in weights]
            outline = {"rule": "norms", "convex": convex, "radii": written}
            with suppress(OutsideRulesError):
                if proof := _complete(claim, outline, budget, settled):
                    return proof
    return None


def _complete(
    claim: Claim, outline: Proof, budget: Budget, settled: Polynomial | None
) -> Proof | None:
    curvature = rule.read_curvature(claim, outline, settled)
    search, proofs = Inequalities(curvature.reader, budget), []
    for margin in rule.distinct(curvature.margins()):
        if (proof := search.prove(margin)) is None:
            return None
        proofs.append(proof)
    return {**outline, "inequalities": proofs}


def omissions(reader: Reader, parts: Summands) -> list[list[str]]:
    """The concave summands to leave out: those that must be, then all that are not radial."""
    must, may = [], []
    for node in (node for node, weight in parts.items() if rule.is_concave(reader, node, weight)):
        try:
            if any(reader.function(node)):
                may.append(str(node))
        except NotPolynomialError:
            must.append(str(node))
    return [must, must + may] if may else [must]


def layouts(reader: Reader, function: Polynomial) -> list[list[Symbol]]:
    """Ways to share the blocks out among radii, starting with the radii of the highest powers."""
    value = function.get((), sympy.S.Zero)
    reader.gather(value)
    growth = dict.fromkeys(reader.radii, sympy.S.Zero)
    for product in reader.by_radii(value):
        for atom, exponent in algebra.powers(product).items():
            radius = reader.radial[atom]
            growth[radius] = max(growth[radius], exponent if atom == radius else sympy.oo)
    ranked = sorted(growth, key=lambda r: (-growth[r], -len(reader.radii[r]), r.name))
    blocks = reader.problem.variables
    whole = [[radius] for radius in ranked if len(reader.radii[radius]) == len(blocks)]
    singles = [reader.radius({block: sympy.S.One}) for block in blocks]
    steep = [radius for radius in ranked if growth[radius] > 2]
    found = [[*_disjoint(reader, steep + singles)], *whole[:3], [joint(reader)]]
    return [radii for k, radii in enumerate(found) if radii not in found[:k]]


def joint(reader: Reader) -> Symbol:
    """The plain norm of all blocks."""
    return reader.radius(dict.fromkeys(reader.problem.variables, sympy.S.One))


def _disjoint(reader: Reader, radii: list[Symbol]) -> Iterator[Symbol]:
    taken: set[str] = set()
    for radius in radii:
        if taken.isdisjoint(reader.radii[radius]):
            taken.update(reader.radii[radius])
            yield radius
