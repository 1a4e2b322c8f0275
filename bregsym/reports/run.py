"""A run in the terminal, and as a picture."""

from collections.abc import Mapping
from io import BytesIO
from typing import Any

from bregsym.solvers.result import Result


def print_summary(
    result: Result,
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
    rows |= result.summary()
    if details.get("test_rmse") is not None:
        rows["test RMSE"] = f"{details['test_rmse']:.5g} on {details['test_entries']} entries"
    if count := details.get("test_unseen"):
        rows["unseen"] = (
            f"{count} test entries have an id that training lacks, and get the baseline"
        )
    fields({**rows, "saved in": details.get("out")})


def history_png(result: Result) -> bytes:
    """The plot of the history, drawn with no window and no global state."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7, 4.2), layout="constrained")
    result.plot(figure.subplots())
    figure.savefig(stream := BytesIO(), format="png", dpi=130)
    return stream.getvalue()
