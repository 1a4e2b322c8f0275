"""Features: tensors made by contracting blocks and directions, and their inner products.

A feature is written as for `einsum`, such as "U[0,a] ~Z[a,1]". `~Z` is the direction of Z. A number
is a free index, called a slot. A letter is summed over. A vector has one index and a scalar none.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import product
from math import prod
from typing import NamedTuple

from bregsym.checker.claim import InvalidProofError
from bregsym.model import words
from bregsym.model.words import ONE, Letter, Monomial, Word

END = -1
"""In place of a slot: an index of size 1."""
FACTORS = 12

_FACTOR = re.compile(r"(~?)([^\[\]]+)\[((?:[a-z]|0|[1-9][0-9]?)(?:,(?:[a-z]|0|[1-9][0-9]?))?)?\]")
_close = lru_cache(maxsize=1 << 16)(words.close)

Swap = tuple[int, int, int]
"""(i, j, sign): keeps the part of a tensor that is multiplied by `sign` when slots i and j swap."""


class Feature(NamedTuple):
    """A product of `traces` and of entries of matrix products.

    `strands[k]` is the product whose rows are slot k, and the slot of its columns. So a product
    with two slots is listed twice, once transposed.
    """

    traces: Monomial
    strands: tuple[tuple[Word, int], ...]

    @property
    def signature(self) -> tuple[str, ...]:
        """The dimension of each slot."""
        return tuple(word[0].rows for word, _ in self.strands)

    def swapped(self, i: int, j: int) -> "Feature":
        strands = [(word, j if end == i else i if end == j else end) for word, end in self.strands]
        strands[i], strands[j] = strands[j], strands[i]
        return Feature(self.traces, tuple(strands))


def inner(first: Feature, second: Feature) -> Monomial:
    """The sum over all slots of first * second, for features of one signature.

    Each slot joins a strand of one to a strand of the other, so the strands link up into closed
    loops and into chains between two indices of size 1. Each of those is a trace.
    """
    traces = [*first.traces, *second.traces]
    unseen = set(range(len(first.strands)))
    while unseen:
        start = unseen.pop()
        word, end = _follow(first, second, start, unseen)
        if end == END:
            word = words.transpose(_follow(second, first, start, unseen)[0]) + word
        traces += _close(word)
    return tuple(sorted(traces))


def _follow(first: Feature, second: Feature, start: int, unseen: set[int]) -> tuple[Word, int]:
    word, slot = first.strands[start]
    while slot not in (start, END):
        unseen.discard(slot)
        first, second = second, first
        more, slot = first.strands[slot]
        word += more
    return word, slot


def project(feature: Feature, swaps: Sequence[Swap]) -> dict[Feature, int]:
    """P(feature), where P is the product of 1 + sign * swap over swaps that share no slot."""
    total: Counter[Feature] = Counter()
    for chosen in product(*((None, swap) for swap in swaps)):
        image, applied = feature, [swap for swap in chosen if swap]
        for i, j, _ in applied:
            image = image.swapped(i, j)
        total[image] += prod(sign for _, _, sign in applied)
    return {image: count for image, count in total.items() if count}


def pairing(first: Feature, second: Mapping[Feature, int]) -> dict[Monomial, int]:
    """The inner product of a feature with a combination of features."""
    total: dict[Monomial, int] = {}
    for feature, count in second.items():
        monomial = inner(first, feature)
        total[monomial] = total.get(monomial, 0) + count
    return {monomial: count for monomial, count in total.items() if count}


def squared_norm(letter: Letter) -> Monomial:
    return _close((letter, letter.flip()))


def read_feature(text: object, blocks: Mapping[str, Letter]) -> Feature:
    """The feature that `text` spells. Raises InvalidProofError if it is ill-formed or ill-typed."""
    if not isinstance(text, str) or text.count(" ") >= FACTORS:
        raise InvalidProofError(f"a feature must be text with at most {FACTORS} factors")
    factors = [_read_factor(factor, blocks) for factor in text.split(" ")]
    uses = defaultdict(list)
    for letter, rows, columns in factors:
        uses[rows].append(letter.rows)
        uses[columns].append(letter.columns)
    uses.pop("", None)
    for index, dimensions in uses.items():
        if len(dimensions) != (1 if index.isdigit() else 2) or len(set(dimensions)) > 1:
            raise InvalidProofError(
                f"in the feature {text}, a slot must occur once, and a summed index twice "
                "on axes of one dimension"
            )
    slots = sorted(int(index) for index in uses if index.isdigit())
    if slots != list(range(len(slots))):
        raise InvalidProofError(f"the slots of the feature {text} must count up from 0")
    return _contract(factors)


def _read_factor(text: str, blocks: Mapping[str, Letter]) -> tuple[Letter, str, str]:
    """A letter, with the indices of its rows and columns. An index of size 1 is ""."""
    if not (match := _FACTOR.fullmatch(text)) or match[2] not in blocks:
        raise InvalidProofError(f"{text!r:.80} is not a block or a direction with its indices")
    letter = blocks[match[2]]._replace(role="direction" if match[1] else "block")
    rows, _, columns = (match[3] or "").partition(",")
    if (rows == "", columns == "") != (letter.rows == ONE, letter.columns == ONE):
        raise InvalidProofError(f"{text} has the wrong number of indices")
    return letter, rows, columns


def _contract(factors: list[tuple[Letter, str, str]]) -> Feature:
    pieces: list[tuple[Word, str, str]] = [((letter,), i, j) for letter, i, j in factors]
    traces: list[Word] = []
    strands: dict[int, tuple[Word, int]] = {}
    while pieces:
        word, i, j = pieces.pop()
        if i.isalpha() and not j.isalpha():
            word, i, j = words.transpose(word), j, i
        if i == j:
            traces += _close(word)
        elif j.isalpha():
            more, k, l = pieces.pop(next(n for n, piece in enumerate(pieces) if j in piece[1:]))
            pieces.append((word + more, i, l) if k == j else (word + words.transpose(more), i, k))
        else:
            start, end = (int(index) if index else END for index in (i, j))
            strands |= {start: (word, end), end: (words.transpose(word), start)}
    strands.pop(END, None)
    return Feature(tuple(sorted(traces)), tuple(strands[k] for k in sorted(strands)))
