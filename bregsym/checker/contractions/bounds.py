"""From a function of the blocks to a polynomial whose nonnegativity makes it concave.

Let P(W + eH) = P0 + e P1 + e**2 P2 + ..., and let the linear map S have norm at most 1. Then

    2 <P0, P2> - 2 |P0| |P2|  <=  (norm(S(P))**2)''  <=  2 |P1|**2 + 2 <P0, P2> + 2 |P0| |P2|.

Two bounds take |P0| |P2| back to a polynomial. "norms" splits it into the norms of the factors,
which become scalar letters. "means" multiplies everything by s t, where s = |W|**2 and t = |H|**2,
and uses 2 s t |P0| |P2| <= t**2 |P0|**2 + s**2 |P2|**2. A third, "split", has its own module.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import reduce
from itertools import combinations
from typing import Literal

import sympy
from flint import fmpq

from bregsym.checker.claim import InvalidProofError
from bregsym.checker.contractions.features import squared_norm
from bregsym.checker.contractions.mapped import is_plain, read_mapped
from bregsym.checker.contractions.split import cut_dimensions, split_blocks, split_function
from bregsym.checker.semidefinite import combine
from bregsym.language.problem import Problem
from bregsym.model import traces, words
from bregsym.model.traces import Expander
from bregsym.model.words import ONE, Letter, Monomial, Word

Bound = Literal["norms", "means", "split"]
Exact = Mapping[Monomial, fmpq]
"""A polynomial in traces with rational coefficients."""

DEGREE = 16
_PRODUCTS = 200_000
_DERIVED = 100_000


class Bounds:
    """Lower bounds on minus the second derivative, for functions made of these monomials.

    `blocks` are the letters that the bounds are written in.
    """

    def __init__(self, problem: Problem, monomials: Collection[Monomial], bound: Bound) -> None:
        self.problem, self.bound = problem, bound
        names = {x.name for m in monomials for word in m for x in words.letters(word)}
        blocks = [Expander(problem).letter(name) for name in problem.variables if name in names]
        self.cut = cut_dimensions(problem, monomials) if bound == "split" else set()
        if bound == "split" and not self.cut:
            raise InvalidProofError(
                "a split needs the same data factors in every term with data, and cuts no "
                "symmetric block"
            )
        self.blocks = blocks = split_blocks(blocks, self.cut)
        directions = [block._replace(role="direction") for block in blocks]
        self.s, self.t = ({squared_norm(x): fmpq(1) for x in xs} for xs in (blocks, directions))
        self._squares: dict[Word, Monomial] = {
            (length(x),): squared_norm(x) for x in (*blocks, *directions)
        }

    def slack(self, function: Exact) -> Exact:
        """A polynomial that is at most -function'', times s t for the bound "means"."""
        _afford(function)
        if self.cut:
            function = split_function(self.problem, function, self.cut)
            _afford(function)
        plain = {m: sympy.Rational(int(c.p), int(c.q)) for m, c in function.items() if is_plain(m)}
        exact = [(fmpq(-1), rational(traces.second_derivative(plain)))]
        loose = []
        for monomial in function.keys() - plain.keys():
            if not (mapped := read_mapped(monomial, self.problem)):
                raise InvalidProofError("a term has data, and is no squared norm of a product")
            c, product = function[monomial], mapped.product
            exact.append((-2 * c, _inner([product], _moved(product, 2))))
            exact.append((-2 * max(c, fmpq(0)), _inner(_moved(product, 1), _moved(product, 1))))
            loose.append((-abs(c), self._cross(product)))
        if self.bound == "means":
            return combine([(1, _times(self.s, self.t, combine(exact))), *loose])
        return combine(exact + loose)

    def normal(self, monomial: Iterable[Word]) -> Monomial:
        """The product of these traces, with each squared length written as a trace."""
        found: list[Word] = []
        for word, count in Counter(monomial).items():
            pairs = count // 2 if word in self._squares else 0
            found += [word] * (count - 2 * pairs) + [*self._squares.get(word, ())] * pairs
        return tuple(sorted(found))

    def _cross(self, product: Word) -> Exact:
        """At least 2 |P0| |P2|, times s t for the bound "means"."""
        if self.bound == "means":
            first, second = (_inner(_moved(product, k), _moved(product, k)) for k in (0, 2))
            return combine(
                [(1, _times(self.t, self.t, first)), (1, _times(self.s, self.s, second))]
            )
        terms = (self.normal((length(x),) for x in product + word) for word in _moved(product, 2))
        return combine((fmpq(2), {monomial: 1}) for monomial in terms)


def length(letter: Letter) -> Letter:
    """The Frobenius norm of a block or a direction, as a scalar letter."""
    return Letter(letter.role, f"|{letter.name}|", ONE, ONE, symmetric=True)


def rational(polynomial: traces.Polynomial) -> Exact:
    if not all(c.is_Rational for c in polynomial.values()):
        raise InvalidProofError("the coefficients of a function must be rational numbers")
    return {monomial: fmpq(c.p, c.q) for monomial, c in polynomial.items()}


def _afford(function: Exact) -> None:
    """Raises if the second derivative, or its bound, would have too many terms."""
    sizes = {monomial: len([*words.letters(sum(monomial, ()))]) for monomial in function}
    if max(sizes.values(), default=0) > 2 * DEGREE:
        raise InvalidProofError("a term has too many factors")
    if sum(n**2 if is_plain(m) else n**4 // 64 for m, n in sizes.items()) > _DERIVED:
        raise InvalidProofError("the function has too many terms")


def _moved(word: Word, count: int) -> list[Word]:
    """The terms of the coefficient of e**count in the product, at W + eH."""
    return [
        tuple(x._replace(role="direction") if k in chosen else x for k, x in enumerate(word))
        for chosen in combinations(range(len(word)), count)
    ]


def _inner(left: Sequence[Word], right: Sequence[Word]) -> Exact:
    return combine((fmpq(1), {words.close(u + words.transpose(v)): 1}) for u in left for v in right)


def _times(*factors: Exact) -> Exact:
    def terms(a: Exact, b: Exact) -> Iterator[tuple[fmpq, Exact]]:
        if len(a) * len(b) > _PRODUCTS:
            raise InvalidProofError("the function has too many terms")
        return ((c, {tuple(sorted(m + n)): d for n, d in b.items()}) for m, c in a.items())

    return reduce(lambda a, b: combine(terms(a, b)), factors)
