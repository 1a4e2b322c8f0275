"""Checks lemmas that functions of the blocks are concave, and hands the rest to the norm rules.

docs/proofs/contractions.md describes the proof, and proves what is trusted here.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, get_args

import sympy

from bregsym.checker.claim import Claim, InvalidProofError, Proof
from bregsym.checker.contractions.bounds import Bound, Bounds, Exact, length, rational
from bregsym.checker.contractions.features import (
    FACTORS,
    Swap,
    pairing,
    project,
    read_feature,
    squared_norm,
)
from bregsym.checker.contractions.mapped import is_plain, read_mapped
from bregsym.checker.norms import rule as norms
from bregsym.checker.norms.conditions import conditions
from bregsym.checker.norms.reader import Reader
from bregsym.checker.semidefinite import ORDER, Squares, combine, items, record
from bregsym.errors import InputError
from bregsym.language.problem import Problem
from bregsym.language.tree import Node
from bregsym.model import traces
from bregsym.model.curvature import Composition
from bregsym.model.traces import Expander, NotPolynomialError, Polynomial
from bregsym.model.words import Letter

_LEMMAS = 32
_GROUPS = 50_000
_SWAPS = 6
_INNER_PRODUCTS = 5_000_000


@dataclass(frozen=True)
class Lemma:
    """Says that `weight * function` is concave, once the plain terms are multiplied by the gain.

    The gain is the squared bound on S that the terms norm(S(P))**2 of `function` share.
    """

    problem: Problem
    weight: Node
    function: Node

    @cached_property
    def terms(self) -> Polynomial:
        return Expander(self.problem).polynomial(self.function)

    @cached_property
    def gain(self) -> str:
        found = [read_mapped(m, self.problem) for m in self.terms if not is_plain(m)]
        gains = {mapped.gains for mapped in found if mapped}
        if None in found or len(gains) > 1:
            raise InvalidProofError("the terms with data must be squared norms that share a gain")
        return " * ".join(f"{gain}**2" for gain in next(iter(gains), ())) or "1"


def check(claim: Claim, proof: Proof) -> list[str]:
    if claim.kind != "holds":
        raise InvalidProofError("a sum of squares proves only that a constant holds")
    _, written, rest = record(proof, "the proof", "rule", "lemmas", "rest")
    if not isinstance(rest, Mapping):
        raise InvalidProofError("the rest needs a proof by the norm rules")
    try:
        sums = _Sums()
        lemmas = [_check_lemma(claim, entry, sums) for entry in items(written, "lemmas", _LEMMAS)]
        return norms.check(claim, rest, settled(lemmas))
    except (NotPolynomialError, InputError) as error:
        raise InvalidProofError(f"a lemma cannot be read: {error}") from None


def settled(lemmas: Iterable[Lemma]) -> Polynomial:
    """The sum of the functions that the lemmas show to be concave."""
    terms = []
    for lemma in lemmas:
        weight, gain = (sympy.Symbol(f"({text})") for text in (lemma.weight, lemma.gain))
        terms += [(m, c * weight * (gain if is_plain(m) else 1)) for m, c in lemma.terms.items()]
    return traces.collect(terms)


def read_lemma(problem: Problem, entry: Mapping[str, Any]) -> Lemma:
    weight, function = problem.parse_constant(entry["weight"]), problem.parse(entry["function"])
    if function.shape:
        raise InvalidProofError("the function of a lemma must be a scalar")
    return Lemma(problem, weight, function)


def is_weight(problem: Problem, weight: Node) -> bool:
    """Whether `weight` is defined and nonnegative for all admissible data."""
    if not Composition(problem, problem.assume).nonnegative(weight):
        return False
    reader = Reader(problem)
    needs = _needs(reader, weight)
    return not needs or needs <= _needs(reader, problem.smooth)


def _needs(reader: Reader, tree: Node | None) -> set[object]:
    """The conditions for `tree` to be defined. A nonzero product is given by its factors."""
    alone = Claim(reader.problem.replace(smooth=None, kernel=None), "holds", "upper", tree)
    found: set[object] = set()
    for text in conditions(alone, reader):
        (condition,) = reader.problem.parse_conditions(text)
        nonzero = condition.op == "!=" and not condition.shape
        value = reader.constant(condition.args[0]) if nonzero else sympy.S.Zero
        found |= {text} if value == 0 or value.is_Add else value.free_symbols
    return found


def _check_lemma(claim: Claim, entry: Any, sums: "_Sums") -> Lemma:
    *_, bound, groups = record(entry, "a lemma", "weight", "function", "bound", "groups")
    lemma = read_lemma(claim.problem, entry)
    if not is_weight(claim.problem, lemma.weight):
        raise InvalidProofError(f"the weight {lemma.weight!s:.80} may be negative or undefined")
    if bound not in get_args(Bound):
        raise InvalidProofError(f"there is no bound {bound!r:.40}")
    bounds = Bounds(claim.problem, lemma.terms, bound)
    letters = {x.name: x for block in bounds.blocks for x in (block, length(block))}
    slack = bounds.slack(rational(lemma.terms))
    squares = (sums.expand(group, letters) for group in items(groups, "groups", _GROUPS))
    total = combine((1, square) for square in squares)
    if combine((c, {bounds.normal(monomial): 1}) for monomial, c in total.items()) != slack:
        raise InvalidProofError(f"the squares do not add up to the lemma on {lemma.function!s:.80}")
    return lemma


class _Sums:
    """Expands the groups of one proof, within a limit on the number of inner products."""

    def __init__(self) -> None:
        self._squares, self._work = Squares(), 0

    def expand(self, group: object, letters: Mapping[str, Letter]) -> Exact:
        """norms * the sum of gram[i, j] * <features[i], P(features[j])>."""
        names, swaps, texts, gram = record(group, "a group", "norms", "swaps", "features", "gram")
        features = [read_feature(text, letters) for text in items(texts, "features", ORDER)]
        if len(signatures := {feature.signature for feature in features}) != 1:
            raise InvalidProofError(
                "the features of a group must have slots of the same dimensions"
            )
        swaps = _read_swaps(swaps, signatures.pop())
        self._work += len(features) ** 2 << len(swaps)
        if self._work > _INNER_PRODUCTS:
            raise InvalidProofError("the proof asks for too many inner products")
        if not all(isinstance(n, str) and n in letters for n in items(names, "norms", FACTORS)):
            raise InvalidProofError("a group is multiplied by the norm of something unknown")
        factor = tuple(word for name in names for word in squared_norm(letters[name]))
        images = [project(feature, swaps) for feature in features]
        terms = self._squares.expand(
            gram, len(features), lambda i, j: pairing(features[i], images[j])
        )
        return {monomial + factor: c for monomial, c in terms.items()}


def _read_swaps(swaps: object, signature: tuple[str, ...]) -> list[Swap]:
    read, free = [], set(range(len(signature)))
    for swap in items(swaps, "swaps", _SWAPS):
        if [type(number) for number in items(swap, "a swap", 3)] != [int] * 3:
            raise InvalidProofError("a swap is two slots and a sign")
        i, j, sign = swap
        if i == j or not {i, j} <= free or signature[i] != signature[j] or abs(sign) != 1:
            raise InvalidProofError(
                "a swap needs a sign and two slots of its own, of one dimension"
            )
        free -= {i, j}
        read.append((i, j, sign))
    return read
