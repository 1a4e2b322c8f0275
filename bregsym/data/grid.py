"""Reads a sheet that is a table of numbers, with or without labels and blanks."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from bregsym.data.cells import CellError, is_blank, is_number, is_word, numbers, value
from bregsym.data.columns import Column, role_of
from bregsym.data.header import Head, read_head
from bregsym.data.options import ReadOptions
from bregsym.data.sheets import Sheet
from bregsym.data.table import Array, Labels, Table
from bregsym.errors import InputError

_LOOK = 10


def read_grid(sheet: Sheet, head: Head, options: ReadOptions, incomplete: bool) -> Table:
    lines, rows = zip(*sheet.body(head.first, len(head.columns)), strict=True)
    cells = np.array(rows, object)
    columns = [column for column in head.columns if column.name or any(cells[:, column.number])]
    if columns and columns[0].name is None:  # Only the blank columns at the end are no data.
        columns = head.columns[: columns[-1].number + 1]
        if options.header is None and _is_header(
            cells[:, : len(columns)], head, options, incomplete
        ):
            options = replace(options, header=True)
            return read_grid(sheet, read_head(sheet, options), options, incomplete)
    label = _label_column(columns, cells, head, options)
    kept, notes = _value_columns([c for c in columns if c is not label], cells, options)
    row_labels = _distinct(cells[:, label.number], "row", options) if label else None
    names = [column.name for column in kept if column.name is not None]
    cells = cells[:, [column.number for column in kept]]
    try:
        values = numbers(cells.ravel(), options, sheet.delimiter == ";").reshape(cells.shape)
        if not incomplete and (blank := np.isnan(values)).any():
            mend = 'Fill it in, declare the data "incomplete matrix" or "incomplete vector"'
            message = f"a value is missing. {mend}, or give {options.hint('blanks=zero')}."
            raise CellError(int(np.argmax(blank)), message)
    except CellError as error:
        row, column = divmod(error.place, len(kept))
        edges = ["header=yes"] * (row == 0 and not names) + [f"drop={kept[column]}"]
        mend = f" If it is a label, give {options.hint(*edges)}." * is_word(cells[row, column])
        raise InputError(f"line {lines[row]}: {error}{mend}") from None
    empty = [line + 1 for line, after in pairwise(lines) if after > line + 1]
    if empty and incomplete and not label:
        notes.append(f"line {empty[0]} is empty. Write NA in a row that has no observed entry")
    labels = (row_labels, _distinct(names, "column", options) if names else None)
    return Table(values, labels, "table", (*head.notes, *notes))


def _is_header(cells: Array, head: Head, options: ReadOptions, incomplete: bool) -> bool:
    """Whether a first row with numbers in it names the columns. Asks if it only may."""
    corner, top, side = cells[0, 0], cells[0, 1:], cells[1:, 0]
    framed = not is_number(corner) and len(top) and len(side) and _are_distinct(top)
    framed = framed and _are_distinct(side)
    if framed and not corner and (not incomplete or is_word(side[0]) or _is_sorted(side, top)):
        return True
    if framed and corner and role_of(corner) not in (None, "value"):
        return True
    # A first label such as g1, above g2, is no heading.
    patterns = {re.sub(r"\d+", "0", cell) for cell in cells[:_LOOK, 0]}
    unlike = framed and len(side) > 2 and len(top) > 1 and len(patterns) > 1
    numeric = [n for n, cell in enumerate(cells[0]) if not is_word(cell)]
    if unlike or _stands_out(cells[:, numeric]):
        mend = options.hint("header=yes", "header=no")
        raise InputError(f"line {head.first.line} could be column labels or data. Give {mend}.")
    return False


def _label_column(
    columns: list[Column], cells: Array, head: Head, options: ReadOptions
) -> Column | None:
    """The first column if it has ids, or else a later one that has each id once."""
    columns = [column for column in columns if str(column) not in options.drop]
    if options.labels is not None or len(columns) < 2:
        return columns[0] if options.labels and columns else None
    first = columns[0]
    if first.is_id or (first.name == "" and _are_distinct(cells[:, first.number])):
        return first
    for column in columns:
        timed = column is first and column.role == "time"
        if (column.is_id or timed) and _are_distinct(cells[:, column.number]):
            return column
    if _stands_out(cells[:, [column.number for column in columns if not column.is_text]].T):
        mend = options.hint("labels=yes", "labels=no")
        raise InputError(
            f"from line {head.first.line} on, the first column could be row labels or data. "
            f"Give {mend}."
        )
    return None


def _value_columns(
    columns: list[Column], cells: Array, options: ReadOptions
) -> tuple[list[Column], list[str]]:
    """The columns of data, and notes. Asks about numbers that are named or placed as remarks."""
    columns = [column for column in columns if str(column) not in options.drop]
    texts = [c for c in columns if c.is_text and not any(map(is_number, cells[:, c.number]))]
    kept = [column for column in columns if column not in set(texts)]
    if not kept:
        raise InputError("it has labels but no numbers.")
    edge = max((column.number for column in texts if column.number < kept[-1].number), default=0)
    doubtful = [
        column
        for column in kept[options.labels is False :]
        if (column.number < edge or column.role not in (None, "value"))
        and str(column) not in options.keep
    ]
    if doubtful and len(kept) > 1:
        raise options.doubt("columns", doubtful, "describe the rows")
    return kept, [f"column {str(c)!r:.80} has no numbers, and is left out" for c in texts]


def _stands_out(lines: Array) -> bool:
    """Whether the first line is distinct numbers with a mark of labels that the next lines lack."""
    if len(lines) < 2 or not len(lines[0]) or not _are_distinct(lines[0]):
        return False
    first, *rest = (
        np.array([number for number in map(value, line[:1000]) if number is not None])
        for line in lines[:_LOOK]
    )
    if len(first) < min(len(lines[0]), 1000) or not (rest := [line for line in rest if len(line)]):
        return False
    others = np.concatenate(rest)
    if _is_whole(first):
        fractional = 2 * np.count_nonzero(others % 1) > len(others)
        repetitive = all(len(set(line)) < 0.7 * len(line) for line in rest)
        distance = max(first.min() - others.max(), others.min() - first.max())
        apart = distance > np.ptp(others) or np.median(first) > 10 * abs(others).max()
        if (
            (len(first) >= 8 and (fractional or repetitive))
            or (len(first) >= 3 and fractional and _is_sorted(lines[0]))
            or (len(first) + len(rest) > 3 and first.max() >= 100 and apart)
        ):
            return True
    return _is_regular(first) and not all(map(_is_regular, rest))


def _is_regular(line: Array) -> bool:
    """Whether numbers are in an order that chance would hardly give. 0, 1, 2 and years are."""
    steps = np.diff(line)
    long = len(line) > 3 or (len(line) == 3 and (line[0] == 0 or 1900 <= line[0] <= 2100))
    return bool(long and (np.allclose(steps, steps[0]) or (len(line) >= 7 and (steps > 0).all())))


def _is_whole(line: Array) -> bool:
    return not (line % 1).any()


def _is_sorted(*lines: Array) -> bool:
    found = (np.array([value(cell) for cell in line], float) for line in lines)
    return all(len(line) > 1 and _is_whole(line) and (np.diff(line) > 0).all() for line in found)


def _are_distinct(cells: Array) -> bool:
    return len(set(cells)) == len(cells) and not all(map(is_blank, cells)) and all(cells)


def _distinct(texts: Array | Sequence[str], axis: str, options: ReadOptions) -> Labels:
    label, count = Counter(texts).most_common(1)[0]
    if count > 1 and options.ids != "ignore":
        raise InputError(
            f"the {axis} label {label!r:.80} occurs {count} times. Rename them, or give "
            f"{options.hint('ids=ignore')} to go by position, or {options.hint('layout=triples')}."
        )
    return tuple(texts)
