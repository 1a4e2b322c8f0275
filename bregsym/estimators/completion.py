"""Predicts the missing entries of a matrix: a baseline, and a low-rank fit to what it leaves."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags, check_consistent_length, column_or_1d
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, validate_data

from bregsym.data.baseline import Baseline, shrunk_means
from bregsym.data.options import ReadOptions
from bregsym.data.prediction import Predictor
from bregsym.data.table import Entries, Ids, positions, stored_entries
from bregsym.errors import InputError
from bregsym.estimators.base import Estimator
from bregsym.estimators.rows import cross_predict, encode
from bregsym.experiments.completion import centre, choose_weight
from bregsym.solvers.contract import Array
from bregsym.solvers.inputs import arrays
from bregsym.solvers.inputs.sizes import whole


def _takes_pairs(estimator: "MatrixCompletion") -> bool:
    return estimator.layout == "triples"


class MatrixCompletion(OneToOneFeatureMixin, TransformerMixin, Estimator):
    """Minimizes |X - baseline - U Z|^2 / 2 + regularizer over the observed entries of X.

    With `layout="table"`, X has NaN where it is missing, or is sparse with its observed entries
    stored. With `layout="triples"`, X has a row id and a column id in each row, and the values are
    y or X's third column. `lam="auto"` chooses the weight on a tenth of the entries.
    """

    def __init__(
        self,
        n_components: int = 10,
        *,
        layout: str = "table",
        center: bool = True,
        regularizer: str | None = "lam / 2 * norm(U, Z)**2",
        lam: float | str = "auto",
        params: Mapping[str, float] | None = None,
        constraints: Sequence[str] | None = None,
        method: str = "auto",
        max_iter: int = 2000,
        tol: float = 1e-5,
        random_state: Any = 0,
    ) -> None:
        self.n_components = n_components
        self.layout = layout
        self.center = center
        self.regularizer = regularizer
        self.lam = lam
        self.params = params
        self.constraints = constraints
        self.method = method
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def fit(self, X: Any, y: Any = None) -> "MatrixCompletion":
        matrix = self._read_training(X, y)
        problem = self._problem("completion")
        rank = whole("n_components", self.n_components, least=1)
        data = {"A": matrix, **self._scalars(problem)}
        self.validation_rmse_: dict[float, float] = {}
        if data.get("lam") == "auto":
            run: dict[str, Any] = {"rank": rank, "method": self.method}
            choice = choose_weight(
                problem, data, "lam", center=self.center, seed=self._seed(), **run
            )
            data["lam"], self.validation_rmse_ = choice.weight, choice.trials
        self.lam_, self.baseline_ = data.get("lam"), Baseline.flat(matrix, incomplete=True)
        if self.center:
            data, self.baseline_ = centre(problem, data)
        blocks = self._solve(problem, data, rank)
        self.embedding_, self.components_ = blocks["U"], blocks["Z"]
        return self

    def predict_pairs(self, rows: Any, columns: Any) -> Array:
        """The entries with these ids. One that training did not see gets the baseline.

        Ids are those of the triples, the labels of a DataFrame, or else positions.
        """
        index = self._locate(rows, columns)
        return Predictor(self.problem_, self.result_.x, baseline=self.baseline_).at(index)

    def unseen(self, rows: Any, columns: Any) -> Array:
        """Which of these pairs have an id that training did not see."""
        return np.minimum(*self._locate(rows, columns)) < 0

    @available_if(_takes_pairs)
    def predict(self, X: Any) -> Array:
        return self.predict_pairs(*_columns(X)[:2])

    def transform(self, X: Any) -> Array:
        """X with its missing entries filled in. Its rows may be new, and its columns are not."""
        check_is_fitted(self)
        if _takes_pairs(self):
            raise InputError('transform needs layout="table". For triples, use predict.')
        matrix = self._read_table(X)
        U, baseline = self._fold_in(matrix)
        filled = U @ self.components_
        if baseline.offsets:
            filled += baseline.mean + np.add.outer(*baseline.offsets)
        index, values = stored_entries(matrix)
        filled[index] = values
        return filled

    def score(self, X: Any, y: Any = None) -> float:
        """Minus the RMSE: on triples, or on each fifth of a table's columns given the rest."""
        check_is_fitted(self)
        if _takes_pairs(self):
            return -float(np.sqrt(np.mean((self.predict(X) - _values(_columns(X), y)) ** 2)))
        matrix = self._read_table(X)

        def fit(kept: Array) -> tuple[Array, Any]:
            shown = matrix.copy()
            shown.data[~kept[shown.indices]] = np.nan
            U, baseline = self._fold_in(arrays.without_nan(shown))
            return U, baseline.remove(matrix)

        return -cross_predict(matrix, self.components_, True, fit)

    def _fold_in(self, matrix: sparse.csr_array) -> tuple[Array, Baseline]:
        """U for new rows, and the baseline that it adds to."""
        baseline = Baseline()
        if self.baseline_.offsets:
            (rows, columns), values = stored_entries(matrix)
            by_column = self.baseline_.offsets[1]
            residual = values - self.baseline_.mean - by_column[columns]
            by_row = shrunk_means(rows, residual, matrix.shape[0])
            baseline = replace(self.baseline_, offsets=(by_row, by_column))
        U = encode(self.problem_, self._weights, baseline.remove(matrix), self.components_)
        return U, baseline

    def _locate(self, rows: Any, columns: Any) -> tuple[Array, Array]:
        check_is_fitted(self)
        check_consistent_length(rows, columns)
        if any(len(set(ids)) < len(ids) for ids in (self.row_ids_, self.column_ids_)):
            raise InputError("the training frame repeats a label, so ids do not name its entries.")
        index = positions(rows, self.row_ids_), positions(columns, self.column_ids_)
        if len(index[0]) > 1 and any((places < 0).all() for places in index):
            _refuse_other_type(rows, self.row_ids_)
            _refuse_other_type(columns, self.column_ids_)
        return index

    def _read_training(self, X: Any, y: Any) -> sparse.csr_array:
        if self.layout not in ("table", "triples"):
            raise InputError(f'layout must be "table" or "triples", not {self.layout!r:.80}.')
        if _takes_pairs(self):
            matrix, self.row_ids_, self.column_ids_ = _from_triples(_columns(X), y)
            return matrix
        matrix = self._read_table(X, reset=True)
        if not matrix.nnz:
            raise InputError("X has no observed entries.")
        axes = getattr(X, "axes", None) or map(range, matrix.shape)
        self.row_ids_, self.column_ids_ = map(list, axes)
        return matrix

    def _read_table(self, X: Any, reset: bool = False) -> sparse.csr_array:
        if sparse.issparse(X):
            X = arrays.stored("X", X, np.float64)  # Validation would add up repeated entries.
        checks: dict[str, Any] = {"dtype": np.float64, "ensure_all_finite": "allow-nan"}
        X = validate_data(self, X, accept_sparse="csr", reset=reset, **checks)
        return arrays.without_nan(X) if sparse.issparse(X) else arrays.observed(X)


def _columns(X: Any) -> list[Array]:
    """The columns of a table of pairs, each with the type of its own ids."""
    table = np.asarray(X, object)
    if table.ndim != 2 or table.shape[1] < 2 or not len(table):
        raise InputError("with triples, each row of X needs a row id and a column id.")
    return list(table.T)


def _values(columns: list[Array], y: Any) -> Array:
    if y is None and len(columns) < 3:
        raise InputError("with triples, give the values as y or as the third column of X.")
    values = column_or_1d(columns[2] if y is None else y, dtype=np.float64)
    check_consistent_length(columns[0], values)
    if not np.isfinite(values).all():
        raise InputError(f"the value in row {np.argmin(np.isfinite(values))} is not finite.")
    return values


def _from_triples(columns: list[Array], y: Any) -> tuple[sparse.csr_array, list[Any], list[Any]]:
    known = [list(dict.fromkeys(ids)) for ids in columns[:2]]
    if any(id_ is None or (id_ == id_) is not True for ids in known for id_ in map(_plain, ids)):
        raise InputError("an id in X is missing.")
    rows, others = (
        Ids(tuple(map(str, ids)), positions(column, ids))
        for column, ids in zip(columns, known, strict=False)
    )
    entries = Entries(rows, others, _values(columns, y))
    return entries.settled(ReadOptions(), "row {} of X".format).values, known[0], known[1]


def _plain(id_: Any) -> Any:
    return id_.item() if isinstance(id_, np.generic) else id_


def _refuse_other_type(ids: Any, known: list[Any]) -> None:
    """Text where training had numbers, or the reverse, would make every id unseen."""
    first = next(iter(ids))
    if not any(isinstance(id_, str) == isinstance(first, str) for id_ in known):
        raise InputError(f"the ids are like {first!r:.80}, and training had {known[0]!r:.80}.")
