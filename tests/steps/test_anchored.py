"""Written anchored kernels: textbook iterates, exact subproblems, and refusals."""

from contextlib import suppress

import numpy as np
import pytest
from scipy import sparse

import bregsym
from bregsym import InputError, Problem
from bregsym.language.numeric import evaluate, holds
from bregsym.solvers.inputs.checks import read_data
from bregsym.solvers.inputs.sizes import Layout, known_sizes, shapes_of
from tests.steps.harness import Case, interpreted

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

SQUARES, RESIDUAL = "norm(A - U @ Z)**2 / 2", "norm(A @ x - b)**2 / 2"
POISSON, KL = "sum(A @ x - b * log(A @ x))", "sum(U @ Z - A * log(U @ Z))"
RICHARDSON_LUCY = "-sum(at(x * (A.T @ (b / (A @ x)))) * log(x))"
LEE_SEUNG = (
    "-sum(at(U * ((A / (U @ Z)) @ Z.T)) * log(U)) - sum(at(Z * (U.T @ (A / (U @ Z)))) * log(Z))"
)
PALM = "at(opnorm(Z)**2) * norm(U)**2 / 2 + at(opnorm(U)**2) * norm(Z)**2 / 2"
HALS = "sum(at(rownorms(Z)**2) * colnorms(U)**2) / 2 + sum(at(colnorms(U)**2) * rownorms(Z)**2) / 2"
BPALM = "(norm(U)**2 / 2 + 1) * (norm(Z)**4 / 4 + norm(Z)**2 / 2 + 1)"
WEIGHTS = (
    "sum(at(observed(A) @ colnorms(Z)**2 + rowsums(abs(A - U @ Z))) * rownorms(U)**2) / 2"
    " + sum(at(observed(A).T @ rownorms(U)**2 + colsums(abs(A - U @ Z))) * colnorms(Z)**2) / 2"
)
ROWS = (
    f"{WEIGHTS} + sum(rowsums(observed(A)) * rownorms(U - at(U))**4)"
    " + sum(colsums(observed(A)) * colnorms(Z - at(Z))**4)"
)
REWEIGHTED = "sum(at(1 / (1 + (A @ x - b)**2)) * (A @ x)**2)"
SHAPES = {"U": (4, 2), "Z": (2, 3), "x": (3,), "c": ()}
KINDS = ("scalar", "vector", "matrix")


def problem_of(smooth, kernel, A="nonnegative matrix", **keys):
    words = set("".join(c if c.isalnum() else " " for c in f"{smooth} {kernel} {keys}").split())
    data = {"A": A, "b": "nonnegative vector", "lam": "positive"}
    return Problem(
        smooth=smooth,
        kernel=kernel,
        variables={name: KINDS[len(shape)] for name, shape in SHAPES.items() if name in words},
        data={name: kind for name, kind in data.items() if name in words},
        **keys,
    )


def differences(function, point):
    steps = 1e-5 * np.eye(point.size)
    return np.array([function(point + d) - function(point - d) for d in steps]) / 2e-5


class Run:
    """A module's Update at a random positive point."""

    def __init__(self, problem, dtype=np.float64, **given):
        rng = np.random.default_rng(0)
        values = {"A": rng.uniform(0.1, 2, (4, 3)), "b": rng.uniform(0.1, 3, 4), "lam": 0.3}
        if "A" in problem.data and problem.data["A"].incomplete:
            values["A"][0], values["A"][2, 1] = np.nan, np.nan
        values |= {name: rng.uniform(0.3, 1.2, SHAPES[name]) for name in problem.variables} | given
        self.problem, self.values = problem, {name: values[name] for name in problem.data}
        blocks = {name: values[name] for name in problem.variables}
        data = read_data(problem, self.values, problem.data, dtype)
        sizes = known_sizes(problem, data=shapes_of(data), C=shapes_of(blocks))
        self.layout = Layout(problem, sizes)
        module = interpreted(problem)
        module.Objective = lambda *_: self  # The module's own loops run only when compiled.
        self.update = module.Update(data, sizes, dtype)
        self.start = self.layout.point(blocks).astype(dtype)

    def gradient(self, point, out):
        if str(self.problem.smooth) == RESIDUAL:
            A, b = self.values["A"], self.values["b"]
            out[:] = A.T @ (A @ point - b)
        else:
            out[:] = differences(lambda x: self.value(self.problem.smooth, x), point)

    def sweep(self, count=1, tau=1.0):
        point = self.start.copy()
        for stage in list(range(len(self.update.STAGES))) * count:
            self.update.move(stage, point, tau)
        return self.layout.blocks(point)

    def value(self, tree, point, anchor=None):
        at = anchor is not None and self.layout.blocks(anchor)
        values = {**self.values, **self.layout.blocks(point)}
        return evaluate(tree, values, anchor=at or None) if tree else 0.0

    def feasible(self, point):
        values = {**self.values, **self.layout.blocks(point)}
        closed = all(holds(c, values, 1e-12) for c in self.problem.constraints)
        return closed and all(holds(c, values) for c in self.problem.domain)

    def surrogate(self, anchor, tau):
        """From the problem's own trees, with gradients by differences."""

        def rest(x):
            kernel = self.value(self.problem.kernel, x, anchor)
            return self.value(self.problem.smooth, x) - kernel / tau

        slope = differences(rest, anchor)
        return lambda x: (
            slope @ x
            + self.value(self.problem.kernel, x, anchor) / tau
            + self.value(self.problem.regularizer, x)
        )


def test_richardson_lucy_is_derived_and_printed():
    problem = problem_of(POISSON, RICHARDSON_LUCY, domain=["x > 0"])
    assert "x <- x * (A.T @ (b / (A @ x))) / (A.T @ ones(b))\n" in f"{bregsym.derive(problem)}\n"
    run = Run(problem, x=np.array([1e-30, 1.0, 1e20]))
    A, b, x = *run.values.values(), run.start
    for _ in range(5):
        x = x * (A.T @ (b / (A @ x))) / A.sum(0)
    assert run.sweep(5)["x"] == pytest.approx(x, rel=1e-12, abs=0)


def test_a_weight_may_be_zero():
    """No count speaks for the second entry, and no row of A has the third."""
    A, b = np.array([[1.0, 0, 0], [0, 2, 0], [1, 0, 0], [0, 1, 0]]), np.array([3.0, 0, 1, 0])
    run = Run(problem_of(POISSON, RICHARDSON_LUCY, domain=["x > 0"]), A=A, b=b)
    x = run.sweep(3)["x"]
    assert x == pytest.approx([2, 0, run.start[2]]) and x.min() > 0


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_lee_and_seung_is_derived_and_printed(form, dtype):
    problem = problem_of(KL, LEE_SEUNG, domain=["U > 0", "Z > 0"], update="blocks")
    assert "Z <- Z * (U.T @ (A / (U @ Z))) / (U.T @ ones(A))" in str(bregsym.derive(problem))
    A = np.array([[0.0, 0, 0], [0, 2, 1], [0, 5, 0], [0, 1, 3]])
    run = Run(problem, dtype, A=form(A))
    U, Z = run.layout.blocks(run.start.astype(float)).values()
    for _ in range(4):
        U = U * ((A / (U @ Z + 1e-300)) @ Z.T) / Z.sum(1)
        Z = Z * (U.T @ (A / (U @ Z + 1e-300))) / U.sum(0)[:, None]
    found, tolerance = run.sweep(4), 200 * float(np.finfo(dtype).eps)
    assert found["U"] == pytest.approx(U, tolerance) and found["Z"] == pytest.approx(Z, tolerance)


@pytest.mark.parametrize(
    "kernel",
    [
        HALS,
        "norm(U @ Z)**2 / 2",
        "trace(U @ at(Z @ Z.T) @ U.T) / 2 + trace(Z.T @ at(U.T @ U) @ Z) / 2",
    ],
)
def test_hals_moves_one_entry_after_another(kernel):
    keys = {"constraints": ["U >= 0", "Z >= 0"], "regularizer": "lam * sum(abs(U))"}
    run = Run(problem_of(SQUARES, kernel, update="entries", **keys))
    A, (U, Z) = run.values["A"], run.layout.blocks(run.start.copy()).values()
    for left, right, target, lam in [(U, Z, A, 0.3), (Z.T, U.T, A.T, 0.0)] * 2:
        for i, k in np.ndindex(left.shape):
            pull = (target[i] - left[i] @ right) @ right[k] - lam
            left[i, k] = max(left[i, k] + pull / (right[k] @ right[k]), 0)
    found = run.sweep(2)
    assert found["U"] == pytest.approx(U) and found["Z"] == pytest.approx(Z)


def test_entries_that_share_a_term_move_in_turn():
    run = Run(problem_of(RESIDUAL, "sum(colnorms(A)**2 * x**2) / 2", update="entries"))
    A, b, x = *run.values.values(), run.start.copy()
    for i in range(3):
        x[i] -= A[:, i] @ (A @ x - b) / (A[:, i] @ A[:, i])
    assert run.sweep()["x"] == pytest.approx(x)


def test_one_entry_of_a_radial_kernel_moves():
    run = Run(problem_of(RESIDUAL, "norm(x)**4 / 4", update="entries"))
    A, b, x = *run.values.values(), run.start.copy()
    for i in range(3):
        roots = np.roots([1, 0, x @ x - x[i] ** 2, 0.1 * A[:, i] @ (A @ x - b) - x @ x * x[i]])
        x[i] = roots[np.abs(roots.imag).argmin()].real
    assert run.sweep(tau=0.1)["x"] == pytest.approx(x)


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_a_singular_system_leaves_the_free_direction_alone(form):
    A = np.array([[1.0, 1e6, 0], [2, 0, 0], [0, 3e6, 0], [1, 1e6, 0]])
    run = Run(problem_of(RESIDUAL, "norm(A @ (x - at(x)))**2 / 2", update="blocks"), A=form(A))
    best = np.linalg.lstsq(A[:, :2], run.values["b"])[0]
    assert run.sweep(2)["x"] == pytest.approx([*best, run.start[2]], rel=1e-7)


def test_a_large_sparse_system_stays_sparse():
    A = sparse.diags_array([np.ones(2999), np.full(3000, 3.0)], offsets=[1, 0]).tocsr()
    problem = problem_of(RESIDUAL, "norm(A @ x)**2 / 2", update="blocks")
    x = Run(problem, A=A, b=np.ones(3000), x=np.zeros(3000)).sweep()["x"]
    assert A @ x == pytest.approx(1)


BLOCKS, MASKED = {"update": "blocks"}, {"A": "incomplete matrix"}
POSITIVE, RIDGE = {"domain": ["x > 0"]}, "lam * norm(U, Z)**2"
FACTORS = {"domain": ["U > 0", "Z > 0"]}
BACKGROUND = "norm(A - U @ Z - outer(b, colsums(A)))**2"
EXACT = [
    (POISSON, RICHARDSON_LUCY, POSITIVE | {"regularizer": "lam * sum(x) + lam * norm(x)**2"}),
    (POISSON, RICHARDSON_LUCY, POSITIVE | {"constraints": ["sum(x) == 1"]}),
    (POISSON, RICHARDSON_LUCY, POSITIVE | {"constraints": ["x <= 0.4"]}),
    (POISSON, "sum(at(9 * sin(x)) * x * log(x))", POSITIVE),
    (POISSON, "sum(at(9 * x**2) / x + at(x) * x**2)", POSITIVE),
    (POISSON, "sum(at(9 * x) * x**3)", POSITIVE | {"regularizer": "9 * sum(x)"}),
    (RESIDUAL, "sum(at(A.T @ A @ x / x) * x**2) / 2", POSITIVE),
    (RESIDUAL, "sum(at(x) * x**2)", {"regularizer": "lam * sum(min(abs(x), 1))"}),
    (RESIDUAL, "sum(at(x) * (x - at(x))**4 + x**2)", {"regularizer": "sum(abs(x))"}),
    ("sum(log(1 + (A @ x - b)**2))", REWEIGHTED, {"regularizer": "lam * norm(x)**2"}),
    (RESIDUAL, "sum(at(40 * x) * exp(x - at(x)))", {"regularizer": "sum(abs(x))"}),
    (RESIDUAL, "(x - at(x)) @ at(A.T @ A + outer(x, x**2)) @ (x - at(x))", {}),
    ("(c - 3)**4", "at(8 * c**2) * c**2 + 3 * (c - at(c))**4", {}),
    (SQUARES, ROWS, MASKED | {"constraints": ["U >= 0", "rowsums(U) == 1"]}),
    (SQUARES, PALM, BLOCKS | {"regularizer": "sum(svals(U))", "constraints": ["nnz(Z) <= 3"]}),
    (SQUARES, BPALM, BLOCKS | {"regularizer": "lam * sum(abs(U)) + lam * nnz(Z)"}),
    (SQUARES, "norm(U, Z)**4 + norm(U.T @ U)**2", BLOCKS),
    (SQUARES, "norm(A - U @ Z)**2", BLOCKS | MASKED | {"regularizer": RIDGE}),
    (SQUARES, "norm(U @ Z)**2 + sum(at(rownorms(U)) * rownorms(U)**2)", BLOCKS),
    (SQUARES, "trace(U @ at(Z @ Z.T) @ U.T) + trace(Z.T @ at(U.T @ U) @ Z)", BLOCKS),
    (KL, "-at(9 * rownorms(U)) @ rowsums(log(U)) - at(9 * colsums(Z)) @ colsums(log(Z))", FACTORS),
    (BACKGROUND, "sum(at(U @ Z @ Z.T / U) * U**2) + norm(Z)**2", BLOCKS | FACTORS),
    (SQUARES, ROWS, MASKED),
    (SQUARES, ROWS, MASKED | {"regularizer": "sum(abs(U))", "constraints": ["Z >= 0"]}),
    (SQUARES, ROWS, MASKED | {"regularizer": "sum(rownorms(U)) + sum(colnorms(Z)**3)"}),
    (SQUARES, WEIGHTS, MASKED | {"constraints": ["rownnz(U) <= 1", "colnorms(Z) == 1"]}),
    (SQUARES, "sum(at(rownorms(U)) * rownorms(U)**4) + sum(colnorms(Z)**3)", {}),
    (
        SQUARES,
        "at(norm(U)) * norm(U - at(U), Z - at(Z))**6 + norm(U, Z)**2",
        {"regularizer": RIDGE},
    ),
    (SQUARES, "norm(U - at(U))**3 + at(norm(U)) * norm(at(Z) - Z)**5", {"constraints": "U <= 1"}),
]


@pytest.mark.parametrize(("smooth", "kernel", "keys"), EXACT)
def test_a_move_minimizes_the_surrogate(smooth, kernel, keys):
    run, rng = Run(problem_of(smooth, kernel, **keys)), np.random.default_rng(1)
    for stage, names in enumerate(run.update.STAGES):
        found, shorter = run.start.copy(), run.start.copy()
        run.update.move(stage, found, 0.8)
        run.update.move(stage, shorter, 0.3)
        blocks = {n: np.full(SHAPES[n], float(n in names)) for n in run.problem.variables}
        moving, surrogate = run.layout.point(blocks), run.surrogate(run.start, 0.8)
        assert np.array_equal(found[moving == 0], run.start[moving == 0])
        rivals = [shorter, found + 1e-3 * (shorter - found), found - 1e-3 * (shorter - found)]
        rivals += [found + size * d for d in np.diag(moving) for size in (1e-3, -1e-3, 0.5)]
        rivals += [found * np.where(moving, rng.integers(3, size=found.size), 1) for _ in range(9)]
        own = [c for c in run.problem.constraints if c.names & set(names)]
        run.problem, whole = run.problem.replace(constraints=own), run.problem
        assert run.feasible(found)
        assert surrogate(found) <= min(map(surrogate, filter(run.feasible, rivals))) + 1e-9
        run.problem = whole


@pytest.mark.parametrize(
    ("kernel", "gradient"),
    [
        ("-at(trace(U)) * logdet(U)", lambda U: -np.linalg.inv(U)),
        ("at(trace(U)) * trace(U + inv(U))", lambda U: np.eye(2) - np.linalg.inv(U @ U)),
        ("at(trace(U)) * norm(U @ U)**2", lambda U: 4 * U @ U @ U),
    ],
)
def test_a_posdef_block_moves_along_the_kernels_own_gradient(kernel, gradient):
    problem = Problem(smooth="norm(U)**2 / 2", kernel=kernel, variables={"U": "posdef matrix"})
    old = np.array([[2.0, 0.5], [0.5, 1.0]])
    new = Run(problem, U=old).sweep(tau=0.3)["U"]
    np.testing.assert_allclose(old.trace() * (gradient(old) - gradient(new)), 0.3 * old, rtol=1e-6)
    with pytest.raises(InputError, match="eigenvalues of U"):
        bregsym.derive(problem.replace(kernel=f"{kernel} + trace(inv(U + eye(U)))"))


@pytest.mark.parametrize(
    ("kernel", "data", "expected"),
    [
        ("sum(at(x**2) * (x - at(x))**2) / 2", {}, lambda C, y: y - 2 * C / y**2),
        ("sum(at(x) * (x**2 + x)) / 2", {}, lambda C, y: -2 * C / y - 1 / 2),
        ("sum((x - at(x))**4) / 4", {}, lambda C, y: y - np.cbrt(2 * C)),
        ("(x - at(x)) @ A @ (x - at(x))", {"A": np.eye(3) / 2}, lambda C, y: y - 2 * C),
        (
            "sum(at(x) * (A @ x - b)**2) / 2",
            {"A": np.diag([1.0, 2, 4]), "b": np.ones(3)},
            lambda C, y: (1 - 2 * C / y / [1, 2, 4]) / [1, 2, 4],
        ),
    ],
)
def test_the_step_for_a_linear_term(kernel, data, expected):
    solver = bregsym.generate(problem_of(None, kernel))
    C, y = np.array([1.0, -2, 3]), np.array([0.5, 1, 2])
    assert solver.step({"x": C}, 2.0, data, at={"x": y})["x"] == pytest.approx(expected(C, y))
    with pytest.raises(InputError, match="at: give a value for x"):
        solver.step({"x": C}, 2.0, data)


def test_a_penalty_that_is_convex_for_other_weights_only_gives_no_wrong_step():
    """The penalty's wells lie at -1 and 1, and the kernel's quartic must choose between them."""
    problem = Problem(
        kernel="sum((x - at(x))**4) / 4",
        regularizer="sum(x**4) + (1 - lam) * sum(x**2)",
        variables={"x": "vector"},
        data={"lam": "positive"},
    )
    step = interpreted(problem).Step({"lam": 3.0}, {"n1": 1}, np.float64)
    grid, found = np.linspace(-3, 3, 60001), 0
    for C, anchor in np.random.default_rng(0).uniform(-1.5, 1.5, (12, 2)):
        with suppress(ArithmeticError):
            step.move(np.array([C]), point := np.array([anchor]), 0.2)
            values = grid**4 - 2 * grid**2 + C * grid + 5 * (grid - anchor) ** 4 / 4
            assert point == pytest.approx(grid[values.argmin()], abs=1e-3)
            found += 1
    assert found > 5


@pytest.mark.parametrize(
    ("block", "datum"), [("m", "tau"), ("v", "weight"), ("step", "move"), ("t", "lambda")]
)
def test_any_name_is_the_users(block, datum):
    keys = {"variables": {block: "vector"}, "data": {datum: "positive"}}
    keys["regularizer"] = f"{datum} * sum(abs({block}))"
    anchored = Problem(kernel=f"sum(at(1 + {block}**2) * {block}**2) / 2", **keys)
    step = interpreted(anchored).Step({datum: 1.0}, {"n1": 1}, np.float64)
    step.move(np.array([-5.0]), point := np.ones(1), 1.0)
    fixed = Case(Problem(kernel=f"norm({block})**3 / 3", **keys), {block: (1,)}, {datum: 1.0})
    assert point == pytest.approx([2]) and fixed.step([-5.0]) == pytest.approx([2])


def test_a_step_names_its_fault():
    solver = bregsym.generate(problem_of(None, "sum(at(x) * x**2)"))
    for anchor, reason in (([1.0, -1], "not convex"), ([1.0, 0], "no minimizer")):
        with pytest.raises(InputError, match=reason):
            solver.step({"x": np.ones(2)}, 1.0, at={"x": anchor})


@pytest.mark.parametrize(
    ("smooth", "kernel", "keys", "reason"),
    [
        (RESIDUAL, "norm(at(x))**2", {}, "does not depend on x"),
        (RESIDUAL, REWEIGHTED, {"constraints": "x >= 0"}, "linear system"),
        (RESIDUAL, "sum(at(b) * (A @ x)**4)", {}, "not a square"),
        (RESIDUAL, "sum((x - at(x))**3)", {}, "not convex"),
        (SQUARES, ROWS, MASKED | {"regularizer": "nnz(U)"}, "not convex"),
        (SQUARES, ROWS, MASKED | {"constraints": "rownorms(U) == 1"}, "not convex"),
        (SQUARES, WEIGHTS, MASKED | {"regularizer": "sum(colnorms(U))"}, "weighs differently"),
        (SQUARES, HALS, {"update": "entries", "regularizer": "sum(rownorms(U))"}, "can stall"),
        (SQUARES, f"{HALS} + norm(U, Z)**4", {}, "mixture"),
        (SQUARES, f"{WEIGHTS} + sum(exp(U))", MASKED, "mixture"),
        (SQUARES, "norm(U @ at(rowsums(Z)))**2 + norm(U, Z)**2", BLOCKS, "no exact step"),
    ],
)
def test_refusals(smooth, kernel, keys, reason):
    with pytest.raises(InputError, match=reason):
        bregsym.derive(problem_of(smooth, kernel, **keys))


def test_latex_tells_entrywise_products_from_those_of_matrices():
    problem = problem_of(KL, LEE_SEUNG, domain=["U > 0", "Z > 0"], update="blocks")
    assert r"U \leftarrow \frac{U \circ " in bregsym.derive(problem)._repr_latex_()


def test_a_linear_system_is_shown():
    text = str(
        bregsym.derive(problem_of(SQUARES, "norm(U @ Z)**2 / 2", regularizer=RIDGE, **BLOCKS))
    )
    assert "d @ Z @ Z.T + 2 * tau * lam * d = -2 * tau * U * lam - tau * dU" in text


def test_each_row_has_a_cubic():
    update = bregsym.derive(problem_of(SQUARES, ROWS, regularizer=RIDGE, **MASKED))
    assert "a cubic in r for each row" in str(update)
    assert update._repr_latex_().count("{") == update._repr_latex_().count("}")
