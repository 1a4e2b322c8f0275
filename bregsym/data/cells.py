"""What the text of a cell means: a number, a blank or a word."""

import re
from contextlib import suppress

import numpy as np

from bregsym.data.options import ReadOptions
from bregsym.data.table import Array

_BLANK = re.compile(r"|#?n[./]?a\.?|<na>|nan|null|none|\\n|\?|\.{1,3}|--?|[\u2013\u2014]", re.I)
_NUMBERS = {
    mark: re.compile(
        rf"[+-]?(?=[{mark}]?\d)(?:[1-9]\d{{0,2}}(?:[{group} \xa0\u202f]\d{{3}})+|\d*)"
        rf"(?:[{mark}]\d*)?(?:[eE][+-]?\d+)?"
    )
    for mark, group in (".,", ",.")
}
_TO_PYTHON = {mark: str.maketrans(mark, ".", f"{group} \xa0\u202f") for mark, group in (".,", ",.")}


class CellError(ValueError):
    """The cell at `place` cannot be read. The reader knows its line."""

    def __init__(self, place: int, message: str) -> None:
        super().__init__(message)
        self.place = place


def is_blank(text: str) -> bool:
    return bool(_BLANK.fullmatch(text))


def value(text: str) -> float | None:
    """The number that `text` spells, with a decimal point or else with a decimal comma."""
    found = (_number(text, mark) for mark in _NUMBERS)
    return None if is_blank(text) else next((n for n in found if n is not None), None)


def is_number(text: str) -> bool:
    return value(text) is not None


def is_word(text: str) -> bool:
    return not is_blank(text) and not is_number(text)


def numbers(cells: Array, options: ReadOptions, semicolons: bool) -> Array:
    """The value of each text, with NaN for a blank. One decimal mark must fit them all.

    A point is the decimal mark unless the cells have commas, or `semicolons` part them.
    """
    values = _numbers(cells, options, semicolons)
    return np.nan_to_num(values) if options.blanks == "zero" else values


def _numbers(cells: Array, options: ReadOptions, semicolons: bool) -> Array:
    everything = "".join(cells)
    doubt = semicolons or "," in everything
    marks = options.decimal or (".," if doubt else ".")
    if marks == "." and "_" not in everything:
        with suppress(ValueError):
            if not np.isinf(values := cells.astype(float)).any():
                return values
    texts = list(dict.fromkeys(cells))
    readings = [[_number(text, mark) for text in texts] for mark in marks]
    best = min(readings, key=lambda reading: reading.count(None))
    if None in best:
        raise _error(cells, texts[best.index(None)], "is not a finite number.")
    if None not in readings[0] + readings[-1]:
        for text, first, last in zip(texts, readings[0], readings[-1], strict=True):
            if first != last and not is_blank(text.strip()):
                mend = options.hint("decimal=point", "decimal=comma")
                raise _error(cells, text, f"could be {first:g} or {last:g}. Give {mend}.")
    return np.fromiter(map(dict(zip(texts, best, strict=True)).get, cells), float, len(cells))


def _number(text: str, mark: str) -> float | None:
    text = text.strip().replace("\N{MINUS SIGN}", "-")
    if not _NUMBERS[mark].fullmatch(text):
        return np.nan if is_blank(text) else None
    number = float(text.translate(_TO_PYTHON[mark]))
    return None if np.isinf(number) else number


def _error(cells: Array, text: str, message: str) -> CellError:
    return CellError(int(np.argmax(cells == text)), f"{text!r:.80} {message}")
