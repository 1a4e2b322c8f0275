"""What a run gives back."""

from dataclasses import dataclass, field
from html import escape
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from bregsym.errors import InputError
from bregsym.solvers.plot import plot_history

if TYPE_CHECKING:
    from bregsym.solvers.inputs.sizes import Layout

ADVICE = {
    "converged": "The stationarity residual is below the tolerance.",
    "max_iter": "The iteration limit was reached. Raise max_iter, or start again from this point.",
    "stopped": "A callback stopped the run.",
    "interrupted": "The run was interrupted. This is its last iterate.",
    "failed": "The run could not go on. This is its last finite iterate.",
}


@dataclass
class Result:
    """The last iterate of a run, and how it got there.

    `history` has "objective", "stationarity" and "seconds", each with the start at index 0.
    `problem` holds the keys of the problem file, with the kernel written out. `proved` tells
    whether a checked certificate stands behind the run, and `L` is its constant on these data.
    """

    x: dict[str, NDArray[Any]]
    objective: float
    status: str
    method: str
    iterations: int
    stationarity: float
    seconds: float
    history: dict[str, NDArray[np.float64]]
    problem: dict[str, Any]
    proved: bool
    L: float | None = None
    notes: list[str] = field(default_factory=list)

    @property
    def kernel(self) -> str:
        return str(self.problem["kernel"])

    @property
    def update(self) -> str:
        """What moved in one step: "joint", "blocks" or "entries"."""
        return str(self.problem.get("update", "joint"))

    @property
    def advice(self) -> str:
        return " ".join([ADVICE[self.status], *self.notes])

    def to_dict(self) -> dict[str, Any]:
        """The summary that `solve --json` prints. A number that is not finite becomes None."""
        names = ("status", "method", "kernel", "update", "iterations", "objective", "stationarity")
        summary = {name: getattr(self, name) for name in (*names, "proved", "L", "seconds")}
        return {
            name: None if isinstance(value, float) and not np.isfinite(value) else value
            for name, value in {**summary, "advice": self.advice}.items()
        }

    def summary(self) -> dict[str, str]:
        """The facts of a run, in words."""
        constant = "" if self.L is None else f", L = {self.L:.6g}"
        return {
            "status": f"{self.status}. {self.advice}",
            "method": self.method,
            "kernel": self.kernel,
            "update": self.update,
            "proved": f"yes{constant}"
            if self.proved
            else "no: no certificate stands behind this run",
            "iterations": f"{self.iterations} in {self.seconds:.3g} s",
            "objective": f"{self.objective:.10g}",
            "stationarity": f"{self.stationarity:.2e}",
        }

    def plot(self, ax: Any = None) -> Any:
        """Draws the history with Matplotlib, on `ax` if it is given."""
        title = " ".join(str(self.problem.get("title", "")).split())[:70]
        outcome = f"{self.method}: {self.status} after {self.iterations} iterations"
        return plot_history(self.history, f"{title}\n{outcome}".strip(), ax)

    def __repr__(self) -> str:
        names = ("status", "method", "iterations", "objective", "stationarity", "proved")
        return f"Result({', '.join(f'{name}={getattr(self, name)!r}' for name in names)})"

    def _repr_html_(self) -> str:
        shapes = (
            f"{name} ({' x '.join(map(str, x.shape)) or 'scalar'})" for name, x in self.x.items()
        )
        cell = ' style="text-align: left"'
        rows = (
            f"<tr><th{cell}>{escape(label)}</th><td{cell}>{escape(text)}</td></tr>"
            for label, text in {**self.summary(), "blocks": ", ".join(shapes)}.items()
        )
        return f'<table class="tex2jax_ignore mathjax_ignore">{"".join(rows)}</table>'


@dataclass(slots=True)
class Snapshot:
    """What a callback sees, at the start and after each iteration."""

    iteration: int
    objective: float
    stationarity: float
    seconds: float
    point: NDArray[Any] | None = field(repr=False)
    layout: "Layout" = field(repr=False)

    @property
    def x(self) -> dict[str, NDArray[Any]]:
        """A copy of the blocks. Read it during the callback: the run reuses their memory."""
        if self.point is None:
            raise InputError("this iterate is gone. Keep `x` itself, during the callback.")
        return self.layout.blocks(self.point.copy())
