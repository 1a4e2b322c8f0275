"""A formula's text, and errors that point into it."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from difflib import get_close_matches

from bregsym.errors import InputError

_CONTEXT = 50


@dataclass(frozen=True)
class Source:
    """The text of one formula, the key that it was given under, and the names that it may use."""

    key: str
    text: str
    declared: Collection[str] = ()

    def error(self, span: tuple[int, int], message: str) -> InputError:
        """An error that shows the text around `span`, and marks it."""
        start, end = span
        first, end = max(0, start - _CONTEXT), min(end, start + _CONTEXT)
        shown = "".join(c if c.isprintable() else " " for c in self.text[first : end + _CONTEXT])
        marks = " " * (start - first) + "^" * max(1, end - start)
        return InputError(f"{self.key}: {message}\n    {shown}\n    {marks}")


def suggestion(word: str, choices: Iterable[str]) -> str:
    """A sentence that offers the choice closest to `word`, or nothing if none is close."""
    known = list(choices)
    close = [c for c in known if c.lower() == word.lower()] or get_close_matches(word, known, 1)
    return f" Did you mean {close[0]!r}?" if close else ""
