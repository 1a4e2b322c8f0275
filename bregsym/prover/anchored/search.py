"""The prover for anchored claims that follow from the majorants of the losses."""

from collections.abc import Iterator

from bregsym.checker.anchored.derived import check_lifting
from bregsym.checker.claim import Claim, InvalidProofError
from bregsym.checker.weaker import weaken
from bregsym.errors import InputError
from bregsym.language.problem import Problem
from bregsym.model.majorants import read_fits, read_majorant
from bregsym.prover.anchored.majorants import find_majorant
from bregsym.prover.interface import Budget, Finding, Question


def search(question: Question, budget: Budget) -> Iterator[Finding]:
    if question.problem.derives_kernel:
        try:
            yield from _derived(question, budget)
        except (InvalidProofError, InputError) as error:
            budget.notes.append(f"No anchored kernel is derived, since {error}.")


def kernels(problem: Problem, budget: Budget) -> Iterator[list[Finding]]:
    yield from ()


def _derived(question: Question, budget: Budget) -> Iterator[Finding]:
    problem, constant = question.problem, question.constant
    below = constant is not None and (constant.rational or 0) < 1
    if below or "lower" in question.sides:
        budget.notes.append("A derived kernel is proved for L >= 1, on the upper side alone.")
    if below or "upper" not in question.sides:
        return
    budget.report("deriving the majorants")
    majorants = []
    for fit in read_fits(problem):
        majorants.append(find_majorant(fit))
        check_lifting(fit, read_majorant(fit, majorants[-1]))
    claim = Claim(problem, "holds", "upper", problem.parse_constant("1"))
    proof = {"rule": "majorants", "majorants": majorants}
    if constant is None or constant == claim.constant:
        yield Finding(claim, proof)
    else:
        yield Finding(*weaken(claim, proof, constant))
