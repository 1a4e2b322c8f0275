"""Scalar functions that printed expressions call."""

from typing import Any

import numpy as np
from numba.extending import register_jitable


@register_jitable
def xlogy(x: Any, y: Any) -> Any:
    """x log(y), and 0 where both are 0. For scalars and arrays, compiled or not."""
    return x * np.log(y + ((x == 0) & (y == 0)))


@register_jitable
def xlog1py(x: Any, y: Any) -> Any:
    """x log(1 + y), and 0 where x is 0 and y is -1."""
    return x * np.log1p(y + ((x == 0) & (y == -1)))
