import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, sparse, special
from sklearn.linear_model import Lasso, LinearRegression, Ridge
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

from bregsym.errors import InputError
from bregsym.estimators import NMF, DeepLinearRegressor, MatrixCompletion, MatrixFactorization, deep

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

RANDOM = np.random.default_rng(0)
X = RANDOM.random((60, 3)) @ RANDOM.random((3, 20)) + RANDOM.random((60, 20)) / 10
HOLES = np.where(RANDOM.random(X.shape) < 0.3, np.nan, X)


def rms(values):
    return np.sqrt(np.mean(np.square(values)))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "estimator", [MatrixFactorization(), NMF(), MatrixCompletion(), DeepLinearRegressor()]
)
def test_scikit_learns_checks(estimator):
    outcomes = check_estimator(estimator, on_fail=None)
    assert {o["check_name"]: o["exception"] for o in outcomes if o["status"] == "failed"} == {}


@pytest.mark.parametrize("form", [np.asarray, sparse.csc_matrix, pd.DataFrame])
def test_factorization_is_the_truncated_svd(form):
    left, values, right = np.linalg.svd(X, full_matrices=False)
    model = MatrixFactorization(3, tol=1e-9)
    fitted = model.inverse_transform(model.fit_transform(form(X)))
    np.testing.assert_allclose(fitted, left[:, :3] * values[:3] @ right[:3], atol=1e-5)


def test_new_rows_of_nmf_are_nonnegative_least_squares():
    model, new = NMF(3).fit(X), RANDOM.random((8, 20)) ** 4
    expected = [optimize.nnls(model.components_.T, row)[0] for row in new]
    np.testing.assert_allclose(model.transform(new), expected, atol=1e-7)


def test_new_rows_under_a_named_l1_are_the_lasso():
    model = MatrixFactorization(3, regularizer="l1", lam=0.2).fit(X[:50])
    lasso = Lasso(0.2 / 20, fit_intercept=False, tol=1e-12, max_iter=100_000)
    expected = lasso.fit(model.components_.T, X[50:].T).coef_
    np.testing.assert_allclose(model.transform(X[50:]), expected, atol=1e-6)


@pytest.mark.parametrize(("name", "beta"), [("kullback-leibler", 1), (0.5, 0.5)])
def test_nmf_under_a_beta_divergence(name, beta):
    def divergence(A, M):
        if beta == 1:
            return special.kl_div(A, M).sum()
        seen = A > 0
        ratios = np.sum(A[seen] * M[seen] ** (beta - 1))
        return (np.sum(A**beta + (beta - 1) * M**beta) - beta * ratios) / beta / (beta - 1)

    counts = np.floor(4 * X)
    model = NMF(2, beta_loss=name).fit(sparse.csr_array(counts[:50]))
    Z, new = model.components_, counts[50:53]
    assert model.objective_ == pytest.approx(divergence(counts[:50], model.embedding_ @ Z))
    for row, code in zip(new, model.transform(sparse.csr_array(new)), strict=True):
        best = optimize.minimize(
            lambda u, row=row: divergence(row, u @ Z), np.ones(2), bounds=[(1e-9, None)] * 2
        )
        assert divergence(row, code @ Z) <= best.fun + 1e-6
    lowest = divergence(new, model.transform(new) @ Z)
    assert 1 < model.score(new) ** 2 * new.size / 2 / lowest < 3


def test_what_nmf_cannot_take_is_named():
    for holes in (HOLES, np.ma.masked_greater(X, 1)):
        with pytest.raises(InputError, match="MatrixCompletion"):
            NMF().fit(holes)
    with pytest.raises(InputError, match="from 0 to 2"):
        NMF(beta_loss=3).fit(X)


def test_a_mistake_in_the_regularizer_is_named():
    with pytest.raises(InputError, match="'mu' is not declared"):
        NMF(regularizer="mu * sum(U)").fit(X)
    with pytest.raises(InputError, match="Did you mean 'nuclear'"):
        NMF(regularizer="nucular").fit(X)
    with pytest.raises(InputError, match="params: 'mu'"):
        NMF(params={"mu": 1}).fit(X)


@pytest.mark.parametrize(
    ("model", "data"),
    [(MatrixFactorization(), X), (MatrixCompletion(center=False, lam=0.01), HOLES)],
)
def test_the_score_finds_the_rank(model, data):
    search = GridSearchCV(model, {"n_components": [1, 3, 12]}, cv=2).fit(data)
    assert search.best_params_ == {"n_components": 3} and -0.1 < search.best_score_ < -0.02


def test_completion_fills_in_new_rows_in_a_pipeline():
    y = X @ RANDOM.normal(size=20)
    pipeline = make_pipeline(MatrixCompletion(4), Ridge(1e-3)).fit(HOLES[:45], y[:45])
    filled, missing = pipeline[0].transform(HOLES[45:]), np.isnan(HOLES[45:])
    assert rms((filled - X[45:])[missing]) < 0.08
    np.testing.assert_array_equal(filled[~missing], X[45:][~missing])
    assert pipeline.score(HOLES[45:], y[45:]) > 0.8


def test_completion_reads_every_form_alike():
    rows, columns = np.nonzero(~np.isnan(HOLES))
    values = HOLES[rows, columns]
    frame = pd.DataFrame(HOLES, [f"r{i}" for i in range(60)], [f"c{j}" for j in range(20)])
    listed = pd.DataFrame({"user": frame.index[rows], "item": columns, "rating": values})
    expected = MatrixCompletion(4, lam=0.5).fit(HOLES).predict_pairs([7, -1], [2, 2])
    for layout, data, ids in [
        ("table", sparse.coo_array((values, (rows, columns))), ([7, 60], [2, 2])),
        ("table", frame, (["r7", "new"], ["c2", "c2"])),
        ("triples", listed, (["r7", "new"], [2, 2])),
    ]:
        model = MatrixCompletion(4, lam=0.5, layout=layout).fit(data)
        np.testing.assert_allclose(model.predict_pairs(*ids), expected, atol=1e-3)
        assert model.unseen(*ids).tolist() == [False, True]
    assert expected[1] == pytest.approx(np.nanmean(HOLES[:, 2]), abs=0.06)
    with pytest.raises(InputError, match="training had"):
        model.predict_pairs(["r7", "r8"], ["2", "3"])


def test_imputation_does_not_depend_on_the_units_of_the_columns():
    units, levels = 10.0 ** (np.arange(20) % 7 - 3), 100.0 * np.arange(20)
    model = MatrixCompletion(4).fit(HOLES * units + levels)
    filled = (model.transform(HOLES * units + levels) - levels) / units
    assert rms((filled - X)[np.isnan(HOLES)]) < 0.06
    assert rms((model.predict_pairs([0] * 20, range(20)) - levels) / units - X[0]) < 0.06


def test_masks_and_labels_count():
    model = MatrixCompletion(3, lam=0.5)
    masked = np.ma.array(np.nan_to_num(HOLES, nan=99), mask=np.isnan(HOLES))
    np.testing.assert_array_equal(model.fit_transform(masked), model.fit_transform(HOLES))
    frame = pd.DataFrame(HOLES)
    with pytest.raises(InputError, match="order of training"):
        model.fit(frame).transform(frame.iloc[:, ::-1])


def test_the_columns_of_triples_go_by_name_and_keep_their_type():
    rows = [(2**60 + i, j, 2000 + j, X[i, j]) for i in range(9) for j in range(5)]
    frame = pd.DataFrame(rows, columns=["who", "what", "year", "rating"])
    model = MatrixCompletion(3, layout="triples", lam=0.01).fit(frame)
    assert len(model.row_ids_) == 9 and model.n_features_in_ == 4
    assert rms(model.predict(frame[["what", "who"]]) - frame["rating"]) < 0.05


def test_the_first_id_of_a_frame_names_the_rows():
    frame = pd.DataFrame([("x", "ann", 1), ("y", "ann", 2)], columns=["item", "user", "rating"])
    assert MatrixCompletion(1, layout="triples", lam=1).fit(frame).row_ids_ == ["x", "y"]


def test_triples_are_cross_validated_by_rating():
    pairs = np.argwhere(np.isfinite(X))
    folds = KFold(2, shuffle=True, random_state=0)
    search = GridSearchCV(MatrixCompletion(3, layout="triples"), {"lam": [0.05, 50]}, cv=folds)
    assert search.fit(pairs, X.ravel()).best_params_ == {"lam": 0.05}


def test_a_pair_given_twice_is_refused():
    with pytest.raises(InputError, match=r"pair \(0, 1\)"):
        MatrixCompletion().fit(sparse.coo_array(([1, 2, 3], ([0, 0, 1], [1, 1, 0]))))
    with pytest.raises(InputError, match=r"pair \('a', 'x'\)"):
        MatrixCompletion(layout="triples").fit([("a", "x"), ("a", "x")], [1, 2])


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_a_deep_network_with_little_weight_is_least_squares(form, monkeypatch):
    monkeypatch.setattr(deep, "_MOST_DENSE", 0)
    inputs = RANDOM.normal(1, 1, size=(40, 4))
    targets = inputs @ RANDOM.normal(size=(4, 2)) + 5 + RANDOM.normal(size=(40, 2))
    model = DeepLinearRegressor(lam=1e-6, tol=1e-8).fit(form(inputs), targets)
    expected = LinearRegression().fit(inputs, targets)
    np.testing.assert_allclose(model.coef_, expected.coef_, atol=1e-4)
    np.testing.assert_allclose(model.intercept_, expected.intercept_, atol=1e-4)


def test_a_pickle_works_in_another_process():
    model = NMF(3).fit(X)
    script = "import pickle, sys; model, X = pickle.load(sys.stdin.buffer); print(model.score(X))"
    sent = pickle.dumps((model, X))
    done = subprocess.run(
        [sys.executable, "-c", script], input=sent, capture_output=True, check=True
    )
    assert float(done.stdout) == pytest.approx(model.score(X))
