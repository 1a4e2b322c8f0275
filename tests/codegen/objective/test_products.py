import numpy as np
import pytest
from scipy import sparse

from bregsym.runtime.objective.products import times_factor


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array, sparse.csc_array])
def test_a_large_matrix_times_a_thin_one(store):
    random = np.random.default_rng(0)
    matrix = random.normal(size=(400, 300)).clip(0)
    matrix[7], matrix[:, -1] = 0, 0
    thin = random.normal(size=(11, 300)).T
    expected = np.einsum("ij,jk", matrix, thin)
    np.testing.assert_allclose(times_factor(store(matrix), thin), expected, atol=1e-11)


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("shape", [(3, 2), (301, 700), (6000, 34), (5, 40_000), (1500, 1500)])
def test_a_dense_product_is_the_same_in_every_layout(shape, order):
    random = np.random.default_rng(0)
    matrix = np.asarray(random.normal(size=shape), order=order)
    thin = random.normal(size=(shape[1], 7))
    expected = np.einsum("ij,jk", matrix, thin)
    np.testing.assert_allclose(times_factor(matrix, thin), expected, atol=1e-10)
