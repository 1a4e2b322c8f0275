"""Terms norm(S(P))**2, where P is a product of blocks and S a linear map made of data.

S multiplies by data on the left and on the right, and then entry by entry by masks and weights.
All that a proof uses of it is a bound on its norm.
"""

from collections import Counter
from typing import NamedTuple

from bregsym.checker.norms.monomials import entrywise_sum
from bregsym.language.problem import Problem
from bregsym.model import words
from bregsym.model.words import Letter, Monomial, Word


class MappedProduct(NamedTuple):
    """`product` is P. The formulas in `gains` multiply to at least the norm of S.

    With `ends` (C, D), S(P) is C' P D, and then masked or weighted if it is `entrywise`.
    """

    product: Word
    gains: tuple[str, ...]
    ends: tuple[Word, Word]
    entrywise: bool


def is_plain(monomial: Monomial) -> bool:
    """Whether `monomial` is made of blocks alone, with no entrywise product."""
    return all(letter.role == "block" for word in monomial for letter in word)


def half(word: Word) -> Word | None:
    """A word Q for which the trace of `word` is norm(Q)**2."""
    size = len(word) // 2
    halves = (w[:size] for w in words.rotations(word) if w[:size] == words.transpose(w[size:]))
    return next(halves, None)


def read_mapped(monomial: Monomial, problem: Problem) -> MappedProduct | None:
    """`monomial` as norm(S(P))**2, if it is of that form."""
    if len(monomial) != 1:
        return None
    root, weights = _root(monomial[0])
    inside = [k for k, letter in enumerate(root) if letter.role == "block"]
    if not inside or inside[-1] - inside[0] >= len(inside):
        return None
    left, right = words.transpose(root[: inside[0]]), root[inside[-1] + 1 :]
    factors = left + right
    if not all(x.role == "data" and x.name in problem.data for x in (*factors, *weights)):
        return None
    odd = [x for x, count in weights.items() if count % 2]
    if not all(problem.data[x.name].nonnegative for x in odd):
        return None
    norms = [f"{'op' * (problem.data[x.name].ndim == 2)}norm({x.name})" for x in factors]
    peaks = [f"max(abs({x.name}))" for x, count in weights.items() for _ in range(count // 2)]
    peaks += [f"sqrt(max(abs({x.name})))" for x in odd]
    gains, entrywise = tuple(sorted(norms + peaks)), entrywise_sum(monomial[0]) is not None
    return MappedProduct(root[inside[0] : inside[-1] + 1], gains, (left, right), entrywise)


def _root(word: Word) -> tuple[Word, dict[Letter, int]]:
    """Q and the powers of weights for which the trace is sum(masks * weights * Q**2), or no Q."""
    if not (product := entrywise_sum(word)):
        return half(word) or (), {}
    counts = Counter(part for part in product.parts if [x.role for x in part] != ["mask"])
    moving = [part for part in counts if words.varies(part)]
    fixed = [part for part in counts if not words.varies(part)]
    if [counts[part] for part in moving] != [2] or any(len(part) != 1 for part in fixed):
        return (), {}
    return moving[0], {part[0]: counts[part] for part in fixed}
