"""The self-test passes right modules and catches wrong ones."""

from types import SimpleNamespace

import numpy as np
import pytest

from bregsym.catalogue import kernels, regularizers
from bregsym.errors import RunError
from bregsym.language.problem import Problem
from bregsym.pipeline.generate import generate
from bregsym.pipeline.selftest import check_module
from tests.steps.harness import interpreted, problem_of

# Uncompiled code warns where compiled code is silent.
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning:interpreted")

BASE = Problem(kernel="norm(U)**4 + norm(U)**2", variables={"U": "matrix"})


@pytest.mark.parametrize("name", regularizers.REGULARIZERS)
def test_every_named_regularizer_passes(name):
    problem = regularizers.apply(BASE, name)
    check_module(interpreted(problem), problem)


@pytest.mark.parametrize("name", kernels.KERNELS)
def test_every_named_kernel_passes(name):
    problem = kernels.apply(regularizers.apply(BASE, "l2"), name)
    check_module(interpreted(problem), problem)


@pytest.mark.parametrize(
    ("written", "meant", "fault"),
    [
        ({"regularizer": "sum(abs(U))"}, {"regularizer": "sum(abs(U)) / 2"}, "regularizer|better"),
        ({"kernel": "norm(U)**4"}, {"kernel": "norm(U)**6"}, "kernel has the wrong value"),
        ({"kernel": "norm(U)**4"}, {"kernel": "norm(U)**4", "constraints": ["U >= 0"]}, "feasible"),
        ({"constraints": ["U >= 0"]}, {"constraints": ["U >= -9"]}, "a better point"),
        ({"constraints": ["nnz(U) <= 1"]}, {"constraints": ["nnz(U) <= 2"]}, "a better point"),
    ],
)
def test_the_module_of_another_problem_is_caught(written, meant, fault):
    with pytest.raises(RunError, match=fault):
        check_module(interpreted(problem_of(**written)), problem_of(**meant))


def test_a_module_with_no_step_is_reported_as_untested():
    problem = problem_of(regularizer="-sum(x**6)")
    with pytest.warns(RuntimeWarning, match="untested"), np.errstate(all="ignore"):
        check_module(interpreted(problem), problem)


def test_larger_blocks_are_tried_where_small_ones_have_no_step():
    written = problem_of(constraints=["x <= 0.1", "sum(x) == 1"])
    with pytest.raises(RunError, match="feasible"):
        check_module(interpreted(written), problem_of(constraints=["x <= 0.1", "sum(x) == 2"]))


FITS = {
    "kernel": "norm(U, Z)**2 / 2",
    "variables": {"U": "matrix", "Z": "matrix"},
    "data": {"A": "matrix"},
}


@pytest.mark.parametrize("smooth", ["norm(A - U @ Z)**2", "sum(max(U @ Z - A, 0)**3) + sum(Z**4)"])
@pytest.mark.parametrize("entry", [0, -1])
def test_one_wrong_entry_of_the_gradient_is_caught(smooth, entry):
    problem = Problem(smooth=smooth, **FITS)
    module = generate(problem).module

    class Objective(module.Objective):
        def gradient(self, point, out):
            value = super().gradient(point, out)
            out[entry] = 1.1 * out[entry] + 0.1
            return value

    wrong = SimpleNamespace(**{**vars(module), "Objective": Objective})
    with pytest.raises(RunError, match=f"gradient in {'UZ'[entry]}"):
        check_module(wrong, problem)


def test_an_objective_that_is_wrong_for_negative_entries_is_caught():
    written, meant = (Problem(smooth=f"sum({u}**3) + sum(A * Z)", **FITS) for u in ("U", "abs(U)"))
    with pytest.raises(RunError, match="objective"):
        check_module(interpreted(written), meant)
