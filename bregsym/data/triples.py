"""Reads a sheet that lists entries: a row id, a column id and a value on each line."""

import unicodedata
from itertools import islice

import numpy as np

from bregsym.data.cells import CellError, is_number, is_word, numbers
from bregsym.data.columns import Column, find_triples
from bregsym.data.header import Head
from bregsym.data.listing import Listing
from bregsym.data.margins import is_total
from bregsym.data.options import ReadOptions
from bregsym.data.sheets import Sheet
from bregsym.data.table import Entries, Ids, Table, positions
from bregsym.errors import InputError
from bregsym.language.source import suggestion


def read_triples(sheet: Sheet, head: Head, options: ReadOptions) -> Table:
    entries = read_entries(sheet, head, options, valued=True)
    return entries.settled(options, lambda place: f"line {_line(sheet, head, place)}")


def scan_triples(files: tuple[str, ...], head: Head, options: ReadOptions) -> Table:
    """The table of a Listing: its ids are read, and its entries stay in the Parquet files."""
    columns = _columns(head, options, valued=True)
    listing = Listing.scan(files, [column.number for column in columns], options)
    for axis, noun in enumerate(("rows", "columns")):
        labels = listing.axes[axis].labels
        settled = (*options.keep, *options.drop)
        if totals := [label for label in labels if is_total(label) and label not in settled]:
            raise options.doubt(noun, totals, "sum up the others")
        kept = tuple(label for label in labels if label not in options.drop)
        listing = listing.moved(axis, positions(labels, kept), kept)
    names = tuple(column.name or "" for column in columns)
    return Table(listing, tuple(axis.labels for axis in listing.axes), "triples", (), names)


def read_entries(sheet: Sheet, head: Head, options: ReadOptions, valued: bool) -> Entries:
    """The entries in the file's order. Unless `valued`, only the two ids are read."""
    columns = _columns(head, options, valued)
    if options.header is None and all(_has_heading(column) for column in columns[:2]):
        mend = options.hint("header=yes", "header=no")
        raise InputError(f"line {head.first.line} could be a header or data. Give {mend}.")
    axes, values = list[Ids](), np.empty(0)
    positions = [column.number for column in columns]
    for texts, codes in sheet.select(head.first, len(head.columns), positions):
        try:
            if len(axes) == 2:
                values = numbers(np.array(texts, object), options, sheet.delimiter == ";")[codes]
                continue
            if "" in (stripped := [text.strip() for text in texts]):
                raise CellError(stripped.index(""), "an id is missing.")
        except CellError as error:
            line = _line(sheet, head, int(np.argmax(codes == error.place)))
            raise InputError(f"line {line}: {error}") from None
        labels, places = Ids.of(stripped)
        axes.append(Ids(labels, places[codes]))
    notes = (*head.notes, *_oddities(axes[0]), *_oddities(axes[1]))
    return Entries(axes[0], axes[1], values, notes, tuple(c.name or "" for c in columns))


def _columns(head: Head, options: ReadOptions, valued: bool) -> list[Column]:
    if options.columns:
        found = [_position(head, word) for word in options.columns][: 2 + valued]
    else:
        found = find_triples(head.columns, valued, options.names).positions(valued) or []
    if len(set(found)) < 2 + valued:
        wanted = "the row id, the column id and the value" if valued else "the two ids"
        mend = options.hint("columns=ROW,COLUMN" + ",VALUE" * valued)
        listed = ", ".join(map(str, head.columns))
        table = f" If it is a table, give {options.hint('layout=table')}." * valued
        raise InputError(
            f"line {head.first.line}: which of the columns {listed:.200} are {wanted}? "
            f"Give {mend}, by name or number.{table}"
        )
    return [head.columns[number] for number in found]


def _position(head: Head, word: str) -> int:
    names = [column.name or "" for column in head.columns]
    for spellings in (names, map(str, range(1, len(names) + 1))):
        if word.casefold() in (folded := [name.casefold() for name in spellings]):
            return folded.index(word.casefold())
    mend = suggestion(word, names) or f" Give a name, or a number from 1 to {len(names)}."
    raise InputError(f"it has no column {word!r}.{mend}")


def _has_heading(column: Column) -> bool:
    """Whether a word stands above numeric ids, as in `user,item,2024` or `Ratings of 2024`."""
    cells = column.cells
    return not column.name and 1 < len(column.numbers) == len(cells) - 1 and is_word(cells[0])


def _oddities(ids: Ids) -> list[str]:
    """A note of a stray word among numbers, or of ids that differ only in their encoding."""
    words = [label for label in ids.labels if not label.isdecimal() and not is_number(label)]
    if 0 < len(words) <= len(ids.labels) // 5:
        return [f"most ids are numbers, and {words[0]!r:.80} is read as an id too"]
    seen: dict[str, str] = {}
    for label in ids.labels:
        if (other := seen.setdefault(unicodedata.normalize("NFKC", label), label)) != label:
            return [f"{other!a:.80} and {label!a:.80} look alike, and are read as two ids"]
    return []


def _line(sheet: Sheet, head: Head, place: int) -> int:
    return next(islice(sheet.body(head.first, len(head.columns)), place, None)).line
