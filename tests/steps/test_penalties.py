"""Steps of scalar penalties, against brute force."""

from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special

from bregsym.catalogue.regularizers import REGULARIZERS
from bregsym.language.numeric import evaluate
from bregsym.runtime.steps.signs import sign_changes
from tests.steps.harness import Case, brute_force, problem_of, vector_step

KERNELS = {
    "norm(x)**2 / 2": lambda s: s / 2,
    "norm(x)**4 / 4": lambda s: s**2 / 4,
    "norm(x)**4 / 4 + norm(x)**2 / 8": lambda s: s**2 / 4 + s / 8,
    "norm(x)**6 / 24 + norm(x)**3": lambda s: s**3 / 24 + s**1.5,
}
MARKS = np.outer([-1, 1], [0, 0.1, 0.3, 0.7, 1, 2, 2.1, 5]).ravel()

numbers = st.sampled_from(["0.1", "0.3", "1", "2", "5", "lam"])
sizes = st.sampled_from(["abs(x)", "abs(x)", "x**2", "max(x, 0)", "abs(x - 1)"])
shapes = st.sampled_from(
    [
        *("{u}", "sqrt({u})", "{u}**(2 / 3)", "{u}**1.5", "log(1 + {u} / {c})", "tanh({u})"),
        *("1 - exp(-{c} * {u})", "{u} / ({c} + {u})", "atan({c} * {u})", "min({u}, {c})"),
        *("max({u} - {c}, 0)", "where({u} > 0, 1, 0)", "sqrt({c} + {u})"),
    ]
)
atoms = st.builds(
    lambda f, u, c, k: f"{k} * ({f.format(u=u, c=c)})", shapes, sizes, numbers, numbers
)
penalties = st.one_of(
    atoms,
    st.builds("{} + {}".format, atoms, atoms),
    st.builds("min({}, {})".format, atoms, atoms),
    st.builds("max({}, {})".format, atoms, atoms),
    st.builds("where(abs(x) <= {}, {}, {})".format, numbers, atoms, atoms),
)


def check(formula, kernel, seed, bounds=None, trials=6):
    constraints = [f"x >= {bounds[0]}", f"x <= {bounds[1]}"] if bounds else []
    problem = problem_of(kernel, f"sum({formula})", constraints)
    entry, data = problem.regularizer.args[0], {"lam": 0.7}
    rng, phi = np.random.default_rng(seed), KERNELS[kernel]

    def penalty(x):
        return evaluate(entry, {**data, "x": x})

    for trial in range(trials):
        n = (1, 2, 3)[trial % 3]
        size = 10 ** (rng.uniform(-8, 8) if trial % 2 else rng.uniform(-0.5, 0.7))
        linear, tau = size * rng.standard_normal(n), 10 ** rng.uniform(-1, 1.3)
        if rng.random() < 0.3:
            linear = linear[0] * rng.choice([-1, 1], n)
        case = Case(problem, {"x": (n,)}, data)
        x = case.step(linear, tau)
        lowest, best = brute_force(penalty, phi, linear, tau, MARKS, bounds or (-np.inf, np.inf))
        scale = abs(penalty(best)).sum() + abs(linear * best).sum() + abs(linear * x).sum()
        assert case.feasible(x, 0)
        assert case.objective(x, linear, tau) <= lowest + 1e-10 * scale + 1e-14, (linear, tau, best)
        assert case.reported == pytest.approx(penalty(x).sum(), rel=1e-9, abs=1e-14)


@settings(max_examples=60)
@given(
    penalties,
    st.sampled_from(sorted(KERNELS)),
    st.integers(0, 10**6),
    st.sampled_from([None, None, None, (0, 2), (-1, 1), (-0.3, 5)]),
)
def test_penalties_from_the_grammar(formula, kernel, seed, bounds):
    check(formula, kernel, seed, bounds)


@pytest.mark.parametrize(
    "formula",
    [
        "(x**2 - 1)**2",
        "-lam * abs(x)",
        "x**2 + sin(x)",
        "where(abs(x) <= pi, 1 - cos(x), 2)",
        "1 / (1 + exp(-5 * x))",
        "sqrt(1 + x**2)",
        "abs(x)**lam",
        "cbrt(x)**2",
        "1 - exp(-(x - 2)**2 * 5)",
        "where(abs(x) >= 1, 1, 0)",
        "where(x == 1, 0, lam)",
        "min(abs(x - 1), abs(x + 1))",
        "where(abs(x) <= 1, 1 - (1 - x**2)**3, 1)",
        "abs(x) * log(1 + x**2)",
        "abs(x) * log(abs(x))",
        "max(sqrt(x), 2 * x)",
        "min(x**sqrt(2), 0.3 * abs(x)**(2 / 3))",
        "x**(1 + lam) + where(x != 0, 1, 0) / 4",
    ],
)
def test_unusual_penalties(formula):
    check(formula, "norm(x)**4 / 4 + norm(x)**2 / 8", 1)
    check(formula, "norm(x)**2 / 2", 2, trials=4)


@pytest.mark.parametrize(
    ("formula", "slope"),
    [("log((exp(x) + exp(-x)) / 2)", np.tanh), ("log(1 + exp(x))", special.expit)],
)
def test_exponentials_do_not_overflow(formula, slope):
    v = np.array([-1e8, -800, -1, -1e-8, 1e-8, 1, 800, 1e8])
    x = vector_step(problem_of("norm(x)**2 / 2", f"sum({formula})"), -v)
    assert slope(x) + x == pytest.approx(v, rel=1e-12, abs=1e-16)


@pytest.mark.parametrize("name", ["l0", "mcp", "log-sum", "l1/2", "capped-l1"])
def test_many_tied_entries(name):
    """With equal entries the best point has a high value, a low one, and one entry between."""
    problem = problem_of("norm(x)**4 / 4", REGULARIZERS[name].formula())
    n, data = 40, {"lam": 0.7}
    grid = np.linspace(0, 2.5, 251)
    for size in (1.0, 1.7, 3.0):
        case, linear = Case(problem, {"x": (n,)}, data), np.resize([size, -size], n)
        own = np.array([case.value(problem.regularizer, [z] + [0] * (n - 1)) for z in grid])
        own, count = own - size * grid, np.arange(n)[:, None, None]
        best = count * own[:, None] + own + (count * grid[:, None] ** 2 + grid**2) ** 2 / 4 / 5
        assert case.objective(case.step(linear, 5.0), linear, 5.0) <= best.min() + 1e-12


def test_an_entry_on_a_concave_piece_is_stationary():
    problem = problem_of("norm(x)**4 / 4", "sum(log(1 + 10 * abs(x)))")
    for v in np.linspace(3.0, 3.6, 13):
        (x,) = vector_step(problem, [-v])
        assert x == 0 or 10 / (1 + 10 * x) + x**3 == pytest.approx(v, rel=1e-11)


@pytest.mark.parametrize(
    ("name", "bounds"), [("l0", []), ("log-sum", []), ("l0", ["x >= -3", "x <= 4", "y <= 5"])]
)
def test_passes_do_not_grow_with_the_number_of_tied_entries(name, bounds):
    problem = problem_of("norm(x, y)**4 / 4", regularizer_on(name, "x", "y"), bounds)
    case = Case(problem, {"x": (150,), "y": (150,)}, {"lam": 0.7})
    with mock.patch.object(
        case.module, "minimize_entries", wraps=case.module.minimize_entries
    ) as spy:
        x = case.step(np.resize([3.0, -3.0], 300), 5.0)
    assert 0 < np.count_nonzero(x) < 300
    assert spy.call_count < 600


def regularizer_on(name, *blocks):
    return " + ".join(REGULARIZERS[name].formula(block) for block in blocks)


def test_array_weights_with_a_separable_kernel_may_be_nonconvex():
    w, v = np.array([0.1, 1.0, 3.0]), np.array([1.0, -1.5, 2.0])
    problem = problem_of("norm(x)**2 / 2", "sum(w * where(x != 0, 1, 0))")
    assert vector_step(problem, -v, w=w).tolist() == [1.0, -1.5, 0.0]


def test_close_sign_changes_are_all_found():
    found = sign_changes(lambda x: (x - 100) ** 2 * 1e8 + np.exp(-x) - 1, 0, np.inf)
    assert np.array(found[-2:]) == pytest.approx(np.outer([100 - 1e-4, 100 + 1e-4], [1, 1]), 1e-12)
    found = sign_changes(lambda x: x * x - 3 * x + 2, -np.inf, np.inf)
    assert np.array(found) == pytest.approx(np.outer([1, 2], [1, 1]))
