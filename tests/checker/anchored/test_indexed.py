"""Index notation against NumPy: values, second derivatives and signs."""

import itertools
import math

import numpy as np
import pytest

from bregsym import Problem
from bregsym.checker.anchored.liftings import Liftings
from bregsym.language.numeric import evaluate

PROBLEM = Problem(
    smooth="norm(A - U @ Z)**2 + x @ (U.T @ (G @ b)) + norm(B - A)",
    variables={"U": "matrix", "Z": "matrix", "x": "vector"},
    data={"A": "incomplete matrix", "B": "matrix", "G": "symmetric matrix", "b": "vector"},
    domain=["x > 0"],
)
SIZES = dict(zip(PROBLEM.shapes["U"] + PROBLEM.shapes["Z"][1:], (2, 3, 2), strict=True))
SMOOTH = [
    "norm(A - U @ Z)**2",
    "mean((A * (U @ Z))**3) * nrows(U) / size(Z)",
    "trace(U.T @ G @ U @ (eye(U.T @ U) + outer(x, x)))",
    "sum(at(abs(B - U @ Z)) * ((U - at(U)) @ Z)**2)",
    "sum(rownorms(U - at(U))**4 * at(sqrt(2 * rowsums(A**2) + 1)))",
    "colsums(U**2) @ (x**1.5 + x * log(x) + 1 / x) + sum(exp(A.T * (U @ Z).T))",
    "log(sum(exp(-U @ x))) + sum(softplus(x)) + sqrt(x @ x)",
    "sum(observed(A).T @ U * at(max(Z.T, 0))) * sum(x) / at(opnorm(U))",
]


def value(forms, form, arrays, fixed=None):
    """By the definition of a form, with one loop for each summed index."""
    total = 0.0
    for monomial, coefficient in form.items():
        summed = sorted({i for (_, indices), _ in monomial for i in indices if i[1] < 0})
        for places in itertools.product(*(range(SIZES[i[0]]) for i in summed)):
            where = {**(fixed or {}), **dict(zip(summed, places, strict=True))}
            total += coefficient * math.prod(
                entry(forms, forms.heads[head], [where[i] for i in indices], arrays) ** float(power)
                for (head, indices), power in monomial
            )
    return total


def entry(forms, head, place, arrays):
    if head.kind in ("group", "function"):
        own = {(d, k): p for d in SIZES for k, p in enumerate(place)}
        args = [value(forms, dict(form), arrays, own) for form in head.forms]
        return args[0] if head.kind == "group" else getattr(np, head.label)(*args)
    if head.kind in ("size", "eye"):
        return SIZES[head.label] if head.kind == "size" else place[0] == place[1]
    if head.kind == "opaque":
        return evaluate(head.label, arrays["fixed"])
    if head.kind == "observed":
        return not np.isnan(arrays["fixed"][head.label][tuple(place)])
    return np.nan_to_num(arrays[head.kind][head.label][tuple(place)])


def draw(rng):
    values = {n: rng.normal(size=[SIZES[d] for d in shape]) for n, shape in PROBLEM.shapes.items()}
    values["A"][0, 1] = np.nan
    return values | {"x": abs(values["x"]) + 0.3, "G": values["G"] + values["G"].T}


@pytest.mark.parametrize("text", SMOOTH)
def test_values_and_second_derivatives(text):
    rng, tree = np.random.default_rng(0), PROBLEM.parse(text)
    arrays = {kind: draw(rng) for kind in ("fixed", "point", "direction")}
    forms = Liftings(PROBLEM, PROBLEM.variables, centred=False)

    def along(s):
        moved = {n: arrays["point"][n] + s * arrays["direction"][n] for n in PROBLEM.variables}
        return evaluate(tree, arrays["fixed"] | moved, anchor=arrays["fixed"])

    assert value(forms, forms.read(tree), arrays) == pytest.approx(along(0))
    second = (along(1e-4) - 2 * along(0) + along(-1e-4)) / 1e-8
    assert value(forms, forms.hessian(tree), arrays) == pytest.approx(second, rel=1e-4)


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("norm(U @ Z @ B.T)**2 + sum(x) * sum(U)**2", True),
        ("sum(rownorms(U)**2 * (U @ x)**2 * exp(b))", True),
        ("sum(A**2) + sum(observed(A) * (G @ B)**4)", True),
        ("trace(U @ Z @ B.T @ U @ Z @ B.T)", False),
        ("sum(b * (U @ x)**2)", False),
        ("sum(U)**3", False),
        ("sum(U) * sum(Z)", False),
        ("b @ G @ b", False),
        ("sum(sqrt(b) * (sqrt(b) + 2 * sqrt(b) * sum(x)))", False),
    ],
)
def test_only_sums_of_squares_are_nonnegative(text, shown):
    forms = Liftings(PROBLEM, PROBLEM.variables, centred=False)
    assert forms.is_nonnegative(forms.expanded(forms.read(PROBLEM.parse(text)))) == shown
