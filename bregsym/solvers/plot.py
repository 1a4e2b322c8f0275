"""The history of a run, drawn with Matplotlib."""

from collections.abc import Mapping
from typing import Any

import numpy as np


def plot_history(history: Mapping[str, Any], title: str, ax: Any = None) -> Any:
    """Draws the objective, and the stationarity residual on a second scale. Returns the axes."""
    from matplotlib.ticker import MaxNLocator

    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(layout="constrained")[1]
    curves = ((ax, "objective", "C0", "-"), (ax.twinx(), "stationarity", "C1", "--"))
    for axes, name, colour, style in curves:
        values = np.where(np.isfinite(history[name]), history[name], np.nan)
        axes.plot(values, color=colour, linestyle=style, marker="." if len(values) < 30 else "")
        axes.set_ylabel(name, color=colour)
        axes.tick_params(axis="y", which="both", labelcolor=colour)
        positive = values[values > 0]
        if positive.size and not (values < 0).any() and positive.max() > 10 * positive.min():
            axes.set_yscale("log", nonpositive="mask")
    ax.set_title(title, parse_math=False)
    ax.set_xlabel("iteration")
    ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
    ax.grid(alpha=0.3)
    return ax
