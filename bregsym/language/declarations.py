"""What a name stands for: the entries of `variables`, `data` and `unknowns`."""

import unicodedata
from dataclasses import dataclass

from bregsym.errors import InputError
from bregsym.language import limits
from bregsym.language.source import suggestion

KINDS = ("scalar", "vector", "matrix")
_QUALITIES = ("positive", "nonnegative", "symmetric", "psd", "posdef", "incomplete")


@dataclass(frozen=True)
class Declaration:
    """A name's kind. Implied qualities are set: positive data are nonnegative, psd symmetric.

    A `count` is a whole number, 0 or more. Signs speak of the observed entries.
    """

    ndim: int
    positive: bool = False
    nonnegative: bool = False
    symmetric: bool = False
    psd: bool = False
    incomplete: bool = False
    count: bool = False
    posdef: bool = False

    def __str__(self) -> str:
        if self.count:
            return "count"
        implied = {"nonnegative": self.positive, "symmetric": self.psd, "psd": self.posdef}
        words = [q for q in _QUALITIES if getattr(self, q) and not implied.get(q)]
        return "positive" if self == POSITIVE else " ".join([*words, KINDS[self.ndim]])


POSITIVE = Declaration(0, positive=True, nonnegative=True)
POSDEF = Declaration(2, symmetric=True, psd=True, posdef=True)
UNKNOWN = Declaration(0, nonnegative=True)


def check_name(name: object, key: str) -> str:
    """`name`, if a formula can mention it."""
    if not (
        isinstance(name, str)
        and name.isidentifier()
        and name.replace("_", "a").isalnum()
        and unicodedata.is_normalized("NFKC", name)
        and len(name) <= limits.NAME_LENGTH
    ):
        raise InputError(
            f"{key}: {name!r:.80} cannot be a name. Use up to {limits.NAME_LENGTH} letters, "
            "digits and '_', with no digit first."
        )
    return name


def read_variable(name: str, kind: object) -> Declaration:
    words = kind.lower().split() if isinstance(kind, str) else []
    if words == ["posdef", "matrix"]:
        return POSDEF
    if len(words) != 1 or words[0] not in KINDS:
        raise InputError(
            f"variables: {name} is {kind!r:.80}, but a variable is a 'scalar', 'vector', 'matrix' "
            "or 'posdef matrix'. Sizes are never written; signs go in `constraints` or `domain`."
        )
    return Declaration(KINDS.index(words[0]))


def read_datum(name: str, kind: object) -> Declaration:
    if not isinstance(kind, str) or not kind.split():
        raise InputError(
            f"data: {name} needs a kind, such as 'matrix' or 'positive'. "
            "Its value is given when the problem is solved."
        )
    words = kind.lower().split()
    if words == ["count"]:
        return Declaration(0, nonnegative=True, count=True)
    if words in (["positive"], ["nonnegative"]):
        words.append("scalar")
    *qualities, noun = words
    for word, known in [*((q, _QUALITIES) for q in qualities), (noun, KINDS)]:
        if word not in known:
            raise InputError(
                f"data: {name} is {kind!r:.80}.{suggestion(word, (*known, 'count'))} A kind is "
                f"scalar, vector or matrix, after any of {', '.join(_QUALITIES)}; or count."
            )
    qualities += ["psd"] * ("posdef" in qualities)
    declared = Declaration(
        KINDS.index(noun),
        positive="positive" in qualities,
        nonnegative="positive" in qualities or "nonnegative" in qualities,
        symmetric="symmetric" in qualities or "psd" in qualities,
        psd="psd" in qualities,
        posdef="posdef" in qualities,
        incomplete="incomplete" in qualities,
    )
    if declared.symmetric and declared.ndim != 2:
        raise InputError(f"data: {name} is a {noun}, and only a matrix is symmetric or psd.")
    if declared.posdef and declared.incomplete:
        raise InputError(f"data: {name} is posdef, and so cannot be incomplete.")
    if declared.incomplete and declared.ndim == 0:
        raise InputError(f"data: {name} is a scalar, which cannot be incomplete.")
    return declared
