"""The floating-point value of a tree, in plain NumPy. Sparse data stay sparse where they can."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from bregsym.language.operations import (
    BY_COLUMN,
    BY_ROW,
    ENTRYWISE,
    UnknownOperationError,
    operation,
)
from bregsym.language.tree import Mask, Node

Index = tuple[Any, ...]
"""Coordinates of entries: one array of positions for each axis."""

_CHUNK = 1 << 16
_ENTRYWISE: dict[str, Callable[..., Any]] = {
    **{name: operation(name).evaluate for name in ENTRYWISE},
    "*": lambda a, b: np.where(((a == 0) & np.isinf(b)) | (np.isinf(a) & (b == 0)), 0.0, a * b),
}


def dense(value: Any) -> Any:
    return value.toarray() if sparse.issparse(value) else value


def _opnorm(matrix: Any) -> float:
    return float(np.linalg.norm(dense(matrix), 2))


def evaluate(
    node: Node,
    values: Mapping[str, Any],
    opnorm: Callable[[Any], float] = _opnorm,
    anchor: Mapping[str, Any] | None = None,
) -> Any:
    """The value of `node`, with NaN or infinity where it is undefined, and `0 * log(0) = 0`.

    An incomplete matrix is a SciPy sparse array or has NaN where it is missing. An array that
    exists on a mask is returned with 0 elsewhere. Inside `at(...)`, the values in `anchor` replace
    those in `values`.
    """
    with np.errstate(all="ignore"):
        value = _Evaluator(values, opnorm, anchor).whole(node)
    return value if node.shape else float(value)


def entries(node: Node, values: Mapping[str, Any], index: Index) -> Any:
    """The entries of `node` at `index`. A product of factors is not formed whole."""
    with np.errstate(all="ignore"):
        return _Evaluator(values, _opnorm).at(node, index)


def holds(condition: Node, values: Mapping[str, Any], slack: float = 0) -> bool:
    """Whether a comparison holds at every entry, when its sides may be off by `slack`."""
    gap = Node("-", condition.args, shape=condition.shape, mask=condition.mask)
    with np.errstate(all="ignore"):
        gaps, zeros = _Evaluator(values, _opnorm).listed(gap)
    gaps = np.append(gaps, 0.0) if zeros else gaps
    compare = _ENTRYWISE[condition.op]
    if condition.op == "==":
        return bool(np.all(abs(gaps) <= slack))
    return bool(np.all(compare(gaps, {"<": slack, ">": -slack, "!": 0}[condition.op[0]])))


@dataclass
class _Evaluator:
    values: Mapping[str, Any]
    opnorm: Callable[[Any], float]
    anchor: Mapping[str, Any] | None = None

    def anchored(self) -> "_Evaluator":
        return _Evaluator({**self.values, **(self.anchor or {})}, self.opnorm)

    def whole(self, node: Node) -> Any:
        if node.rational is not None:
            return np.float64(_nearest(node.rational))
        if node.op == "name" and not node.mask:
            return self.given(node.name)
        if node.op == "at":
            return self.anchored().whole(node.args[0])
        if mask := node.args[0].mask if node.op == "observed" else node.mask:
            index, shape = self.observed(mask)
            found = self.at(node, index) if node.mask else np.ones(len(index[0]))
            stored = sparse.coo_array((found, index), shape=shape)
            return stored.tocsr() if len(shape) == 2 else stored.toarray()
        if node.op in ENTRYWISE:
            return _entrywise(_ENTRYWISE[node.op], [self.whole(arg) for arg in node.args])
        if node.op in ("sum", "mean", "nnz", "size", "min", "max"):
            return _reduce(node.op, *self.listed(node.args[0]))
        if node.op == "norm":
            return _norm(np.array([_norm(self.listed(arg)[0]) for arg in node.args]))
        return self.matrix_function(node.op, *(self.whole(arg) for arg in node.args))

    def given(self, name: str) -> Any:
        value = self.values[name]
        if sparse.issparse(value):
            return sparse.csr_array(value, dtype=float)
        return np.asarray(value, dtype=float)

    def observed(self, mask: Mask) -> tuple[Index, tuple[int, ...]]:
        value = self.given(mask.name)
        index = value.tocoo().coords if sparse.issparse(value) else np.nonzero(~np.isnan(value))
        return (index[::-1], value.shape[::-1]) if mask.transposed else (index, value.shape)

    def listed(self, node: Node) -> tuple[Any, int]:
        """The entries that exist, as a flat array and a count of further zeros."""
        if node.mask:
            return self.at(node, self.observed(node.mask)[0]), 0
        value = self.whole(node)
        if sparse.issparse(value):
            return value.data, value.shape[0] * value.shape[1] - value.nnz
        return np.ravel(value), 0

    def at(self, node: Node, index: Index) -> Any:
        if not node.shape:
            return self.whole(node)
        if not len(index[0]):
            return np.zeros(0)
        if node.op in ENTRYWISE:
            return _ENTRYWISE[node.op](*(self.at(arg, index) for arg in node.args))
        if node.op == "at":
            return self.anchored().at(node.args[0], index)
        if node.op == "T":
            return self.at(node.args[0], index[::-1])
        if node.op == "outer":
            return self.whole(node.args[0])[index[0]] * self.whole(node.args[1])[index[1]]
        if node.op == "@" and len(node.shape) == 2:
            return _product_at(*self.narrowest(node), index)
        return (self.given(node.name) if node.op == "name" else self.whole(node))[index]

    def narrowest(self, product: Node) -> tuple[Any, Any]:
        """A product of matrices as two factors, split at its narrowest inner dimension."""
        factors = [self.whole(factor) for factor in _factors(product)]
        cut = min(range(1, len(factors)), key=lambda k: factors[k].shape[0])
        left, right = factors[cut - 1], factors[cut]
        for factor in reversed(factors[: cut - 1]):
            left = factor @ left
        for factor in factors[cut + 1 :]:
            right = right @ factor
        return dense(left), dense(right)

    def matrix_function(self, op: str, *args: Any) -> Any:
        if op in (*BY_ROW, *BY_COLUMN):
            axis = int(op in BY_ROW)
            if op.endswith("norms"):
                return np.sqrt((args[0] * args[0]).sum(axis=axis))
            return (args[0] if op.endswith("sums") else args[0] != 0).sum(axis=axis).astype(float)
        functions: dict[str, Callable[..., Any]] = {
            "pi": lambda: np.float64(np.pi),
            "T": lambda m: m.T,
            "@": lambda a, b: a @ b,
            "outer": np.outer,
            "eye": lambda m: np.eye(m.shape[0]),
            "ones": lambda v: np.ones(v.shape),
            "trace": lambda m: m.trace(),
            "nrows": lambda m: float(m.shape[0]),
            "ncols": lambda m: float(m.shape[1]),
            "opnorm": self.opnorm,
            "svals": _singular_values,
            "rank": lambda m: float(np.count_nonzero(_singular_values(m))),
        }
        if op not in functions:
            raise UnknownOperationError(op)
        return functions[op](*args)


def _nearest(value: Any) -> float:
    try:
        return float(value)
    except OverflowError:
        return np.inf if value > 0 else -np.inf


def _norm(flat: Any) -> Any:
    """Scaled by a power of two, so that no square overflows and no digit is lost."""
    _, exponent = np.frexp(np.max(np.abs(flat), initial=0.0))
    return np.ldexp(np.linalg.norm(np.ldexp(flat, -exponent)), exponent)


def _singular_values(matrix: Any) -> Any:
    """Those at the level of rounding are 0, so that `rank` and `nnz(svals(M))` agree."""
    matrix = dense(matrix)
    if not np.isfinite(matrix).all():
        return np.full(min(matrix.shape), np.nan)
    values = np.linalg.svd(matrix, compute_uv=False)
    return np.where(values > 8 * max(matrix.shape) * np.finfo(float).eps * values[0], values, 0.0)


def _reduce(op: str, flat: Any, zeros: int) -> Any:
    if op in ("min", "max"):
        extreme = np.append(flat, 0.0) if zeros else flat
        return getattr(np, op)(extreme) if extreme.size else np.nan
    if op == "nnz":
        return np.float64(np.count_nonzero(flat))
    size = np.float64(flat.size + zeros)
    return size if op == "size" else flat.sum() / (size if op == "mean" else 1)


def _entrywise(function: Callable[..., Any], args: list[Any]) -> Any:
    arrays = [arg for arg in args if np.ndim(arg)]
    if arrays and all(map(sparse.issparse, arrays)):
        fill = function(*(np.float64(0) if np.ndim(arg) else arg for arg in args))
        pattern = sum(map(abs, arrays[1:]), abs(arrays[0])).tocoo()
        if fill == 0 and pattern.nnz:
            stored = (sparse.csr_array(a)[pattern.coords] if np.ndim(a) else a for a in args)
            return sparse.csr_array((function(*stored), pattern.coords), shape=pattern.shape)
    return function(*map(dense, args))


def _factors(node: Node) -> list[Node]:
    if node.op == "@" and all(len(arg.shape) == 2 for arg in node.args):
        return [factor for arg in node.args for factor in _factors(arg)]
    return [node]


def _product_at(left: Any, right: Any, index: Index) -> Any:
    rows, columns = index
    right = np.ascontiguousarray(right.T)
    parts = [slice(start, start + _CHUNK) for start in range(0, len(rows), _CHUNK)]
    return np.concatenate([np.vecdot(left[rows[part]], right[columns[part]]) for part in parts])
