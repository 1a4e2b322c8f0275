"""As `frozen`, with the sums of squares too."""

from collections.abc import Iterator

from bregsym.prover.anchored import frozen
from bregsym.prover.anchored.frozen import kernels
from bregsym.prover.interface import Budget, Finding, Question

__all__ = ["kernels", "search"]


def search(question: Question, budget: Budget) -> Iterator[Finding]:
    return frozen.search(
        question, budget, (*frozen.QUICK, "polynomial.search", "contractions.search")
    )
