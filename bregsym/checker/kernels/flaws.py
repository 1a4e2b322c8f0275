"""A kernel lacks a property if it does so on one line, with every size 1."""

from collections.abc import Mapping
from itertools import pairwise

from bregsym.checker.claim import Claim, InvalidProofError, Proof
from bregsym.checker.kernels.profiles import ENDS, is_infinite
from bregsym.checker.kernels.samples import check_data
from bregsym.checker.kernels.traits import TRAITS
from bregsym.checker.rules import check_proof
from bregsym.checker.univariate.balls import sign_of
from bregsym.checker.univariate.parameters import collapse, require_keys
from bregsym.checker.univariate.witnesses import Instance
from bregsym.language.problem import Problem
from bregsym.language.tree import Node
from bregsym.model.spelling import ONE

REFUTES = {
    "concave": TRAITS,
    "affine": TRAITS[1:],
    "flat": ("strongly_convex",),
    "kink": ("legendre",),
    "slope": ("legendre",),
}
_STEP = Problem(variables={"s": "scalar"})


def check_flaw(problem: Problem, name: str, proof: Proof) -> None:
    require_keys(proof, ["flaw", "data", "line", "proof"])
    flaw = proof["flaw"]
    if name not in REFUTES.get(flaw, ()):
        raise InvalidProofError(f"the flaw {flaw!r:.40} does not refute it")
    line = restrict(problem, proof["data"], proof["line"])
    if claim := claim_of(line, flaw):
        check_proof(claim, proof["proof"])
    elif not _shows(Instance(line, {}), flaw):
        raise InvalidProofError("the kernel does not have this flaw on this line")


def restrict(problem: Problem, data: Mapping[str, str], line: Mapping[str, str]) -> Problem:
    """The kernel and the domain in `s`. Each variable is `s`, `c - s` or a number `c`."""
    check_data(problem, data)
    values = {name: _affine(text) for name, text in line.items()}
    if values.keys() != problem.variables.keys() or not any(v.names for v in values.values()):
        raise InvalidProofError("a line gives each variable a value, and moves one at least")
    values |= {name: _STEP.parse_constant(text) for name, text in data.items()}
    table = {Node("name", name=name): value for name, value in values.items()}
    assert problem.kernel
    kernel, *domain = (
        collapse(tree, arrays=True).substitute(table) for tree in (problem.kernel, *problem.domain)
    )
    return _STEP.replace(smooth=0, kernel=kernel, domain=domain)


def _affine(text: str) -> Node:
    tree, s = _STEP.parse(text), _STEP.parse("s")
    falls = tree.op == "-" and tree.args[1] == s and tree.args[0].rational is not None
    if not (tree == s or falls or tree.rational is not None):
        raise InvalidProofError("on a line, a variable is s, c - s or a rational number c")
    return tree


def claim_of(line: Problem, flaw: str) -> Claim | None:
    """The ordinary claim that states the flaw, if there is one."""
    if flaw == "flat":
        return Claim(line.replace(smooth="s**2 / 2"), "unbounded", "upper", None)
    return Claim(line, "fails", "upper", ONE) if flaw == "concave" else None


def _shows(at: Instance, flaw: str) -> bool:
    pieces = at.pieces
    if flaw == "affine":
        return any(not piece.curvatures()[1] for piece in pieces)
    if flaw == "kink":
        jumps = (at.curves.jumps(at.region, *pair, 1) for pair in pairwise(pieces))
        return any(sign_of(jump) for found in jumps for jump in found)
    ends = [(pieces[end], end) for end in ENDS if pieces and pieces[end].ends[end] is not None]
    return not all(
        is_infinite(piece.derivative(piece.values[1]), piece, end) for piece, end in ends
    )
