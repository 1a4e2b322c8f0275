"""Formulas in index notation, in a normal form that does not depend on their spelling.

`(A @ x)[i]` is the one monomial `sum over j of A[i, j] * x[j]`. Equal forms have equal values,
wherever the formulas behind them are defined. Equal values may still have different forms.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from fractions import Fraction
from itertools import count, groupby, islice, permutations, product
from typing import Any, NamedTuple

from bregsym.checker.claim import InvalidProofError

Index = tuple[str, int]
"""A dimension and a number. Within a monomial, those with a negative number are summed over."""
Atom = tuple[int, tuple[Index, ...]]
"""The number of a `Head`, and the entry that is read of it."""
Factors = Mapping[Atom, Fraction]
Monomial = tuple[tuple[Atom, Fraction], ...]
Form = dict[Monomial, Fraction]
_WORK, _NAMINGS, _DEGREE = 300_000, 720, 64
_ONE = Fraction(1)


class Head(NamedTuple):
    """An array. A "group" or a function has `forms`, whose free indices are its own, in order."""

    kind: str
    label: Any = None
    forms: tuple[tuple[tuple[Monomial, Fraction], ...], ...] = ()
    symmetric: bool = False


def number(value: Fraction | int) -> Form:
    return {(): Fraction(value)} if value else {}


def add(*forms: Form) -> Form:
    total: Form = {}
    for monomial, coefficient in (item for form in forms for item in form.items()):
        total[monomial] = total[monomial] + coefficient if monomial in total else coefficient
    return {monomial: coefficient for monomial, coefficient in total.items() if coefficient}


def scaled(form: Form, factor: Fraction | int) -> Form:
    return {monomial: c * factor for monomial, c in form.items() if factor}


def indices_of(atoms: Iterable[Atom]) -> set[Index]:
    return {index for _, indices in atoms for index in indices}


class Algebra:
    """The heads met so far, and those of them whose entries are known to be nonnegative."""

    def __init__(self) -> None:
        self.heads: list[Head] = []
        self.nonnegative: set[int] = set()
        self._numbers: dict[Head, int] = {}
        self._fresh, self._work = count(2), _WORK

    def fresh(self, dimensions: Iterable[str]) -> tuple[Index, ...]:
        return tuple((dimension, next(self._fresh)) for dimension in dimensions)

    def atom(self, head: Head, indices: Iterable[Index] = (), nonnegative: bool = False) -> Form:
        return self.monomial({(self._number(head, nonnegative), tuple(indices)): _ONE})

    def _number(self, head: Head, nonnegative: bool) -> int:
        if self._numbers.setdefault(head, len(self.heads)) == len(self.heads):
            self.heads.append(head)
        if nonnegative:
            self.nonnegative.add(self._numbers[head])
        return self._numbers[head]

    def monomial(self, factors: Factors, summed: Iterable[Index] = ()) -> Form:
        """The sum over `summed` of the product, with its indices named in a standard way."""
        self._work -= 1
        if self._work < 0:
            raise InvalidProofError("its formulas are too large in index notation")
        factors, summed = self._renamed(factors, {}), set(summed)
        for head, indices in factors:
            if self.heads[head].kind == "eye" and (inner := summed.intersection(indices)):
                old = min(inner)
                return self.monomial(
                    self._renamed(factors, {old: indices[indices[0] == old]}), summed - {old}
                )
        used = indices_of(factors)
        for dimension, _ in summed - used:
            size = (self._number(Head("size", dimension), True), ())
            factors[size] = factors.get(size, 0) + _ONE

        def role(index: Index) -> Any:
            places = (
                (head, 0 if self.heads[head].symmetric else indices.index(index), power)
                for (head, indices), power in factors.items()
                if index in indices
            )
            return index[0], sorted(places)

        alike = [permutations(group) for _, group in groupby(sorted(summed & used, key=role), role)]
        orders = (sum(order, ()) for order in product(*(islice(p, _NAMINGS) for p in alike)))
        namings = ({old: (old[0], -k) for k, old in enumerate(order, 1)} for order in orders)
        spellings = (sorted(self._renamed(factors, names).items()) for names in namings)
        return {tuple(item for item in min(islice(spellings, _NAMINGS)) if item[1]): _ONE}

    def _renamed(self, factors: Factors, names: Mapping[Index, Index]) -> dict[Atom, Fraction]:
        merged: dict[Atom, Fraction] = {}
        for (head, old), power in factors.items():
            new, record = [names.get(index, index) for index in old], self.heads[head]
            atom = (head, tuple(sorted(new) if record.symmetric else new))
            if record.kind not in ("eye", "observed"):
                merged[atom] = merged[atom] + power if atom in merged else power
            elif record.kind == "observed" or new[0] != new[1]:
                merged[atom] = _ONE
        return {atom: power for atom, power in merged.items() if power}

    def opened(self, monomial: Monomial) -> tuple[dict[Atom, Fraction], set[Index]]:
        """Its factors, with new free indices in place of those that it sums over."""
        summed = sorted(index for index in indices_of(dict(monomial)) if index[1] < 0)
        names = dict(zip(summed, self.fresh(index[0] for index in summed), strict=True))
        return self._renamed(dict(monomial), names), set(names.values())

    def mapped(
        self, form: Form, change: Callable[[dict[Atom, Fraction], set[Index]], Form]
    ) -> Form:
        """The linear map that takes each opened monomial to `change` of it."""
        return add(*(scaled(change(*self.opened(m)), c) for m, c in form.items()))

    def total(self, form: Form, summed: Iterable[Index], names: Any = None) -> Form:
        """The sum over these indices, after any renaming of free ones."""
        return self.mapped(
            form, lambda f, own: self.monomial(self._renamed(f, names or {}), {*own, *summed})
        )

    def times(self, first: Form, *others: Form) -> Form:
        if not others:
            return first
        second = self.times(*others)

        def by(left: Factors, outer: set[Index]) -> Form:
            return self.mapped(
                second, lambda right, inner: self.monomial(_merged(left, right), outer | inner)
            )

        return self.mapped(first, by)

    def function(self, kind: str, label: Any, forms: list[Form], nonnegative: bool = False) -> Form:
        """An entrywise function of forms, as an atom that is indexed by their free indices."""
        free = {i for form in forms for m in form for i in indices_of(dict(m)) if i[1] >= 0}
        spellings = []
        for order in permutations(sorted(free)):
            names = {index: (index[0], place) for place, index in enumerate(order)}
            spelled = (tuple(sorted(self.total(form, (), names).items())) for form in forms)
            spellings.append((tuple(spelled), order))
        spelled_forms, order = min(spellings)
        symmetric = len(free) == 2 and spellings[0][0] == spellings[1][0]
        return self.atom(Head(kind, label, spelled_forms, symmetric), order, nonnegative)

    def argument(self, atom: Atom) -> Form:
        """What a group stands for, or a function's first argument, at the atom's indices."""
        head, indices = atom
        form = dict(self.heads[head].forms[0])
        own = (i for m in form for i in indices_of(dict(m)) if i[1] >= 0)
        return self.total(form, (), {index: indices[index[1]] for index in own})

    def grouped(self, form: Form) -> Form:
        """The same value as a product with no sum, in which factors can cancel."""
        nonnegative, form = self.is_nonnegative(form), self.expanded(form)
        if len(form) <= 1 and all(i[1] >= 0 for m in form for i in indices_of(dict(m))):
            return form
        size = max(map(abs, form.values()))
        nonnegative = nonnegative or self.is_nonnegative(form)
        size = size if nonnegative or form[min(form)] > 0 else -size
        return scaled(self.function("group", None, [scaled(form, 1 / size)], nonnegative), size)

    def expanded(self, form: Form) -> Form:
        """With each whole, positive power of a group multiplied out."""

        def expand(factors: dict[Atom, Fraction], summed: set[Index]) -> Form:
            parts = []
            for atom, power in list(factors.items()):
                if self.heads[atom[0]].kind == "group" and power.denominator == 1 and power > 0:
                    if power > _DEGREE:
                        raise InvalidProofError("a power is too high for index notation")
                    parts += [self.argument(atom)] * int(factors.pop(atom))
            whole = self.total(self.times(self.monomial(factors), *parts), summed)
            return self.expanded(whole) if parts else whole

        return self.mapped(form, expand)

    def power(self, product: Form, exponent: Fraction) -> Form:
        """A power of a product with no sum. A root is taken factor by factor where signs allow."""
        if not product or not exponent:
            return number(not exponent)
        ((monomial, coefficient),) = product.items()
        if exponent < 0 and any(
            self.heads[h].kind in ("eye", "observed") for (h, _), _ in monomial
        ):
            raise InvalidProofError("it divides by an array with zeros")
        if exponent.denominator == 1:
            powers = {atom: power * exponent for atom, power in monomial}
            return scaled(self.monomial(powers), coefficient**exponent.numerator)
        parts, signed = [self._root(abs(coefficient), exponent)], {}
        for atom, power in monomial:
            if atom[0] in self.nonnegative or power.denominator > 1:
                parts.append(self.monomial({atom: power * exponent}))
            elif power % 2 == 0:
                square = self.expanded(self.monomial({atom: Fraction(2)}))
                parts.append(self._raised(square, power * exponent / 2, True))
            else:
                signed[atom] = power
        if signed or coefficient < 0:
            rest = scaled(self.monomial(signed), 1 if coefficient > 0 else -1)
            parts.append(self._raised(self.expanded(rest), exponent, False))
        return self.times(*parts)

    def _raised(self, form: Form, exponent: Fraction, nonnegative: bool) -> Form:
        (((atom, _),),) = self.function("group", None, [form], nonnegative)
        return self.monomial({atom: exponent})

    def _root(self, value: Fraction, exponent: Fraction) -> Form:
        root = Fraction(math.isqrt(value.numerator), math.isqrt(value.denominator))
        if value == 1 or (root**2 == value and exponent.denominator == 2):
            return number(root**exponent.numerator)
        return self._raised(number(value), exponent, True)

    def magnitude(self, product: Form) -> Form:
        return self.power(self.power(product, Fraction(2)), Fraction(1, 2))

    def is_nonnegative(self, form: Form) -> bool:
        """Whether each monomial is: it must be a sum of squares with nonnegative weights."""
        return all(c > 0 and self._is_square(*self.opened(m)) for m, c in form.items())

    def _is_square(self, factors: Factors, summed: set[Index]) -> bool:
        """The sum is a product of independent sums. Those that do not pair off need a sign."""
        if self._has_no_sign(factors):
            return True
        parts: list[dict[Atom, Fraction]] = []
        for atom, power in factors.items():
            linked = [part for part in parts if indices_of(part) & summed & set(atom[1])]
            parts = [part for part in parts if part not in linked]
            parts.append({a: p for part in (*linked, {atom: power}) for a, p in part.items()})
        counts = Counter(min(self.monomial(part, summed & indices_of(part))) for part in parts)
        for part, inner in (self.opened(m) for m, times in counts.items() if times % 2):
            fixing = (self._is_square(part, inner - {index}) for index in inner)
            if not (self._has_no_sign(part) or any(fixing)):
                return False
        return True

    def _has_no_sign(self, factors: Factors) -> bool:
        return all(head in self.nonnegative or p % 2 == 0 for (head, _), p in factors.items())


def _merged(left: Factors, right: Factors) -> dict[Atom, Fraction]:
    return {**left, **{a: left[a] + power if a in left else power for a, power in right.items()}}
