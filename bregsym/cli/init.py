"""`bregsym init`."""

import json
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from bregsym.errors import InputError
from bregsym.language.problem import Problem
from bregsym.reports.terminal import fields

_ABOUT = "# minimize smooth + regularizer, subject to constraints. Formulas read as NumPy does."
# For each key: its comment, and the example that stands in for it when it is not set.
_KEYS: dict[str, tuple[str, Any]] = {
    "title": ("A line for reports.", "My problem"),
    "smooth": ("The differentiable part. Sizes are never written.", "norm({x})**2"),
    "kernel": (
        'The kernel h, or "auto" for a fixed one, or "anchored" to follow the point.',
        "auto",
    ),
    "update": ('What moves in one step: "joint", "blocks" or "entries".', "joint"),
    "regularizer": ("Any penalty; `bregsym list` has examples.", "0.1 * sum(abs({x}))"),
    "constraints": ("Bounds, sums, norm balls, sparsity or rank.", ["{x} >= 0"]),
    "domain": ("Where smooth and kernel are defined: an open, convex set.", ["{x} > 0"]),
    "assume": ("Conditions on the data, checked when they arrive.", None),
    "unknowns": ("Weights in the kernel that `verify` is to find.", None),
    "model": ("What `--test` and `predict` predict.", None),
}
_TABLES = {
    "variables": "scalar, vector or matrix.",
    "data": "The same, after any of positive, nonnegative, symmetric, psd, incomplete; or count.",
}


def command(
    file: Annotated[Path, Argument(help="The file to write.")] = Path("problem.toml"),
    source: Annotated[
        str, Option("--from", metavar="PROBLEM", help="The problem to start from.")
    ] = "completion",
) -> None:
    """Write a commented problem file to edit."""
    text = _commented(Problem.load(source))
    try:
        with file.open("x", encoding="utf-8") as stream:
            stream.write(text)
    except FileExistsError:
        raise InputError(f"{file} exists, so it is kept. Choose another name.") from None
    except OSError as error:
        raise InputError(f"{file} cannot be written: {error.strerror}.") from None
    fields({"wrote": file, "next": f"bregsym verify {file}"})


def _commented(problem: Problem) -> str:
    keys = {"kernel": "auto", **problem.to_dict()}
    paragraphs = [_ABOUT]
    for key, (comment, example) in _KEYS.items():
        if key in keys:
            paragraphs.append(f"# {comment}\n{key} = {_toml(keys[key])}")
        elif example:
            line = _toml(example).format(x=next(iter(problem.variables)))
            paragraphs.append(f"# {comment}\n# {key} = {line}")
    for table, comment in _TABLES.items():
        kinds = keys.get(table, {}).items()
        rows = [f"{n if n.isascii() else _toml(n)} = {_toml(kind)}" for n, kind in kinds]
        paragraphs.append("\n".join([f"# {comment}", f"[{table}]", *rows]))
    return "\n\n".join(paragraphs) + "\n"


def _toml(value: str | list[str]) -> str:
    """JSON's strings and lists are TOML's too, but for one control character."""
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
