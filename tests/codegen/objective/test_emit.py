"""The generated text, and its life in other processes."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from bregsym.codegen.names import Names
from bregsym.codegen.objective.emit import emit_objective
from bregsym.errors import InputError
from bregsym.language.problem import Problem
from tests.codegen.objective.harness import check, interpreted, problem_of, source_of


def section(problem):
    return emit_objective(problem, Names(problem))


@pytest.mark.parametrize(
    ("smooth", "kind"),
    [
        ("norm(U @ Z - A)**2", "SquaredFit"),
        ("mean((A - U @ Z) * (A - U @ Z)) / lam", "SquaredFit"),
        ("sum(rownorms(A - U @ Z)**2)", "SquaredFit"),
        ("sum(U @ Z) - sum(N * log(U @ Z))", "sparse_or_dense_fit"),
        ("sum(N * log(N / (Z.T @ U.T).T) - N + U @ Z)", "sparse_or_dense_fit"),
        ("sum(exp(U @ Z)) - trace(N.T @ U @ Z)", "DenseFit"),
        ("trace((M - U @ Z).T @ (M - U @ Z))", "ObservedFit"),
        ("norm(M.T - U @ V @ Z)", "ObservedFit"),
        ("sum(colsums((M - U @ Z)**2))", "ObservedFit"),
        ("sum(abs(M - lam * (U @ Z) - outer(x, ones(y)) - s)**3)", "ObservedFit"),
        ("sum(N @ x) - n @ log(1 + N @ x)", "LinearFit"),
        ("(x @ A - b) @ (A.T @ x - b)", "LinearFit"),
    ],
)
def test_any_spelling_is_one_fused_pass(smooth, kind):
    problem = problem_of(smooth)
    code = section(problem).code
    assert code.lower().count("fit(") == code.count(f"{kind}(") == 1
    check(problem, interpreted(problem), 1, positive=True)


@pytest.mark.parametrize(
    "names",
    [
        ("lambda", "np", "x0", "N", "E"),
        ("value", "threads", "self", "layout", "fit"),
        ("model", "left", "loss", "sweep", "i"),
        ("gradient", "data", "sizes", "a1", "da1"),
        ("Chain", "times", "λ", "_", "point"),
    ],
)
def test_any_name_is_the_users(names):
    for turn in range(2):
        M, A, w, U, Z = names[::-1] if turn else names
        problem = Problem(
            smooth=f"sum(tanh({w} * ({M} - {U} @ {Z}))) + {w} * sum({A}**2) * sum({A} @ {Z}.T)",
            variables={U: "matrix", Z: "matrix"},
            data={M: "incomplete matrix", A: "matrix", w: "positive"},
        )
        check(problem, interpreted(problem), 0)


def test_a_module_holds_only_what_it_needs():
    dense, incomplete = (source_of(Problem.load(name)) for name in ("mf", "completion"))
    assert "ObservedFit" in incomplete
    assert "ObservedFit" not in dense
    assert "SquaredFit" not in incomplete


def test_the_summary_gives_the_gradient():
    found = section(Problem.load("poisson"))
    assert found.summary[-1].strip() == "df/dx = A.T @ (1 - b/(A @ x))"
    assert found.data == ("A", "b")


def test_no_smooth_part():
    with pytest.raises(InputError, match="no smooth part"):
        section(Problem(variables={"x": "vector"}))


_SCRIPT = """
import multiprocessing
from numba.core import event
from bregsym.runtime import threads
from tests.codegen.objective.harness import *

problem = Problem.load("completion")
threads.LEAST_WORK = 1
sizes = {"n1": 30, "n2": 10, "n3": 20}
data = draw_data(problem, sizes, np.random.default_rng(0))
objective = compiled(problem)(data, sizes, np.float64, 2)

def value(_):
    return objective.gradient(np.ones(500), np.ones(500))

with event.install_recorder("numba:compile") as compilations:
    check(problem, compiled(problem), 0, sizes=sizes)
    first = value(0)
if "fork" in multiprocessing.get_all_start_methods():
    with multiprocessing.get_context("fork").Pool(2) as pool:
        assert pool.map(value, range(2)) == [first, first]
print(len(compilations.buffer) > 0, write(problem).name)
"""


def test_a_generic_processor_forked_workers_and_a_second_process(tmp_path):
    def run(seed):
        settings = {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": "", "PYTHONHASHSEED": seed}
        return subprocess.run(
            [sys.executable, "-c", _SCRIPT],
            env={**os.environ, **settings, "BREGSYM_CACHE": str(tmp_path)},
            cwd=Path(__file__).parents[3],
            capture_output=True,
            text=True,
            check=True,
            timeout=240,
        ).stdout.split()

    (cold, name), (warm, same_name) = run("1"), run("2")
    assert (cold, warm) == ("True", "False")
    assert name == same_name
