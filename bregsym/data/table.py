"""What the readers give: arrays with their labels, and entries listed by id."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from bregsym.data.options import ReadOptions
from bregsym.errors import InputError

Array = NDArray[Any]
Labels = tuple[str, ...]


@dataclass(frozen=True)
class Table:
    """A dense array with NaN for blanks, or a sparse one, and the labels of each axis, if any.

    `layout` is "triples" if the file listed the entries by id, so that the labels are in our order
    and not the user's. `notes` tell of lines that were read as something other than data.
    `names` are those that a header gave to the row id, column id and value of triples.
    """

    values: Any
    labels: tuple[Labels | None, ...]
    layout: str = "table"
    notes: tuple[str, ...] = ()
    names: tuple[str, ...] = ()


class Ids(NamedTuple):
    """A column of ids: the k-th is `labels[codes[k]]`."""

    labels: Labels
    codes: Array

    @classmethod
    def of(cls, column: Iterable[str]) -> "Ids":
        """The order of the labels does not depend on the order of the column."""
        seen: dict[str, int] = {}
        codes = np.fromiter((seen.setdefault(text, len(seen)) for text in column), np.intp)
        labels = ordered(seen)
        return cls(labels, positions(seen, labels)[codes])

    def texts(self) -> Array:
        return np.array(self.labels, object)[self.codes]


class Entries(NamedTuple):
    """Entries of a matrix by row id and column id, as the file lists them."""

    rows: Ids
    columns: Ids
    values: Array
    notes: tuple[str, ...] = ()
    names: tuple[str, ...] = ()

    def settled(self, options: ReadOptions | None, where: Callable[[int], str]) -> Table:
        """The sparse matrix, with blanks and repeated pairs treated as a file's options say.

        `where` names the place of an entry. A value of 0 stays stored.
        """
        labels = self.rows.labels, self.columns.labels
        index, values = (self.rows.codes, self.columns.codes), self.values
        if not (known := ~np.isnan(values)).all():
            if options and options.blanks != "skip":
                place, mend = where(int(known.argmin())), options.hint("blanks=skip", "blanks=zero")
                raise InputError(f"{place}: the value is missing. Give {mend}.")
            index, values = (index[0][known], index[1][known]), values[known]
        matrix = sparse.csr_array((values, index), tuple(map(len, labels)))  # It adds up repeats.
        how = options and options.repeats
        if matrix.nnz < len(values) and how != "sum":
            pairs = index[0].astype(np.int64) * len(labels[1]) + index[1]
            _, first, group = np.unique(pairs, return_index=True, return_inverse=True)
            if not how:
                again = np.argmax(first[group] != np.arange(len(pairs)))
                one, other = map(where, np.flatnonzero(known)[[first[group[again]], again]])
                pair = labels[0][index[0][again]], labels[1][index[1][again]]
                mend = (
                    f", or give {options.hint('repeats=last')} (or first, mean, sum)"
                    if options
                    else ""
                )
                raise InputError(
                    f"{one} and {other} both give the pair {pair!r:.160}. Keep one{mend}."
                )
            last = len(pairs) - 1 - np.unique(pairs[::-1], return_index=True)[1]
            mean = matrix.data / np.bincount(group)
            matrix.data = {"first": values[first], "last": values[last], "mean": mean}[how]
        return Table(matrix, labels, "triples", self.notes, self.names)


def ordered(labels: Iterable[str]) -> Labels:
    """Whole numbers by size, then other ids as text."""

    def key(label: str) -> tuple[bool, int, str]:
        number = label.removesuffix(".0").isdecimal()
        return not number, len(label.removesuffix(".0")) * number, label

    return tuple(sorted(labels, key=key))


def positions(labels: Iterable[Any], known: Sequence[Any]) -> Array:
    """Where each label is among `known`, or -1. Callers must mask -1, since NumPy wraps it."""
    place = {label: number for number, label in enumerate(known)}
    dtype = sparse.get_index_dtype(maxval=len(known))
    return np.fromiter((place.get(label, -1) for label in labels), dtype)


def stored_entries(values: Any) -> tuple[tuple[Array, ...], Array]:
    """The coordinates and values of what a sparse array stores, or a dense one has besides NaN."""
    if sparse.issparse(values):
        listed = values.tocoo()
        known = ~np.isnan(listed.data)
        return tuple(axis[known] for axis in listed.coords), listed.data[known]
    index = np.nonzero(~np.isnan(values))
    return index, values[index]
