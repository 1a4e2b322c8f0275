"""Writes polynomials as formulas, and features as the checker reads them."""

from collections import Counter
from collections.abc import Iterator
from string import ascii_lowercase

from bregsym.checker.contractions.bounds import Exact, rational
from bregsym.checker.contractions.features import END, Feature
from bregsym.checker.contractions.mapped import half
from bregsym.checker.norms.monomials import entrywise_sum
from bregsym.checker.norms.reader import Reader
from bregsym.checker.semidefinite import combine
from bregsym.language.problem import Problem
from bregsym.model.traces import Expander
from bregsym.model.words import ONE, Word
from bregsym.prover.contractions.groups import degree


def radial(problem: Problem, power: int) -> Exact:
    """An even power of the norm of all blocks."""
    return rational(Expander(problem).polynomial(problem.parse(_norm(problem, power))))


def spell_function(problem: Problem, function: Exact) -> str:
    """A formula for `function`, with powers of the norm of all blocks put together again."""
    terms = []
    for power in sorted({size for m in function if (size := degree(m)) and size % 2 == 0}):
        spread = radial(problem, power)
        shares = Counter(function.get(monomial, 0) / c for monomial, c in spread.items())
        share, count = shares.most_common(1)[0]
        if share and 2 * count > len(spread):
            terms.append((share, _norm(problem, power)))
            function = combine([(1, function), (-share, spread)])
    reader = Reader(problem)
    for monomial, c in sorted(function.items()):
        terms.append((c, " * ".join(_trace(reader, *power) for power in Counter(monomial).items())))
    signed = (
        f"{'+-'[c < 0]} {abs(c)} * {text}" for c, text in sorted(terms, key=lambda t: t[0] < 0)
    )
    return " ".join(signed).replace(" 1 * ", " ").removeprefix("+ ") or "0"


def _norm(problem: Problem, power: int) -> str:
    return f"norm({', '.join(problem.variables)})**{power}"


def _trace(reader: Reader, word: Word, power: int) -> str:
    formula = reader.magnitudes.formula
    if product := entrywise_sum(word):
        text = f"sum({formula((product,))})"
    elif root := half(word):
        text, power = f"norm({formula(root)})", 2 * power
    elif starts := [k for k, letter in enumerate(word) if letter.rows == ONE]:
        text = f"({formula(word[starts[0] :] + word[: starts[0]])})"
    else:
        text = f"trace({formula(word)})"
    return text if power == 1 else f"{text}**{power}"


def spell_feature(feature: Feature) -> str:
    fresh = iter(ascii_lowercase)
    factors: list[str] = []
    for word in feature.traces:
        index = "" if word[0].rows == ONE else next(fresh)
        factors += _chain(word, index, index, fresh)
    for slot, (word, end) in enumerate(feature.strands):
        if end == END or slot < end:
            factors += _chain(word, str(slot), "" if end == END else str(end), fresh)
    return " ".join(factors)


def _chain(word: Word, first: str, last: str, fresh: Iterator[str]) -> Iterator[str]:
    indices = [first, *("" if x.rows == ONE else next(fresh) for x in word[1:]), last]
    for letter, *pair in zip(word, indices, indices[1:], strict=False):
        axes = ",".join(filter(None, pair[::-1] if letter.transposed else pair))
        yield f"{'~' * (letter.role == 'direction')}{letter.name}[{axes}]"
