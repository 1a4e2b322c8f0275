import pickle

import pytest
from scipy import sparse

from bregsym import InputError, generate, solve, verify
from bregsym.pipeline.guarantee import Guarantee
from bregsym.pipeline.plan import Plan
from bregsym.solvers.methods.registry import METHODS
from tests.solvers.cases import CASES, LASSO, MF

CASE = CASES["lasso"]


def test_a_given_certificate_supplies_the_constant():
    certificate = verify(LASSO, L="2 * opnorm(A)**2").certificate
    result = CASE.solve(method="bpg", certificate=certificate, L="2 * opnorm(A)**2")
    assert result.proved
    assert pytest.approx(18) == result.L


def test_a_certificates_conditions_are_checked_on_the_data():
    proof = Guarantee(LASSO, "3 * lam", ("lam > 2",))
    constant, local = (Plan(METHODS[name], proof) for name in ("bpg", "bpg-backtracking"))
    assert constant.constant_on({"lam": 4.0}) == (12, [])
    with pytest.raises(InputError, match="needs lam > 2, which is false"):
        constant.constant_on({"lam": 1.0})
    L, notes = local.constant_on({"lam": 1.0})
    assert L is None
    assert "lam > 2" in notes[0]


@pytest.mark.parametrize(("formula", "L"), [("1 / opnorm(A)", 2**-0.5), ("opnorm(A)", 2**0.5)])
def test_a_loose_bound_on_a_norm_never_lowers_the_constant(formula, L):
    # Too large for a Gram matrix. The norm is sqrt(2), and that of the absolute values is 2.
    A = sparse.kron(sparse.eye_array(2100), [[1.0, 1.0], [1.0, -1.0]], "csr")
    plan = Plan(METHODS["bpg"], Guarantee(LASSO, formula))
    assert L * (1 - 1e-14) <= plan.constant_on({"A": A})[0] <= 1.005 * L


def test_a_methods_objection_is_reported_before_the_run(monkeypatch):
    class Picky(METHODS["bpg"]):
        name = "picky"

        @classmethod
        def objection(cls, problem):
            return "it needs two blocks."

    monkeypatch.setitem(METHODS, "picky", Picky)
    with pytest.raises(InputError, match="picky does not suit this problem: it needs two"):
        solve(LASSO, method="picky")


def test_unused_data_may_be_left_out():
    problem = MF.replace(data={"A": "matrix", "lam": "positive"})
    assert solve(problem, {"A": [[1, 2]]}, rank=1).status == "converged"


def test_a_solver_can_be_sent_to_a_worker():
    solver = pickle.loads(pickle.dumps(generate(LASSO)))
    assert solve(solver, CASE.data, method="bpg").objective == pytest.approx(CASE.optimum)


def test_the_processs_memory_limit_counts(monkeypatch):
    resource = pytest.importorskip("resource")
    monkeypatch.setattr(resource, "getrlimit", lambda _: (10**8, 10**8))
    with pytest.raises(InputError, match="100 MB can be had"):
        solve(MF, {"A": [[1, 2]]}, rank=10**6)
