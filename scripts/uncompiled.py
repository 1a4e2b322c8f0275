"""Runs a generated module as plain Python, for checks of many formulas that cannot wait for Numba.

Only the search over a penalty's pieces is compiled, once. It calls the module's formulas back.
"""

import ctypes
from collections.abc import Callable
from functools import cache
from types import ModuleType
from typing import Any
from unittest import mock

import numpy as np
from numba import types

from bregsym.codegen.linker import standalone
from bregsym.runtime.steps import partition, piecewise

_COMPILED = {
    partition: ("fill_segments",),
    piecewise: (
        *("minimize_entries", "piecewise_total", "leave_jumps"),
        *("with_row", "piece_at", "piece_derivative"),
    ),
}
_callbacks = []  # An address is valid only while its callback lives.


def run_uncompiled(source: str) -> ModuleType:
    module = ModuleType("interpreted")
    with mock.patch("numba.njit", _uncompiled):
        exec(compile(standalone(source), "<generated>", "exec"), vars(module))
    for origin, names in _COMPILED.items():
        vars(module).update({name: getattr(origin, name) for name in names})
    vars(module)["address_of"] = _address_of
    return module


def _uncompiled(**options: Any) -> Callable[[Any], Any]:
    """Stands in for njit. Floats become NumPy's, which divide by 0 as compiled code does."""

    def decorate(function: Any) -> Any:
        return lambda *args: function(*(np.float64(a) if type(a) is float else a for a in args))

    return decorate


class _Weights:
    def __init__(self, pointer: Any) -> None:
        self.pointer = pointer

    def __getitem__(self, index: int) -> np.float64:
        return np.float64(self.pointer[index])


@cache
def _address_of(function: Any, *arguments: Any) -> int | None:
    @np.errstate(all="ignore")
    def call(*values: Any) -> float:
        return float(function(*values[:-1], _Weights(values[-1])))

    kinds = [ctypes.c_int64 if kind == types.int64 else ctypes.c_double for kind in arguments]
    signature = ctypes.CFUNCTYPE(ctypes.c_double, *kinds, ctypes.POINTER(ctypes.c_double))
    _callbacks.append(signature(call))
    return ctypes.cast(_callbacks[-1], ctypes.c_void_p).value
