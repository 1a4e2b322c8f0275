"""X is approximated by U @ Z, with a row of U for each sample and Z in `components_`."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags, check_array
from sklearn.utils.validation import check_is_fitted, check_non_negative, validate_data

from bregsym.estimators.base import Estimator
from bregsym.estimators.rows import cross_predict, encode
from bregsym.solvers.contract import Array
from bregsym.solvers.inputs.sizes import whole


class MatrixFactorization(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Estimator):
    """Minimizes |X - U Z|^2 / 2 + regularizer, subject to `constraints`.

    `regularizer` is a name from `bregsym list`, or a formula in U, Z, the weight `lam` and the
    names in `params`. A sparse X is 0 where nothing is stored, and is never made dense.
    """

    _built_in = "mf"

    def __init__(
        self,
        n_components: int = 2,
        *,
        regularizer: str | None = None,
        lam: float = 0.1,
        params: Mapping[str, float] | None = None,
        constraints: Sequence[str] | None = None,
        method: str = "auto",
        max_iter: int = 2000,
        tol: float = 1e-6,
        random_state: Any = 0,
    ) -> None:
        self.n_components = n_components
        self.regularizer = regularizer
        self.lam = lam
        self.params = params
        self.constraints = constraints
        self.method = method
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> "MatrixFactorization":
        X = self._read(X, reset=True)
        problem = self._problem(self._built_in)
        rank = whole("n_components", self.n_components, least=1)
        blocks = self._solve(problem, {"A": X, **self._scalars(problem)}, rank)
        self.embedding_, self.components_ = blocks["U"], blocks["Z"]
        self._n_features_out = len(self.components_)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Array:
        """The U that was fitted along with the components."""
        return self.fit(X).embedding_.copy()

    def transform(self, X: Any) -> Array:
        """The best U for these rows, under the same regularizer, with the components fixed."""
        check_is_fitted(self)
        return encode(self.problem_, self._weights, self._read(X), self.components_)

    def inverse_transform(self, X: Any) -> Array:
        check_is_fitted(self)
        return check_array(X, accept_sparse=True) @ self.components_

    def score(self, X: Any, y: Any = None) -> float:
        """Minus the RMSE of predicting each fifth of X's columns from the others.

        Unlike the error of reconstruction, it falls again when there are too many components.
        """
        check_is_fitted(self)
        X, Z = self._read(X), self.components_

        def fit(kept: Array) -> tuple[Array, Any]:
            return encode(self.problem_, self._weights, X, Z * kept), X

        return -cross_predict(X, Z, False, fit)

    def _read(self, X: Any, reset: bool = False) -> Any:
        return validate_data(self, X, accept_sparse="csr", dtype=np.float64, reset=reset)


class NMF(MatrixFactorization):
    """MatrixFactorization of a nonnegative X, with U >= 0 and Z >= 0."""

    _built_in = "nmf"

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = True
        return tags

    def _read(self, X: Any, reset: bool = False) -> Any:
        X = super()._read(X, reset)
        check_non_negative(X, "NMF (input X)")
        return X
