"""The demo's data and picture: scikit-learn's handwritten digits, with pixels hidden."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bregsym.files import replacing
from bregsym.solvers.contract import Array
from bregsym.solvers.result import Result

MARK = "Drawn by bregsym demo"
HIDDEN_SHARE = 0.3
_SHOWN = 8


@dataclass(frozen=True)
class Digits:
    """One image of 8 x 8 pixels a row. `observed` has NaN where a pixel is hidden."""

    whole: Array
    observed: Array

    @classmethod
    def load(cls, seed: int = 0) -> "Digits":
        from sklearn.datasets import load_digits

        whole = load_digits().data
        hidden = np.random.default_rng(seed).random(whole.shape) < HIDDEN_SHARE
        return cls(whole, np.where(hidden, np.nan, whole))

    def error(self, guess: Array) -> float:
        """The RMSE of a guess on the hidden pixels."""
        return float(np.sqrt(np.mean((guess - self.whole)[np.isnan(self.observed)] ** 2)))

    def draw(self, guess: Array, race: Mapping[str, Result], lowest: float, path: Path) -> None:
        """The completed digits, and the objective of each kernel's run above the `lowest`."""
        from matplotlib import colormaps
        from matplotlib.figure import Figure

        figure = Figure(figsize=(11, 4), layout="constrained")
        halves = figure.add_gridspec(1, 2, width_ratios=(6, 5))
        pictures, curve = (figure.add_subfigure(halves[side]) for side in (0, 1))
        completed = np.where(np.isnan(self.observed), guess, self.observed)
        rows = {"given": self.observed, "completed": completed, "true": self.whole}
        colours = colormaps["gray_r"].with_extremes(bad="tab:orange")
        grid = pictures.subplots(len(rows), _SHOWN, subplot_kw={"xticks": [], "yticks": []})
        for row, (label, images) in zip(grid, rows.items(), strict=True):
            row[0].set_ylabel(label)
            for axes, image in zip(row, images, strict=False):
                axes.imshow(image.reshape(8, 8), cmap=colours, vmin=0, vmax=16)
        pictures.suptitle("Hidden pixels (orange) and their completion")
        axes = curve.subplots()
        for kernel, result in race.items():
            axes.semilogy(result.history["objective"] - lowest, label=kernel)
        axes.set(xlabel="proved steps", ylabel="objective, above its lowest value")
        axes.legend(title="kernel")
        curve.suptitle("The same method with each kernel")
        with replacing(path) as stream:
            figure.savefig(stream, format="png", dpi=110, metadata={"Software": MARK})
