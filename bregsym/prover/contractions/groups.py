"""Lists the features that a sum of squares may use, in groups that share a Gram matrix."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, combinations, combinations_with_replacement, permutations, product
from typing import NamedTuple

from bregsym.checker.contractions.bounds import length
from bregsym.checker.contractions.features import END, Feature, Swap, project, squared_norm
from bregsym.model import words
from bregsym.model.words import ONE, Letter, Monomial, Role, Word
from bregsym.prover.semidefinite.arrays import TooLargeError
from bregsym.prover.semidefinite.signs import parity_classes

_FEATURES = 60_000


@dataclass(frozen=True)
class Group:
    """Features of one signature. Their squares are projected by `swaps`, times squared `norms`."""

    norms: tuple[Letter, ...]
    swaps: tuple[Swap, ...]
    features: list[Feature]


class _Piece(NamedTuple):
    """A connected part of a feature: a trace if it is `closed`, and otherwise a strand."""

    word: Word
    closed: bool


@dataclass(frozen=True)
class _Limits:
    """The most blocks and directions in a feature, and the most times that one of them occurs."""

    blocks: int
    directions: int
    repeats: int

    def admit(self, letters: Iterable[Letter]) -> bool:
        counts = Counter((letter.role, letter.name) for letter in letters)
        blocks = sum(count for (role, _), count in counts.items() if role == "block")
        few = blocks <= self.blocks and counts.total() - blocks <= self.directions
        return few and all(count <= self.repeats for count in counts.values())


def degree(monomial: Iterable[Word], role: Role = "block") -> int:
    return sum(letter.role == role for word in monomial for letter in word)


def groups(blocks: Sequence[Letter], support: Sequence[Monomial], repeats: int) -> list[Group]:
    """The groups for a form in the direction that has the monomials `support`.

    A block occurs at most `repeats` times in a feature, besides its squared norm. That bounds the
    words in the traces, and with them the number of equations.
    """
    low, high = _degrees(support).start, _degrees(support).stop - 1
    limits = _Limits(high, degree(support[0], "direction") // 2, repeats)
    parity = _parity(blocks, support)
    found: dict[tuple[Word, tuple[str, ...], int], dict[Feature, None]] = defaultdict(dict)
    count = 0
    for core in _cores((), _pieces(blocks, limits), limits):
        size, arranged = degree(piece.word for piece in core), list(_arrangements(core))
        for norms, scalars in _paddings(blocks, low - size, high - size):
            if (count := count + len(arranged)) > _FEATURES:
                raise TooLargeError(f"it needs more than {_FEATURES} features")
            key = (norms, arranged[0].signature, parity(piece.word for piece in core))
            for traces, strands in arranged:
                found[key][Feature(tuple(sorted(traces + scalars)), strands)] = None
    return [g for (norms, *_), features in found.items() for g in _split(norms, list(features))]


def length_groups(blocks: Sequence[Letter], support: Sequence[Monomial]) -> list[Group]:
    """The groups of products of the norms of blocks with the norm of one direction."""
    found = defaultdict(list)
    for size in _degrees(support):
        for moved, still in product(blocks, combinations_with_replacement(blocks, size)):
            letters = [moved._replace(role="direction"), *still]
            parity = tuple([moved, *still].count(block) % 2 for block in blocks)
            found[parity].append(Feature(tuple(sorted((length(x),) for x in letters)), ()))
    return [Group((), (), features) for features in found.values()]


def _degrees(support: Sequence[Monomial]) -> range:
    return range((min(map(degree, support)) + 1) // 2, max(map(degree, support)) // 2 + 1)


def _parity(
    blocks: Sequence[Letter], support: Sequence[Monomial]
) -> Callable[[Iterable[Word]], int]:
    bits = {block.name: 1 << k for k, block in enumerate(blocks)}

    def parity(monomial: Iterable[Word]) -> int:
        counts = Counter(letter.name for word in monomial for letter in word)
        return sum(bits.get(name, 0) for name, count in counts.items() if count % 2)

    classes = parity_classes(map(parity, support))
    return lambda monomial: classes(parity(monomial))


def _pieces(blocks: Sequence[Letter], limits: _Limits) -> list[_Piece]:
    plain = [*blocks, *(block._replace(role="direction") for block in blocks)]
    letters = sorted({*plain, *(letter.flip() for letter in plain)})
    pieces: set[_Piece] = set()
    grown: list[Word] = [(letter,) for letter in letters if limits.admit([letter])]
    while grown:
        for word in grown:
            if word[0].rows == word[-1].columns:
                pieces.add(_Piece(words.close(word)[0], closed=True))
            if (word[0].rows, word[-1].columns) != (ONE, ONE):
                pieces.add(_Piece(min(word, words.transpose(word)), closed=False))
        if len(pieces) > _FEATURES // 20:
            raise TooLargeError("its blocks can be multiplied in too many ways")
        grown = [
            (*word, letter)
            for word in grown
            for letter in letters
            if word[-1].columns == letter.rows != ONE and limits.admit((*word, letter))
        ]
    return sorted(pieces, key=lambda piece: (-degree([piece.word], "direction"), piece))


def _cores(
    core: tuple[_Piece, ...], options: list[_Piece], limits: _Limits
) -> Iterator[tuple[_Piece, ...]]:
    """Every product of `core` and more pieces that has all its directions. Those come first."""
    used = [letter for piece in core for letter in piece.word]
    if complete := degree([tuple(used)], "direction") == limits.directions:
        yield core
    options = [piece for piece in options if limits.admit(chain(used, piece.word))]
    for k, piece in enumerate(options):
        if complete or degree([piece.word], "direction"):
            yield from _cores((*core, piece), options[k:], limits)


def _paddings(
    blocks: Sequence[Letter], low: int, high: int
) -> Iterator[tuple[tuple[Letter, ...], Monomial]]:
    """Squared norms outside the square and inside it, that add a degree from `low` to `high`."""
    for total in range(max(low, 0), high + 1):
        for inside in range(total // 2 + 1):
            for norms in combinations(blocks, total - 2 * inside):
                for chosen in combinations_with_replacement(blocks, inside):
                    yield norms, tuple(chain(*map(squared_norm, chosen)))


def _arrangements(core: tuple[_Piece, ...]) -> Iterator[Feature]:
    """The features that give the open ends of `core` slots, in order of their dimensions."""
    traces = tuple(word for word, closed in core if closed)
    both = [w for word, closed in core if not closed for w in (word, words.transpose(word))]
    ends = defaultdict(list)
    for end, word in enumerate(both):
        if word[0].rows != ONE:
            ends[word[0].rows].append(end)
    for count, orders in enumerate(product(*(permutations(ends[d]) for d in sorted(ends)))):
        if count > _FEATURES:
            raise TooLargeError(f"it needs more than {_FEATURES} features")
        slots = {end: slot for slot, end in enumerate(chain(*orders))}
        yield Feature(traces, tuple((both[end], slots.get(end ^ 1, END)) for end in slots))


def _split(norms: tuple[Letter, ...], features: list[Feature]) -> Iterator[Group]:
    """Pairs off slots of one dimension. Each choice of symmetric or skew pairs is a group."""
    signature, pairs = features[0].signature, [(-1, -1)]
    for k in range(1, len(signature)):
        if signature[k - 1] == signature[k] and pairs[-1][1] != k - 1:
            pairs.append((k - 1, k))
    seen: set[Feature] = set()
    leaders = []
    for feature in features:
        if feature not in seen:
            leaders.append(feature)
            seen.update(project(feature, [(i, j, 1) for i, j in pairs[1:]]))
    for swaps in product(*([(i, j, 1), (i, j, -1)] for i, j in pairs[1:])):
        if kept := [feature for feature in leaders if project(feature, swaps)]:
            yield Group(norms, swaps, kept)
