"""The rule "weaker", in LaTeX."""

from bregsym.checker.claim import Claim, Proof
from bregsym.checker.weaker import stronger
from bregsym.language.latex import latex
from bregsym.reports.proofs import rules


def explain(claim: Claim, proof: Proof) -> str:
    start, inner = stronger(claim, proof)
    assert start.constant
    return (
        r"The kernel is convex by the rules of composition, so $D_h \ge 0$, and it is enough to "
        f"prove the smaller constant ${latex(start.constant)}$.\n\n"
        f"{rules.explain(start, inner)}"
    )
