"""Which products of traces are never negative, and which are convex."""

from collections import Counter

from bregsym.language.problem import Problem
from bregsym.model import words
from bregsym.model.signs import larger_first
from bregsym.model.words import Letter, Monomial, Word


def entrywise_sum(word: Word) -> Letter | None:
    """The entrywise product of which this trace is the sum, if there is one."""
    for first, *rest in words.rotations(word) if len(word) <= 3 else ():
        if first.parts and tuple(rest) == words.ones(first.columns, first.rows):
            return first
    return None


def _degree(word: Word) -> int:
    return sum(letter.role == "block" for letter in words.letters(word))


class Monomials:
    """Reads signs and convexity off the form of a term. False means that it does not tell."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.nonnegative_data = {name for name, kind in problem.data.items() if kind.nonnegative}
        orders = (larger_first(c) for c in problem.assume if c.shape and c.op[0] in "<>")
        self.nonnegative_data |= {a.name for a, b in orders if a.op == "name" and b.op == "number"}
        # With zeros for its missing entries, a psd matrix is psd no more.
        self._psd = {
            name for name, kind in problem.data.items() if kind.psd and not kind.incomplete
        }

    def nonnegative(self, monomial: Monomial) -> bool:
        """Whether each trace that occurs an odd number of times is a sum of squares."""
        odd = (word for word, count in Counter(monomial).items() if count % 2)
        return all(self._mirrored(word) or self.entries_nonnegative(word) for word in odd)

    def entries_nonnegative(self, word: Word) -> bool:
        return all(
            all(self.entries_nonnegative(p) for p, count in Counter(x.parts).items() if count % 2)
            if x.parts
            else x.role in ("ones", "mask") or x.name in self.nonnegative_data
            for x in word
        )

    def _mirrored(self, word: Word) -> bool:
        """Whether a rotation of `word` is P V Q V', with P and Q psd or absent."""
        for turned in words.rotations(word):
            for rest in (turned, turned[1:]) if self.is_psd(turned[0]) else (turned,):
                half, odd = divmod(len(rest), 2)
                if (not odd or self.is_psd(rest[half])) and all(
                    rest[k] == rest[-1 - k].flip() for k in range(half)
                ):
                    return True
        return False

    def is_psd(self, letter: Letter) -> bool:
        return letter.role == "data" and letter.name in self._psd

    def convex(self, monomial: Monomial) -> bool:
        """Whether `monomial` is a power of a seminorm."""
        if sum(map(_degree, monomial)) == 2 or len(set(monomial)) > 1:
            return sum(map(_degree, monomial)) == 2 and self.nonnegative(monomial)
        word = monomial[0]
        if _degree(word) <= 2:
            return self.nonnegative(monomial if _degree(word) == 1 else (word,))
        if product := entrywise_sum(word):
            moving = set(filter(words.varies, product.parts))
            return [*map(_degree, moving)] == [1] and self.entries_nonnegative((product,))
        repeats, odd = divmod(_degree(word), 2)
        period = word[: len(word) // repeats]
        return not odd and period * repeats == word and self._mirrored(period)
