"""The rule "weaker": where h is convex, a constant that holds may be raised."""

from collections.abc import Mapping
from dataclasses import replace

from bregsym.checker.claim import Claim, InvalidProofError, Proof
from bregsym.checker.rules import check_proof
from bregsym.language.tree import Node
from bregsym.model.curvature import has_convex_kernel


def stronger(claim: Claim, proof: Proof) -> tuple[Claim, Proof]:
    """The claim that this proof starts from, and the proof of that."""
    if proof.keys() != {"rule", "constant", "proof"}:
        raise InvalidProofError("this rule takes a `constant` and its `proof`")
    inner = proof["proof"]
    if not isinstance(inner, Mapping) or inner.get("rule") == "weaker":
        raise InvalidProofError("the smaller constant needs a proof by another rule")
    return replace(claim, constant=claim.problem.parse_constant(proof["constant"])), inner


def check(claim: Claim, proof: Proof) -> list[str]:
    start, inner = stronger(claim, proof)
    if claim.kind != "holds" or not is_at_most(start.constant, claim.constant):
        raise InvalidProofError(f"{start.constant} is not known to be at most {claim.constant}")
    if not has_convex_kernel(claim.problem):
        raise InvalidProofError("the kernel is not known to be convex")
    return check_proof(start, inner)


def is_at_most(small: Node | None, large: Node | None) -> bool:
    if small is None or large is None or small.rational is None or large.rational is None:
        return False
    return small.rational <= large.rational
