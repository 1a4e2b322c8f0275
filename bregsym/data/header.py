"""Finds a sheet's header, and where its data begin."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

from bregsym.data.cells import is_number, is_word
from bregsym.data.columns import Column, role_of
from bregsym.data.options import ReadOptions
from bregsym.data.sheets import Row, Sheet
from bregsym.errors import InputError

_SAMPLE_ROWS, _SAMPLE_CELLS = 1000, 20_000


@dataclass(frozen=True)
class Head:
    """The top of a sheet: its first row of data, and its columns with their first cells."""

    first: Row
    columns: list[Column]
    notes: tuple[str, ...]


def read_head(sheet: Sheet, options: ReadOptions, numeric: bool = True) -> Head:
    """Rows without numbers above the data are titles, but for the fullest, which is the header.

    Unless `numeric`, the rows may be pairs of words. Then only known names make a header.
    """
    widest = max((len(row.cells) for row in islice(sheet.rows(), 20)), default=0)
    if not widest:
        raise InputError("it is empty.")
    rows = list(islice(sheet.rows(), min(_SAMPLE_ROWS, 20 + _SAMPLE_CELLS // widest)))
    width = Counter(len(row.cells) for row in reversed(rows)).most_common(1)[0][0]
    known = {name.casefold() for name in (*options.names, *(options.columns or ()))}

    def names_in(row: Row) -> int:
        return sum(bool(c and (c.casefold() in known or role_of(c))) for c in set(row.cells))

    count = 1 if sheet.named else _count_titles(rows, width)
    if not (numeric or sheet.named or all(map(_has_number, rows[count:] or rows))):
        count = next(k for k, row in enumerate(rows) if len(row.cells) == width)
        count += names_in(rows[count]) > 1 and not _has_number(rows[count])
    fitting = [row for row in reversed(rows[:count]) if sheet.named or _fits(row, width)]
    header = max(fitting, key=lambda row: len({*row.cells} - {""}) + names_in(row), default=None)
    if header and width > 1:
        # A label with no values, below the header, is a row of blanks and not a title.
        below = range(rows.index(header) + 1, count)
        count = next((k for k in below if not any(rows[k].cells[1:])), count)
    if options.header and not header:
        header, count = rows[min(count, len(rows) - 1)], count + 1
    if options.header is False and header and not sheet.named:
        count, header = rows.index(header), None
    if count >= len(rows):
        raise InputError(f"it has no rows of numbers. See {options.hint('delimiter=NAME')}.")
    sample = (row.cells[:width] for row in rows[count:] if len(row.cells) >= width)
    cells = list(zip(*sample, strict=True)) or [()] * width
    names = _names(header, cells) if header else [None] * width
    columns = [Column(number, name, cells[number]) for number, name in enumerate(names)]
    titles = [row for row in rows[:count] if row is not header]
    notes = [f"line {row.line} is not data: {' '.join(row.cells).strip()!r:.60}" for row in titles]
    return Head(rows[count], columns, tuple(notes))


def _names(header: Row, columns: Sequence[Sequence[str]]) -> Sequence[str | None]:
    """R writes no name above the row labels, and rows may end with a spare delimiter."""
    names, width = _uncommented(header.cells), len(columns)
    if len(names) == width - 1:
        return ["", *names] if any(columns[-1]) else [*names, ""]
    if len(names) < width or any(names[width:]):
        raise InputError(f"line {header.line} has {len(names)} names, for {width} columns.")
    return names[:width]


def _count_titles(rows: Sequence[Row], width: int) -> int:
    """How many rows at the top are not data. One with a number is, unless a header follows it."""
    ids = Counter(row.cells[0] for row in rows if _has_number(row))
    count = 0
    for number, row in enumerate(rows):
        first, cells = row.cells[0], _uncommented(row.cells)
        beyond = cells[1:] if len(cells) >= width > 1 else cells
        wordy = any(map(is_word, beyond)) or (is_word(cells[0]) and not any(cells[1:]))
        if (
            first not in ("", "#", "%")
            and len(row.cells) == width
            and ids[first] > _has_number(row)
        ):
            break  # It starts with the id of a row of data.
        if (
            (wordy and not any(map(is_number, beyond)))
            or first == "#"
            or first.startswith(("# ", "%"))
        ):
            count = number + 1
        elif sum(map(bool, cells)) >= width - 1 or not is_word(cells[0]):
            break
    return count


def _has_number(row: Row) -> bool:
    return any(map(is_number, row.cells))


def _fits(row: Row, width: int) -> bool:
    cells = _uncommented(row.cells)
    spans = len(cells) >= width - 1 and not any(cells[width:])
    return spans and sum(map(bool, cells)) >= min(2, width - 1)


def _uncommented(cells: list[str]) -> list[str]:
    """NumPy starts a header with '#'."""
    if cells[0] == "#" and len(cells) > 1:
        return cells[1:]
    return [cells[0].removeprefix("# "), *cells[1:]]
