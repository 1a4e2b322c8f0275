"""The rule "move", in LaTeX."""

from bregsym.checker.anchored.witness import measure
from bregsym.checker.claim import Claim, Proof
from bregsym.reports.proofs.witness import explain_values


def explain(claim: Claim, proof: Proof) -> str:
    return explain_values(claim, proof, measure)
