"""A run in the terminal, in a notebook and as a plot."""

from collections.abc import Mapping
from html import escape
from io import BytesIO
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from bregsym.solvers.result import Result


def summary(result: "Result") -> dict[str, str]:
    """The facts of a run, in words."""
    constant = "" if result.L is None else f", L = {result.L:.6g}"
    return {
        "status": f"{result.status}. {result.advice}",
        "method": result.method,
        "kernel": result.kernel,
        "update": result.update,
        "proved": f"yes{constant}"
        if result.proved
        else "no: no certificate stands behind this run",
        "iterations": f"{result.iterations} in {result.seconds:.3g} s",
        "objective": f"{result.objective:.10g}",
        "stationarity": f"{result.stationarity:.2e}",
    }


def print_summary(
    result: "Result",
    about: Mapping[str, str] | None = None,
    details: Mapping[str, Any] | None = None,
) -> None:
    """`about` describes the data by name, and `details` are the further keys of `solve --json`."""
    from bregsym.reports.terminal import fields

    details = details or {}
    rows: dict[str, object] = {f"data {name}": text for name, text in (about or {}).items()}
    if details.get("centered"):
        rows["centred"] = "shrunk row and column means are removed"
    for name, weight in details.get("chosen", {}).items():
        rows[f"chosen {name}"] = f"{weight:.6g}, validation RMSE {details['validation_rmse']:.5g}"
    rows |= summary(result)
    if details.get("test_rmse") is not None:
        rows["test RMSE"] = f"{details['test_rmse']:.5g} on {details['test_entries']} entries"
    if count := details.get("test_unseen"):
        rows["unseen"] = (
            f"{count} test entries have an id that training lacks, and get the baseline"
        )
    fields({**rows, "saved in": details.get("out")})


def result_html(result: "Result") -> str:
    shapes = (
        f"{name} ({' x '.join(map(str, x.shape)) or 'scalar'})" for name, x in result.x.items()
    )
    cell = ' style="text-align: left"'
    rows = (
        f"<tr><th{cell}>{escape(label)}</th><td{cell}>{escape(text)}</td></tr>"
        for label, text in {**summary(result), "blocks": ", ".join(shapes)}.items()
    )
    return f'<table class="tex2jax_ignore mathjax_ignore">{"".join(rows)}</table>'


def plot_history(result: "Result", ax: Any = None) -> Any:
    """Draws the objective, and the stationarity residual on a second scale. Returns the axes."""
    from matplotlib.ticker import MaxNLocator

    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(layout="constrained")[1]
    curves = ((ax, "objective", "C0", "-"), (ax.twinx(), "stationarity", "C1", "--"))
    for axes, name, colour, style in curves:
        values = np.where(np.isfinite(result.history[name]), result.history[name], np.nan)
        axes.plot(values, color=colour, linestyle=style, marker="." if len(values) < 30 else "")
        axes.set_ylabel(name, color=colour)
        axes.tick_params(axis="y", which="both", labelcolor=colour)
        positive = values[values > 0]
        if positive.size and not (values < 0).any() and positive.max() > 10 * positive.min():
            axes.set_yscale("log", nonpositive="mask")
    title = " ".join(str(result.problem.get("title", "")).split())[:70]
    outcome = f"{result.method}: {result.status} after {result.iterations} iterations"
    ax.set_title(f"{title}\n{outcome}".strip(), parse_math=False)
    ax.set_xlabel("iteration")
    ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
    ax.grid(alpha=0.3)
    return ax


def history_png(result: "Result") -> bytes:
    """The plot of the history, drawn with no window and no global state."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7, 4.2), layout="constrained")
    plot_history(result, figure.subplots())
    figure.savefig(stream := BytesIO(), format="png", dpi=130)
    return stream.getvalue()
