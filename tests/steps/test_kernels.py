"""Kernels: values, gradients and distances against high precision, and steps against gradients."""

import mpmath
import numpy as np
import pytest

from bregsym.language.numeric import evaluate
from tests.steps.harness import Case, problem_of

POSITIVE, UNIT = ["x > 0"], ["x > 0", "x < 1"]
DATA = {"lam": 0.7, "w": np.array([0.5, 2.0])}
log, sqrt, exp = mpmath.log, mpmath.sqrt, mpmath.exp


def radial(phi):
    return lambda a, b: phi(a * a + b * b)


def entrywise(k):
    return lambda a, b: k(a) + k(b)


KERNELS = [
    ("norm(x)**2 / 2 + 3", [], radial(lambda s: s / 2 + 3)),
    ("norm(x)**6 / 3 + (norm(x)**2 + 1)**2 / 2", [], radial(lambda s: s**3 / 3 + (s + 1) ** 2 / 2)),
    ("norm(x)**6 + lam * norm(x)**3", [], radial(lambda s: s**3 + 0.7 * s**1.5)),
    ("norm(x)**1.5", [], radial(lambda s: s**0.75)),
    ("norm(x)**(2 + lam)", [], radial(lambda s: s ** (1 + mpmath.mpf(0.7) / 2))),
    ("exp(x @ x)", [], radial(exp)),
    ("exp(norm(x)) + exp(-norm(x))", [], radial(lambda s: 2 * mpmath.cosh(sqrt(s)))),
    ("sqrt(1 + norm(x)**2)", [], radial(lambda s: sqrt(1 + s))),
    ("-log(4 - norm(x)**2)", ["norm(x) < 2"], radial(lambda s: -log(4 - s))),
    ("(a**2 + b**2)**2 / 4", [], radial(lambda s: s**2 / 4)),
    ("a**4 + 2 * a**2 * b**2 + b**4", [], radial(lambda s: s**2)),
    ("(a**2 + 3 * b**2)**2 + a**2", [], lambda a, b: (a * a + 3 * b * b) ** 2 + a * a),
    ("(a**4 + b**4) / 4 + a**2", [], lambda a, b: (a**4 + b**4) / 4 + a * a),
    ("exp(a) + a**2 - log(b)", ["b > 0"], lambda a, b: exp(a) + a * a - log(b)),
    ("-sum(log(x))", POSITIVE, entrywise(lambda x: -log(x))),
    ("sum(x * log(x) - x)", POSITIVE, entrywise(lambda x: x * log(x) - x)),
    ("sum(1 / x)", POSITIVE, entrywise(lambda x: 1 / x)),
    (
        "sum(x * log(x) + (1 - x) * log(1 - x))",
        UNIT,
        entrywise(lambda x: x * log(x) + (1 - x) * log(1 - x)),
    ),
    ("-sum(sqrt(1 - x**2))", ["abs(x) < 1"], entrywise(lambda x: -sqrt(1 - x * x))),
    ("sum(abs(x)**3 + x**2)", [], entrywise(lambda x: abs(x) ** 3 + x * x)),
    ("sum(x**2 + cos(x))", [], entrywise(lambda x: x * x + mpmath.cos(x))),
    ("sum(w * x**4)", [], lambda a, b: a**4 / 2 + 2 * b**4),
    ("norm(x)**4 - sum(log(x))", POSITIVE, lambda a, b: (a * a + b * b) ** 2 - log(a * b)),
]


def case_of(kernel, domain, regularizer=None):
    problem = problem_of(kernel, regularizer, domain=domain)
    shapes = {name: (2,) * kind.ndim for name, kind in problem.variables.items()}
    return Case(problem, shapes, DATA)


def gradient_of(h, point):
    return [mpmath.diff(h, point, order) for order in ((1, 0), (0, 1))]


def exact_distance(h, x, y):
    with mpmath.workdps(90):
        x, y = ([mpmath.mpf(float(z)) for z in point] for point in (x, y))
        slopes = gradient_of(h, y)
        return float(h(*x) - h(*y) - sum(g * (a - b) for g, a, b in zip(slopes, x, y, strict=True)))


@pytest.mark.parametrize(("kernel", "domain", "h"), KERNELS, ids=[row[0] for row in KERNELS])
def test_kernel(kernel, domain, h):
    case, y, out = case_of(kernel, domain), np.array([0.6, 0.2]), np.empty(2)
    geometry, slopes = case.geometry, np.array(gradient_of(h, y), float)
    geometry.kernel_gradient(y, out)
    assert geometry.kernel(y) == pytest.approx(float(h(*y)), rel=1e-13)
    assert out == pytest.approx(slopes, rel=1e-12)
    assert case.step(-slopes / 3, 3.0) == pytest.approx(y, rel=1e-12)
    pairs = [(y + 10.0**k * np.array([1, -0.3]), y) for k in (-1, -3, -7, -12)]
    pairs += [(y * 1e-9, y), (y, y * 1e-9), (y * 1.1e-4, y * 1e-4)]
    for x, anchor in pairs:
        expected = exact_distance(h, x, anchor)
        assert geometry.distance(x, anchor) == pytest.approx(expected, rel=1e-8, abs=0)
    gradient = np.array([1e-7, -2e-7])
    _, distance = geometry.descend(y, gradient, 0.5, out)
    assert out - y == pytest.approx(case.step(gradient - slopes / 0.5, 0.5) - y, rel=1e-5)
    assert distance == pytest.approx(exact_distance(h, out, y), rel=1e-8, abs=0)
    if domain:
        assert geometry.distance(np.array([-3.0, -3.0]), y) == np.inf
    else:
        assert geometry.distance(y, 0 * y) == pytest.approx(exact_distance(h, y, 1e-30 * y))


@pytest.mark.parametrize("shape", [(4, 2), (2, 3)])
@pytest.mark.parametrize("regularizer", [None, "lam / 2 * norm(U)**2"])
def test_gram_kernel(shape, regularizer):
    kernel = "norm(U)**4 / 4 + norm(U.T @ U)**2 / 4 + norm(U)**2 / 2"
    case = Case(problem_of(kernel, regularizer), {"U": shape}, DATA)
    x, y = np.random.default_rng(0).standard_normal((2, *shape))
    slopes = (np.sum(y * y) + 1) * y + y @ y.T @ y
    assert case.step(-slopes - 0.7 * y * bool(regularizer)) == pytest.approx(y.ravel(), rel=1e-12)
    values = [case.value(case.problem.kernel, z.ravel()) for z in (x, y)]
    expected = values[0] - values[1] - np.vdot(slopes, x - y)
    assert case.geometry.distance(x.ravel(), y.ravel()) == pytest.approx(expected, rel=1e-12)
    assert case.geometry.quadratic_weights() == (0.7 * bool(regularizer),)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_steps_stay_strictly_inside_the_domain(dtype):
    problem = problem_of("sum(x * log(x) + (1 - x) * log(1 - x))", domain=UNIT)
    case = Case(problem, {"x": (4,)}, dtype=dtype)
    x = case.step([1e8, -1e8, 50, -50])
    assert np.all((x > 0) & (x < 1))
    assert x[2] == pytest.approx(np.exp(-50), rel=1e-6, abs=0)


@pytest.mark.parametrize("size", [1e-8, 1, 30, 1e8])
def test_shannon_on_a_simplex_is_a_softmax(size):
    problem = problem_of("sum(x * log(x))", None, ["sum(x) == 1"], POSITIVE)
    v = size * np.array([1.0, 0.9, -2.0])
    expected = np.exp(v - v.max()) / np.exp(v - v.max()).sum()
    assert Case(problem, {"x": (3,)}).step(-v) == pytest.approx(expected, rel=1e-10, abs=1e-100)


@pytest.mark.parametrize("penalty", ["log(1 + 10 * x)", "min(4 * x, 1)", "sqrt(x)"])
def test_nonconvex_penalties_beside_an_entrywise_kernel(penalty):
    case = case_of("sum(x * log(x))", POSITIVE, f"sum({penalty})")
    grid = np.geomspace(1e-9, 1e4, 4000)
    values = evaluate(case.problem.regularizer.args[0], {"x": grid})
    for c in np.linspace(-3, 1, 9):
        x = case.step([c, c], 2.0)
        lowest = 2 * np.min(values + c * grid + grid * np.log(grid) / 2)
        assert case.objective(x, [c, c], 2.0) <= lowest + 1e-12


def test_convexity_that_depends_on_a_weight_is_checked_with_the_weight():
    problem = problem_of("norm(x)**4 - lam * norm(x)**3 + norm(x)**2")
    assert Case(problem, {"x": (1,)}, {"lam": 1.0}).step([-3.0]) == pytest.approx([1])
    with pytest.raises(ArithmeticError, match="not convex"):
        Case(problem, {"x": (1,)}, {"lam": 1.64})


def test_a_bounded_gradient_leaves_no_step():
    with pytest.raises(ArithmeticError, match="no minimizer"):
        case_of("sqrt(1 + norm(x)**2)", []).step([3.0, 0.0])


def test_a_nonconvex_penalty_beside_a_kernel_whose_formula_cancels():
    case = case_of("exp(norm(x)) + exp(-norm(x))", [], "nnz(x)")
    assert case.step([-2 * np.sinh(2), 0.1]) == pytest.approx([2, 0])
