"""One part of a generated module."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Section:
    """Top-level `code`, the lines that it adds to the module's docstring, and the data it reads.

    The code has no imports: it uses the runtime's names, and the linker brings them in.
    """

    code: str
    summary: tuple[str, ...] = ()
    data: tuple[str, ...] = ()
