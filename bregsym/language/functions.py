"""The functions of the language, and what other systems call them."""

from bregsym.language.tree import UNARY

TO_SCALAR = ("sum", "mean", "nnz", "size", "min", "max")
MATRIX_TO_SCALAR = ("trace", "rank", "opnorm", "ncols")
BY_ROW = ("rownorms", "rowsums", "rownnz")
BY_COLUMN = ("colnorms", "colsums", "colnnz")

ARITY = {
    **dict.fromkeys((*UNARY, *TO_SCALAR, *MATRIX_TO_SCALAR, *BY_ROW, *BY_COLUMN), range(1, 2)),
    **dict.fromkeys(("nrows", "svals", "eye", "ones", "at", "observed"), range(1, 2)),
    "min": range(1, 3),
    "max": range(1, 3),
    "outer": range(2, 3),
    "where": range(3, 4),
    "norm": range(1, 1000),
}

ELSEWHERE = {
    "ln": "log(x)",
    "log1p": "log(1 + x)",
    "arctan": "atan(x)",
    "tan": "sin(x) / cos(x)",
    "sinh": "(exp(x) - exp(-x)) / 2",
    "cosh": "(exp(x) + exp(-x)) / 2",
    "sign": "where(x > 0, 1, where(x < 0, -1, 0))",
    "pow": "x**p",
    "tr": "trace(M)",
    "dot": "u @ v",
    "transpose": "M.T",
    "minimum": "min(a, b)",
    "maximum": "max(a, b)",
    "norm1": "sum(abs(x))",
    "nuclear": "sum(svals(M))",
}
