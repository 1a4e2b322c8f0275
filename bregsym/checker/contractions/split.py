"""Removes a data factor at the end of a product, by cutting the blocks in two.

norm(P @ X)**2 is linear in X X', which for opnorm(X) <= 1 is a mean of orthogonal projections. In
a suitable basis such a projection keeps some indices, marked +, and drops the others, marked -.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import chain, product

from bregsym.checker.claim import InvalidProofError
from bregsym.checker.contractions.mapped import MappedProduct, is_plain, read_mapped
from bregsym.checker.semidefinite import Sparse, combine
from bregsym.language.problem import Problem
from bregsym.model import words
from bregsym.model.words import ONE, Letter, Monomial, Word

_PIECES = 10_000


def cut_dimensions(problem: Problem, monomials: Iterable[Monomial]) -> set[str]:
    """The dimensions on which the data act, if a split applies. Otherwise none."""
    found = [read_mapped(monomial, problem) for monomial in monomials if not is_plain(monomial)]
    if not found or not all(term and not term.entrywise for term in found):
        return set()
    factors, *others = {tuple(sorted(filter(None, term.ends))) for term in found if term}
    dimensions = {word[0].rows for word in factors}
    symmetric = (name for name, kind in problem.variables.items() if kind.symmetric)
    if any(problem.shapes[name][0] in dimensions for name in symmetric):
        return set()  # The pieces off its diagonal would be neither symmetric nor independent.
    return dimensions if not others and len(dimensions - {ONE}) == len(factors) else set()


def split_blocks(blocks: Sequence[Letter], cut: Collection[str]) -> list[Letter]:
    return [
        _piece(block, *marks)
        for block in blocks
        for marks in product(_marks(block.rows, cut), _marks(block.columns, cut))
    ]


def split_function(problem: Problem, function: Sparse, cut: Collection[str]) -> Sparse:
    """`function` in the pieces of the blocks, with a projection for each data factor."""
    if sum(2 ** sum(x.rows in cut for word in m for x in word) for m in function) > _PIECES:
        raise InvalidProofError("the function splits in too many ways")
    terms = []
    for monomial, c in function.items():
        if mapped := None if is_plain(monomial) else read_mapped(monomial, problem):
            choices = [_projected(mapped, cut)]
        else:
            choices = [_traces(word, cut, {}) for word in monomial]
        terms += [(c, {tuple(sorted(chain(*chosen))): 1}) for chosen in product(*choices)]
    return combine(terms)


def _projected(term: MappedProduct, cut: Collection[str]) -> Iterator[Monomial]:
    kept = {k: "+" for k, end in zip((0, len(term.product)), term.ends, strict=True) if end}
    return _traces(term.product + words.transpose(term.product), cut, kept)


def _traces(word: Word, cut: Collection[str], kept: Mapping[int, str]) -> Iterator[Monomial]:
    """The trace of `word`, with each index marked in every way that `kept` leaves open."""
    options = (kept.get(k) or _marks(letter.rows, cut) for k, letter in enumerate(word))
    for marks in product(*options):
        yield words.close(tuple(map(_piece, word, marks, marks[1:] + marks[:1])))


def _marks(dimension: str, cut: Collection[str]) -> Sequence[str]:
    return "+-" if dimension in cut else [""]


def _piece(letter: Letter, rows: str, columns: str) -> Letter:
    if letter.transposed:
        return _piece(letter.flip(), columns, rows).flip()
    name = letter.name + rows + columns
    return letter._replace(name=name, rows=letter.rows + rows, columns=letter.columns + columns)
