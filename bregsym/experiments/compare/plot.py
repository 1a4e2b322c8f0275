"""The plot of a comparison: objective and test error, against iterations and against time."""

from io import BytesIO
from typing import Any

import numpy as np

from bregsym.experiments.compare.outcomes import Outcome, Outcomes
from bregsym.reports.terminal import printable

MARK = "bregsym compare"
_COLOURS = (*(f"C{n}" for n in (0, 3, 2, 1, 4, 9, 6, 5, 8, 7)), "black", "navy", "gold", "teal")
_MARKERS = "osD^vPX*<>h"
_DASHES = ("-", "--", ":", "-.")


def draw(comparison: Outcomes, setting: str, figure: Any) -> Any:
    """Draws the runs with these weights. A method has a colour, and a kernel a kind of line."""
    runs = [run for run in comparison.groups()[setting] if run.history]
    best, fall = comparison.lowest(setting)
    tested = any(np.isfinite(run.history["test_rmse"]).any() for run in runs)
    figure.set(layout_engine="constrained", size_inches=(11, 7.2 if tested else 4.4))
    panels = figure.subplots(1 + tested, 2, sharex="col", sharey="row", squeeze=False)
    floor, lines = _floor(runs, best, fall), {}
    for run in runs:
        history, style = run.history, _style(comparison, run)
        curves = (np.maximum(history["objective"] - best, floor / 10), history["test_rmse"])
        for row, values in zip(panels, curves, strict=False):
            known = np.flatnonzero(np.isfinite(values))
            for axes, places in zip(row, (known, history["seconds"][known]), strict=True):
                (lines[run.case.name],) = axes.plot(places, values[known], **style)
    panels[0, 0].set(yscale="log", ylabel=f"objective above the lowest, {best:.7g}")
    panels[0, 0].set_ylim(bottom=floor)
    panels[-1, 0].set_xscale("symlog", linthresh=1, linscale=0.3)
    longest = max((len(run.history["objective"]) for run in runs), default=1)
    panels[-1, 0].set(xlabel="iteration", xlim=(0, 1.25 * longest))
    panels[-1, 1].set(xscale="log", xlabel="seconds, without compilation")
    _label_times(panels[-1, 1])
    if tested:
        panels[1, 0].set(ylabel="test RMSE", ylim=_near_the_ends(runs))
    for axes in panels.flat:
        axes.grid(alpha=0.25)
    legend = figure.legend(
        lines.values(), [_short(name, 40) for name in lines], loc="outside right center"
    )
    title = figure.suptitle(_short(", ".join(filter(None, (comparison.title, setting))), 120))
    for text in (title, *legend.get_texts()):
        text.set_parse_math(False)
    return figure


def comparison_png(comparison: Outcomes, setting: str) -> bytes:
    """A PNG with a palette, at a third of the size, with no window and no global state."""
    from matplotlib.figure import Figure
    from PIL import Image, PngImagePlugin

    full, small, notes = BytesIO(), BytesIO(), PngImagePlugin.PngInfo()
    draw(comparison, setting, Figure()).savefig(full, format="png", dpi=100)
    notes.add_text("Software", MARK)
    image = Image.open(full).convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE)
    image.save(small, "png", pnginfo=notes)
    return small.getvalue()


def _label_times(axes: Any) -> None:
    """A few round times. Within a decade or two, Matplotlib's own labels run into each other."""
    from matplotlib import ticker

    low, high = axes.get_xlim()
    rounds = ticker.LogLocator(subs=(1, 2, 5) if high < 200 * low else (1,))
    axes.xaxis.set_major_locator(ticker.MaxNLocator(4) if high < 6 * low else rounds)
    axes.xaxis.set_major_formatter("{x:g}")
    axes.xaxis.set_minor_formatter(ticker.NullFormatter())


def _style(comparison: Outcomes, run: Outcome) -> dict[str, Any]:
    """The marker stands at a curve's end, and tells apart colours that are alike."""
    cases = [other.case for other in comparison.runs]
    method = list(dict.fromkeys(case.method for case in cases)).index(run.case.method)
    kernels = [*dict.fromkeys(case.kernel for case in cases if case.kernel)]
    kernel = kernels.index(run.case.kernel) if run.case.kernel else 0
    colour = _COLOURS[method % len(_COLOURS)]
    return {
        "color": colour,
        "linestyle": _DASHES[kernel % len(_DASHES)],
        "linewidth": 1.4 if len({case.seed for case in cases}) == 1 else 0.9,
        "marker": _MARKERS[method % len(_MARKERS)],
        "markerfacecolor": "white" if kernel else colour,
        "markevery": slice(-1, None),
    }


def _floor(runs: list[Outcome], best: float, fall: float) -> float:
    """Where the logarithmic axis ends: under the runner-up. The lowest run leaves it there."""
    excess = sorted(run.history["objective"].min() - best for run in runs if run.final("objective"))
    runner_up = excess[1] if len(excess) > 1 else 0.0
    return float(np.clip(runner_up / 10, 1e-9 * fall, 1e-4 * fall)) if fall > 0 else 1.0


def _near_the_ends(runs: list[Outcome]) -> tuple[float, float] | None:
    """Limits that spread the errors at which most runs end. Those at the start are far larger."""
    errors = np.concatenate([run.history["test_rmse"] for run in runs])
    ends = [end for run in runs if (end := run.final("test_rmse")) is not None]
    low, most = np.nanmin(errors), np.quantile(ends or [0], 0.8, method="higher")
    high = min(np.nanmax(errors), max(1.3 * low, low + 1.5 * (most - low)))
    return (low - 0.04 * (high - low), high + 0.04 * (high - low)) if high > low else None


def _short(text: str, length: int) -> str:
    return printable(" ".join(text.split()))[:length]
