import numpy as np
import pytest
import sympy
from numba import njit

from bregsym.codegen.printer import python
from bregsym.runtime.scalars import xlogy

x = sympy.Symbol("x", real=True)
CASES = [
    (2**70 * x, 1.0, 2.0**70),
    (sympy.Rational(10**30 + 1, 10**30) * x, 3.0, 3.0),
    (x + 2**70, 0.0, 2.0**70),
    (x * sympy.log(x), 0.0, 0.0),
    (1 / x**2, 0.0, np.inf),
    (2 ** (-x), 2.0, 0.25),
    (sympy.Piecewise((sympy.Max(x, 2), (x > 0) & (x < 5)), (-x, True)), 1.0, 2.0),
]


@pytest.mark.parametrize(("expression", "at", "expected"), CASES, ids=str)
def test_printed_code_gives_the_nearest_double(expression, at, expected):
    def function(arrays):
        return eval(f"lambda x: {python(expression, {x: 'x'}, arrays)}", {"np": np, "xlogy": xlogy})

    assert njit(error_model="numpy")(function(False))(at) == expected
    with np.errstate(divide="ignore"):
        assert function(True)(np.array([at])) == expected
