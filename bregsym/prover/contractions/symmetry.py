"""A mirror symmetry of the blocks, such as reading a product backwards and transposed.

If it fixes the target T, then S + mirror(S) = T is a weaker demand than S = T that serves as well.
It has half the equations, and needs only one of each pair of groups that the mirror exchanges.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from bregsym.checker.contractions.bounds import Exact, length
from bregsym.checker.contractions.features import Feature
from bregsym.model import words
from bregsym.model.words import ONE, Letter, Monomial, Word
from bregsym.prover.contractions.groups import Group

_BLOCKS = 7


@dataclass(frozen=True)
class Mirror:
    """The image of each letter and of each dimension. Taken twice, it changes nothing."""

    letters: Mapping[Letter, Letter]
    dimensions: Mapping[str, str]

    def word(self, word: Word) -> Word:
        return tuple(self.letters[letter] for letter in word)

    def monomial(self, monomial: Monomial) -> Monomial:
        return tuple(sorted(trace for word in monomial for trace in words.close(self.word(word))))

    def group(self, group: Group) -> Group:
        features = [
            Feature(self.monomial(traces), tuple((self.word(w), end) for w, end in strands))
            for traces, strands in group.features
        ]
        return Group(self.word(group.norms), group.swaps, features)

    def leads(self, group: Group) -> bool:
        """Whether `group` is the one to keep, of itself and its image."""
        signature = group.features[0].signature
        image = [self.dimensions[dimension] for dimension in signature]
        return _key(group, group.norms, signature) <= _key(group, self.word(group.norms), image)


def find_mirror(blocks: Sequence[Letter], polynomials: Sequence[Exact]) -> Mirror | None:
    """A mirror that exchanges some blocks and fixes each of the polynomials."""
    for pairs in _pairings(blocks) if len(blocks) <= _BLOCKS else ():
        for flip in (True, False) if any(a != b for a, b in pairs.items()) else ():
            images = {a: b.flip() if flip and b.columns != ONE else b for a, b in pairs.items()}
            mirror = _extend(images)
            terms = ((p, m, c) for p in polynomials for m, c in p.items())
            if mirror and all(p.get(mirror.monomial(m)) == c for p, m, c in terms):
                return mirror
    return None


def _pairings(blocks: Sequence[Letter]) -> Iterator[dict[Letter, Letter]]:
    if not blocks:
        yield {}
    for partner in blocks:
        for rest in _pairings([block for block in blocks[1:] if block != partner]):
            yield {blocks[0]: partner, partner: blocks[0], **rest}


def _extend(images: Mapping[Letter, Letter]) -> Mirror | None:
    """The mirror with these images of the blocks, if their dimensions allow one."""
    axes = {(ONE, ONE)}
    letters: dict[Letter, Letter] = {}
    for block, image in images.items():
        axes |= {(block.rows, image.rows), (block.columns, image.columns)}
        moved = (block._replace(role="direction"), image._replace(role="direction"))
        for a, b in ((block, image), moved):
            letters |= {a: b, a.flip(): b.flip(), length(a): length(b)}
    return Mirror(letters, dict(axes)) if len(dict(axes)) == len(axes) else None


def _key(group: Group, norms: Word, signature: Sequence[str]) -> tuple[list[str], list[object]]:
    signs = {slot: sign for slot, _, sign in group.swaps}
    slots = [(d, signature[:k].count(d), signs.get(k, 0)) for k, d in enumerate(signature)]
    return sorted(letter.name for letter in norms), [*sorted(slots)]
