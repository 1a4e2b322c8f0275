"""Equal spellings of a problem get the same verdict, on both sides of the best constant."""

import pytest

from bregsym import Problem
from bregsym.checker.certificate import establish
from bregsym.prover.interface import Budget, Question
from bregsym.prover.norms import search as norms
from bregsym.prover.sums import search as sums
from tests.checker.norms.tools import pose

FACTORIZATION = [
    "norm(A - U @ Z)**2 / 2",
    "0.5 * sum((U @ Z - A) * (U @ Z - A))",
    "sum(rownorms(A.T - Z.T @ U.T)**2) / 2",
    "trace((A - U @ Z).T @ (A - U @ Z)) / 2",
    "norm(A)**2 / 2 - trace(A.T @ U @ Z) + norm(U @ Z)**2 / 2",
    "sum(abs(A - (2 * U) @ (Z / 2))**2 / 2)",
    "size(A) * mean((A - U @ Z)**2) / 2",
]
WITH_A_CONCAVE_TERM = [
    "norm(A - U @ Z)**2 / 2 - sum(exp(U))",
    "norm(A - U @ Z)**2 / 2 + sum(-exp(U))",
    "sum((A - U @ Z)**2 / 2 - exp(U))",
    "-(sum(expm1(U.T)) - norm(A - U @ Z)**2 / 2)",
]
LOGISTIC = [
    "sum(log(1 + exp(A @ B @ x)))",
    "sum(softplus(A @ (B @ x)))",
    "sum(log1p(exp(x @ B.T @ A.T)))",
    "sum(log(1 + exp(-(A @ B) @ x))) + sum((B @ x) @ A.T)",
    "nrows(A) * mean(log(1 + exp(x @ (A @ B).T)))",
    "ones(A @ B @ x) @ log(1 + exp(A @ B @ x))",
]
LEAST_SQUARES = [
    "norm(A @ U - B)**2 / 2",
    "sum(colnorms(U.T @ A.T - B.T)**2) / 2",
    "trace((A @ U - B).T @ (A @ U - B)) / 2",
    "trace(U.T @ A.T @ A @ U) / 2 - trace(B.T @ A @ U)",
    "2 * norm((A @ U - B) / 2)**2",
]


def is_proved(prover, problem: Problem, constant: str) -> bool:
    question = Question(problem, ("upper",), problem.parse_constant(constant))
    facts = [establish(f.claim, f.proof) for f in prover.search(question, Budget(600))]
    return any(fact.claim.kind == "holds" for fact in facts)


@pytest.mark.parametrize("smooth", [*FACTORIZATION, *WITH_A_CONCAVE_TERM])
def test_factorization(smooth):
    problem = pose(smooth, "norm(U, Z)**4 / 4 + opnorm(A) * norm(U, Z)**2 / 2")
    assert is_proved(norms, problem, "1")
    assert not is_proved(norms, problem, "0.99")


@pytest.mark.parametrize("smooth", LOGISTIC)
def test_logistic_regression(smooth):
    problem = pose(smooth, "x @ x / 2")
    assert is_proved(sums, problem, "opnorm(A @ B)**2 / 4")
    assert not is_proved(sums, problem, "opnorm(A @ B)**2 / 4.01")


@pytest.mark.parametrize("smooth", LEAST_SQUARES)
@pytest.mark.parametrize("prover", [norms, sums], ids=["norms", "sums"])
def test_least_squares(prover, smooth):
    problem = pose(smooth, "trace(U.T @ U) / 2")
    assert is_proved(prover, problem, "opnorm(A.T @ A)")
    assert not is_proved(prover, problem, "0.99 * opnorm(A)**2")
