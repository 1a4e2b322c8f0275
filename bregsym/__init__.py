"""Bregman proximal gradient methods, from formulas to proofs and compiled solvers."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from bregsym.garbage import collection_paused

if TYPE_CHECKING:
    from bregsym.errors import InputError, RunError
    from bregsym.experiments.compare.sweep import compare
    from bregsym.language.problem import Problem
    from bregsym.pipeline.generate import derive, generate, load_solver
    from bregsym.pipeline.solve import solve
    from bregsym.pipeline.verify import check, verify

__all__ = [
    "InputError",
    "Problem",
    "RunError",
    "check",
    "compare",
    "derive",
    "generate",
    "load_solver",
    "solve",
    "verify",
]

# Each name is imported at first use: SymPy and Numba take a second to load.
_HOMES = {
    "InputError": "errors",
    "RunError": "errors",
    "Problem": "language.problem",
    "verify": "pipeline.verify",
    "check": "pipeline.verify",
    "derive": "pipeline.generate",
    "generate": "pipeline.generate",
    "load_solver": "pipeline.generate",
    "solve": "pipeline.solve",
    "compare": "experiments.compare.sweep",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'bregsym' has no attribute {name!r}")
    with collection_paused():
        return getattr(import_module(f"bregsym.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
