"""What a sweep gives back."""

from os import PathLike
from pathlib import Path
from typing import Any

from bregsym.experiments.compare.outcomes import Outcomes
from bregsym.experiments.compare.plot import draw
from bregsym.experiments.compare.report import as_text, save_reports


class Comparison(Outcomes):
    """The runs of a sweep, which print as a table and can be plotted and saved."""

    def plot(self) -> list[Any]:
        """A Matplotlib figure for each group."""
        from matplotlib import pyplot

        return [draw(self, setting, pyplot.figure()) for setting in self.groups()]

    def save(self, folder: str | PathLike[str]) -> None:
        """Writes the CSV files and the plots, in the place of earlier ones."""
        save_reports(self, Path(folder))

    def __repr__(self) -> str:
        return as_text(self)
