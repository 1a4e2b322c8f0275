"""A comparison as a table, and as files."""

import math
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from bregsym.data.csvfiles import guarded, write_rows
from bregsym.errors import InputError
from bregsym.experiments.compare.outcomes import Case, Outcomes
from bregsym.experiments.compare.plot import MARK, comparison_png
from bregsym.files import check_target, replacing_together
from bregsym.reports.terminal import printable

_CURVES = ("objective", "stationarity", "seconds", "test_rmse")
_MARKS = {
    "runs.csv": ",seconds,test_rmse,iterations_to_near,seconds_to_near,",
    "history.csv": f",seed,iteration,{','.join(_CURVES)}\n",
}
_FIGURES = {
    "iterations": ("iterations", "d"),
    "objective": ("objective", ".7g"),
    "test_rmse": ("test RMSE", ".4g"),
    "seconds": ("seconds", ".3g"),
    "iterations_to_near": ("1%: iter.", "d"),
    "seconds_to_near": ("1%: s", ".3g"),
}


def table(comparison: Outcomes) -> tuple[list[list[str]], int]:
    """A header and a row for each run, and how many columns hold words and not figures."""
    rows = comparison.rows()
    cases = [run.case for runs in comparison.groups().values() for run in runs]
    columns = {"method": [case.name for case in cases]}
    for head, cells in (
        ("weights", [case.setting for case in cases]),
        ("seed", [str(case.seed) for case in cases]),
    ):
        if len(set(cells)) > 1:
            columns[head] = cells
    if any(case.method == "auto" for case in cases):
        columns["ran"] = [row["method_run"] for row in rows]
    columns["status"] = [row["status"] for row in rows]
    words = len(columns)
    for key, (head, form) in _FIGURES.items():
        if any(row[key] is not None for row in rows):
            columns[head] = ["-" if row[key] is None else format(row[key], form) for row in rows]
    return [list(columns), *map(list, zip(*columns.values(), strict=True))], words


def as_text(comparison: Outcomes) -> str:
    rows, words = table(comparison)
    rows = [[printable(" ".join(cell.split())) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [
        "  ".join(f"{cell:{'<>'[n >= words]}{widths[n]}}" for n, cell in enumerate(row)).rstrip()
        for row in rows
    ]
    lines.append("1%: when a run came within 1% of the lowest objective at its weights.")
    failed = (run for run in comparison.runs if run.status == "failed")
    lines += dict.fromkeys(printable(f"{run.case.name}: {run.advice}") for run in failed)
    if comparison.missing:
        lines.append(f"Interrupted with {comparison.missing} to go. Repeat it to resume.")
    return "\n".join(lines)


def check_reports(folder: Path) -> list[Path]:
    """The reports in `folder`. Refuses it if another's file has the name of one."""
    plots = (p for p in folder.glob("*.png") if re.fullmatch(r"comparison(-\d+)?", p.stem))
    marks = {folder / name: mark for name, mark in _MARKS.items()} | dict.fromkeys(plots, MARK)
    for path, mark in marks.items():
        if path.is_symlink():
            raise InputError(f"{path} is a link, so it is kept. Choose another folder.")
        check_target(path, mark)
    return list(marks)


def save_reports(comparison: Outcomes, folder: Path) -> None:
    """Writes runs.csv, history.csv, and a plot for each set of weights, in place of older ones."""
    old, settings = check_reports(folder), list(comparison.groups())
    plots = [f"comparison-{number + 1}.png" for number in range(len(settings))]
    plots = ["comparison.png"] if len(settings) == 1 else plots
    written = [*_MARKS, *plots] if comparison.runs else []
    with replacing_together() as draft_of:
        for name, rows in zip(written, (_runs(comparison), _history(comparison)), strict=False):
            write_rows(draft_of(folder / name), rows)
        for name, setting in zip(plots, settings, strict=True):
            draft_of(folder / name).write(comparison_png(comparison, setting))
    for path in old:
        if path.name not in written:
            path.unlink(missing_ok=True)


def _runs(comparison: Outcomes) -> Iterator[Sequence[object]]:
    rows = [
        {key: value for name, cell in row.items() for key, value in _spread(name, cell).items()}
        for row in comparison.rows()
    ]
    yield list(rows[0])
    yield from (list(row.values()) for row in rows)


def _history(comparison: Outcomes) -> Iterator[Sequence[object]]:
    yield [*_naming(comparison.runs[0].case), "iteration", *_CURVES]
    for run in (run for run in comparison.runs if run.history):
        naming = list(_naming(run.case).values())
        curves = [run.history[curve].tolist() for curve in _CURVES]
        for iteration, values in enumerate(zip(*curves, strict=True)):
            yield [*naming, iteration, *(None if math.isnan(value) else value for value in values)]


def _naming(case: Case) -> dict[str, Any]:
    weights = _spread("weights", case.weights)
    return {
        "method": case.method,
        "kernel_label": guarded(case.kernel),
        **weights,
        "seed": case.seed,
    }


def _spread(name: str, cell: Any) -> dict[str, Any]:
    """A cell as CSV columns: one for each entry of a dict."""
    if isinstance(cell, dict):
        return {f"{name}.{key}": value for key, value in cell.items()}
    return {name: guarded(cell) if isinstance(cell, str) else cell}
