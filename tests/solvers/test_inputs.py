import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from bregsym import InputError, Problem, generate, solve
from bregsym.solvers.inputs.checks import read_data
from tests.solvers.cases import CASES, COMPLETION, LASSO, MF

A = np.array([[1.0, 0, 3], [4, 5, 0]])
GAPS = np.array([[1.0, 0, np.nan], [np.nan, 5, 0]])
ROWS, COLUMNS = np.nonzero(~np.isnan(GAPS))
STORED = sparse.coo_array((GAPS[ROWS, COLUMNS], (ROWS, COLUMNS)), GAPS.shape)


def read(kind, value, dtype=np.float64):
    problem = Problem(variables={"x": "scalar"}, data={"A": kind})
    return read_data(problem, {"A": value}, ["A"], dtype)["A"]


def frozen(array):
    array = array.copy()
    array.flags.writeable = False
    return array


@pytest.mark.parametrize(
    "form",
    [
        A.astype(np.float32),
        A.astype(np.uint8),
        A.astype(">f8"),
        np.asfortranarray(A),
        frozen(A),
        A.tolist(),
        pd.DataFrame(A).convert_dtypes(),
        np.ma.masked_array(A),
    ],
)
def test_every_form_of_a_matrix_gives_the_same_run(form):
    expected = solve(MF, {"A": A}, rank=1, max_iter=3)
    np.testing.assert_equal(solve(MF, {"A": form}, rank=1, max_iter=3).x, expected.x)
    np.testing.assert_array_equal(np.asarray(form, float), A)


@pytest.mark.parametrize(
    "form",
    [
        GAPS,
        np.ma.masked_array(np.nan_to_num(GAPS).astype(int), np.isnan(GAPS)),
        [[1, 0, None], [None, 5, 0]],
        pd.DataFrame(GAPS).convert_dtypes(),
        STORED,
        STORED.tocsc(),
        sparse.csr_matrix(STORED.astype(int)),
        sparse.csr_array(([0.0, 1, np.nan, 0, 5], [1, 0, 2, 2, 1], [0, 3, 5]), (2, 3)),
    ],
)
def test_observed_zeros_stay_observed(form):
    matrix = read("incomplete matrix", form)
    np.testing.assert_equal(matrix.tocoo().coords, (ROWS, COLUMNS))
    np.testing.assert_array_equal(matrix.data, [1, 0, 5, 0])


def test_large_inputs_are_not_copied_and_unsorted_ones_are_not_changed():
    rows = STORED.tocsr()
    assert np.shares_memory(read("incomplete matrix", rows).data, rows.data)
    assert np.shares_memory(read("matrix", A), A)
    unsorted = sparse.csr_array(([1.0, 2], [1, 0], [0, 2]), (1, 2))
    assert read("matrix", unsorted).data.tolist() == [2, 1]
    assert unsorted.data.tolist() == [1, 2]


def test_a_sparse_matrix_is_zero_where_nothing_is_stored():
    runs = [solve(MF, {"A": form}, rank=1, max_iter=5) for form in (A, sparse.csr_array(A))]
    np.testing.assert_allclose(*(run.history["objective"] for run in runs), rtol=1e-6)


def test_rounding_does_not_spoil_symmetry():
    nearly = np.array([[2, 1 + 1e-15], [1, 2]])
    for form in (nearly, sparse.csr_array(nearly)):
        matrix = read("psd matrix", form)
        assert matrix[0, 1] == matrix[1, 0]


@pytest.mark.parametrize(
    ("kind", "value", "message"),
    [
        ("matrix", GAPS, r"A\[0, 2\] is nan.*incomplete matrix"),
        ("matrix", np.ma.masked_equal(A, 5), "incomplete matrix"),
        ("incomplete matrix", [[1, np.inf]], r"A\[0, 1\] is inf"),
        ("incomplete matrix", [[np.nan]], "no observed entries"),
        ("incomplete matrix", sparse.coo_array(([1, 2, 3], ([1, 0, 1], [2, 0, 2]))), r"\(1, 2\)"),
        ("matrix", sparse.csr_array(([1, 2], [1, 1], [0, 2]), (1, 2)), r"pair \(0, 1\)"),
        ("matrix", sparse.csr_array(([1.0], [7], [0, 1]), (1, 2)), "damaged"),
        ("matrix", A * 1j, "complex"),
        ("matrix", [["1", "2"]], "text"),
        ("matrix", [[1, 2], [3]], "not a matrix"),
        ("matrix", [1, 2], r"shape \(2,\)"),
        ("matrix", np.ones((0, 3)), "empty"),
        ("vector", A, r"shape \(2, 3\)"),
        ("positive", 0, "declared positive"),
        ("positive", None, "Give a number"),
        ("count", 2.5, "whole number"),
        ("count", -1, "whole number"),
        ("nonnegative matrix", sparse.csr_array(-A), r"A\[0, 0\] is -1"),
        ("positive matrix", sparse.csr_array(A), "nothing is stored"),
        ("symmetric matrix", A, r"shape is \(2, 3\)"),
        ("symmetric matrix", [[1, 2], [3, 4]], "transpose"),
        ("symmetric incomplete matrix", [[1, 0], [np.nan, 4]], "both sides"),
        ("psd matrix", [[1, 2], [2, 1]], "negative eigenvalue"),
    ],
)
def test_bad_data_are_refused_with_the_cause(kind, value, message):
    with pytest.raises(InputError, match=message):
        read(kind, value)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"data": {"A": A}}, r"give a value for lam \(positive\)"),
        ({"data": {"A": A, "lamb": 1}}, "Did you mean 'lam'"),
        ({"data": A}, "expected a dict"),
        ({"rank": None}, "leave a size of U, Z open"),
        ({"rank": 0}, "rank must be a whole number"),
        ({"rank": 10**12}, "needs about"),
        ({"shapes": {"U": (5, 2)}}, r"A has 2 rows \(in data\) and U has 5 rows \(in shapes\)"),
        ({"shapes": {"U": 4}}, "U is a matrix"),
        ({"start": {"U": np.ones((2, 3))}}, "rank is 2, but"),
        ({"start": {"U": [[1, np.nan], [1, 1]]}}, r"U\[0, 1\] is nan"),
        ({"start": {"W": 1}}, "'W' is not known"),
        ({"method": "bpg-lbfg"}, "Did you mean 'bpg-lbfgs'"),
        ({"method": "cocain", "options": {"delta": 1}}, "delta must lie between"),
        ({"method": "bpg", "options": {"delta": 1}}, "options of bpg"),
        ({"max_iter": -1}, "max_iter"),
        ({"tol": np.nan}, "tol"),
        ({"seed": None}, "seed"),
        ({"threads": 0}, "threads"),
        ({"dtype": int}, "dtype"),
        ({"problem": LASSO, "data": CASES["lasso"].data}, "rank has no use"),
        ({"problem": LASSO, "data": {**CASES["lasso"].data, "lam": 1e3}, "rank": None}, "assumes"),
        ({"problem": LASSO.replace(smooth=None)}, "no `smooth`"),
    ],
)
def test_bad_arguments_are_refused_with_the_cause(settings, message):
    with pytest.raises(InputError, match=message):
        solve(**{"problem": COMPLETION, "data": {"A": A, "lam": 1}, "rank": 2, **settings})


def test_float32_is_an_option():
    case = CASES["truncated"]
    result = case.solve(dtype="float32")
    assert (result.status, result.x["U"].dtype) == ("converged", np.float32)
    assert result.objective == pytest.approx(case.optimum, rel=1e-4)
    with pytest.raises(InputError, match="finite in float32"):
        read("matrix", [[1e300]], np.float32)


def test_a_solver_steps_with_its_own_data_only_and_solves():
    solver = generate(LASSO)
    np.testing.assert_allclose(solver.step({"x": [-3, 0.5]}, 2, {"lam": 1})["x"], [4, 0])
    for C, tau, message in [({}, 1, "give a value for x"), ({"x": [1]}, 0, "tau must be")]:
        with pytest.raises(InputError, match=message):
            solver.step(C, tau, {"lam": 1})
    case = CASES["lasso"]
    assert solve(solver, case.data, method="bpg").objective == pytest.approx(case.optimum)
    edited = type(solver)(solver.module, solver.path, pristine=False)
    assert not solve(edited, case.data).proved
    with pytest.raises(InputError, match="was edited"):
        solve(edited, case.data, method="bpg")


def test_a_step_that_does_not_exist_is_refused():
    case = CASES["poisson"]
    with pytest.raises(InputError, match="no solution"):
        generate(case.problem).step({"x": [1, -1, 1]}, 1, case.data)
