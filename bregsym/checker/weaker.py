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
    weaken(start, inner, claim.constant)
    return check_proof(start, inner)


def weaken(claim: Claim, proof: Proof, constant: Node | None) -> tuple[Claim, Proof]:
    """The claim with a larger constant, and its proof. Raises unless it follows from this one."""
    small, large = (tree.rational if tree else None for tree in (claim.constant, constant))
    if claim.kind != "holds" or small is None or large is None or small > large:
        raise InvalidProofError(f"{claim.constant} is not known to be at most {constant}")
    if not (claim.problem.derives_kernel or has_convex_kernel(claim.problem)):
        raise InvalidProofError("the kernel is not known to be convex")
    if proof.get("rule") != "weaker":
        proof = {"rule": "weaker", "constant": str(claim.constant), "proof": proof}
    return replace(claim, constant=constant), proof
