import numpy as np
import pytest
from numba import njit

from bregsym.runtime import elementary

EDGES = [0.0, 1.0, -1.0, np.inf, -np.inf, np.nan, 5e-324, 1e-310, 1.7e308, 709.7, 709.8, -745.0]


@pytest.mark.parametrize("name", ["log", "log1p", "exp", "expm1"])
def test_a_vectorized_loop_agrees_with_numpy(name):
    function, rng = getattr(elementary, name), np.random.default_rng(0)

    @njit(fastmath={"reassoc", "contract"}, error_model="numpy")
    def apply(x, out):
        for i in range(len(x)):
            out[i] = function(x[i])

    sizes = 10.0 ** np.r_[rng.uniform(-300, 300, 5000), rng.uniform(-3, 3, 20000)]
    x = np.r_[EDGES, sizes, -sizes, 1 + sizes, 1 - sizes]
    found = np.empty_like(x)
    apply(x, found)
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(found, getattr(np, name)(x), rtol=5e-16, atol=1e-323)
    assert "x double>" in apply.inspect_llvm(apply.signatures[0])
