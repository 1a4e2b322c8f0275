"""Checks one property of a kernel. The lemmas are those of docs/proofs/kernels.md."""

from functools import lru_cache

from bregsym.checker.claim import Claim, InvalidProofError
from bregsym.checker.kernels import samples
from bregsym.checker.kernels.flaws import check_flaw
from bregsym.checker.kernels.parts import Part, splittings
from bregsym.checker.kernels.profiles import ENDS, is_positive
from bregsym.checker.kernels.traits import TRAITS, Trait
from bregsym.checker.rules import check_proof
from bregsym.checker.univariate.balls import precise
from bregsym.checker.univariate.parameters import require_keys
from bregsym.language.operations import SHAPE_ONLY, operation
from bregsym.language.problem import Problem
from bregsym.language.tree import Node, definite_matrix
from bregsym.model.curvature import Composition, has_convex_kernel
from bregsym.model.spelling import ONE

_LENGTHS = ("abs", "norm", "rownorms", "colnorms")


@precise()
def check_trait(statement: Problem, trait: Trait) -> None:
    """Raises InvalidProofError unless the statement's kernel has, or lacks, the property."""
    if trait.name not in TRAITS or not isinstance(trait.holds, bool):
        raise InvalidProofError(f"a property is one of {', '.join(TRAITS)}, and holds or not")
    if not trait.holds:
        if trait.conditions or trait.modulus is not None:
            raise InvalidProofError("a property that fails has no conditions and no modulus")
        return check_flaw(statement, trait.name, trait.proof)
    problem = assuming(statement, trait.conditions)
    if trait.conditions and not _can_be_met(statement, problem):
        raise InvalidProofError("no data are known that meet its conditions")
    require_keys(trait.proof, ["points", "modulus", "proof"])
    if (trait.modulus is not None) != (trait.name == "strongly_convex"):
        raise InvalidProofError("strong convexity has a modulus, and nothing else has")
    if "proof" in trait.proof:
        shown = _by_claim(problem, trait)
    else:
        shown = trait.name == "convex" and has_convex_kernel(problem)
        shown = shown or any(_by_parts(problem, parts, trait) for parts in convex_sums(problem))
    if not shown:
        raise InvalidProofError("it does not follow from the form of the kernel")
    return None


def assuming(statement: Problem, conditions: tuple[str, ...]) -> Problem:
    for condition in conditions:  # None may narrow the claim by joining two dimensions.
        statement.parse_conditions(condition)
    return statement.replace(assume=[*statement.assume, *conditions])


def _can_be_met(statement: Problem, narrowed: Problem) -> bool:
    """Under conditions that exclude all data, any kernel would have any property."""
    plain = samples.find(statement)
    return (plain is not None and samples.admits(narrowed, plain)) or bool(samples.find(narrowed))


def modulus_claim(problem: Problem, modulus: str) -> Claim:
    """That `h - modulus * |W|^2 / 2` is convex."""
    smooth = f"({problem.parse_constant(modulus)}) * norm({', '.join(problem.variables)})**2 / 2"
    return Claim(problem.replace(smooth=smooth), "holds", "upper", ONE)


@lru_cache(maxsize=8)
def convex_sums(problem: Problem) -> list[list[Part]]:
    """The splittings in which every part is convex."""
    rules = Composition(problem, (*problem.assume, *problem.domain))
    return [
        parts
        for parts in splittings(problem)
        if all(_has_profile(problem, part) or rules.curvature(part.tree).convex for part in parts)
    ]


def _has_profile(problem: Problem, part: Part) -> bool:
    """Whether the part is a convex, differentiable profile of a norm or of entries."""
    if not (part.argument and part.profile and part.profile.is_convex):
        return False
    return all(is_positive(problem, weight) for _, weight in part.argument.weights)


def _by_claim(problem: Problem, trait: Trait) -> bool:
    """Strong convexity by another rule gives all the rest, for a smooth kernel with no domain."""
    modulus = trait.proof["modulus"]
    if trait.modulus not in (None, modulus):
        raise InvalidProofError("the proof is about another modulus")
    needs = check_proof(modulus_claim(problem, modulus), trait.proof["proof"])
    if not set(needs) <= set(map(str, problem.assume)):
        raise InvalidProofError(f"it needs the conditions {', '.join(needs)}")
    if trait.name == "convex" and modulus == "0":
        return True
    assert problem.kernel
    whole = not problem.domain and _is_smooth(problem, problem.kernel)
    positive = is_positive(problem, problem.parse_constant(modulus))
    return positive and (trait.name != "legendre" or whole)


def _by_parts(problem: Problem, parts: list[Part], trait: Trait) -> bool:
    if trait.name == "convex":
        return True
    read = [part for part in parts if _has_profile(problem, part)]
    if trait.modulus is not None:
        modulus = problem.parse_constant(trait.modulus)
        if not is_positive(problem, modulus):
            return False

    def is_curved(part: Part, block: str) -> bool:
        assert part.argument and part.profile
        if (weight := dict(part.argument.weights).get(block)) is None:
            return False
        if trait.modulus is None:
            return part.profile.is_strict
        return part.profile.has_modulus(f"({modulus}) / ({weight})", trait.proof.get("points", []))

    cones = {part.tree: block for part in parts if (block := _log_determinant(problem, part.tree))}
    strict = cones.values() if trait.modulus is None else ()
    if not all(b in strict or any(is_curved(part, b) for part in read) for b in problem.variables):
        return False
    walls = [c for c in problem.domain if str(definite_matrix(c) or "") not in cones.values()]
    return trait.name != "legendre" or (
        all(p in read or p.tree in cones or _is_smooth(problem, p.tree) for p in parts)
        and all(_is_barrier(read, condition) for condition in walls)
    )


def _log_determinant(problem: Problem, tree: Node) -> str | None:
    """X, if the tree is a negative multiple of `logdet(X)` for a posdef variable X."""
    if tree.op != "*" or tree.args[1].op != "logdet":
        return None
    weight, name = tree.args[0], tree.args[1].args[0].name
    posdef = name in problem.variables and problem.variables[name].posdef
    return name if posdef and is_positive(problem, Node("neg", (weight,))) else None


def _is_barrier(parts: list[Part], condition: Node) -> bool:
    """Whether each end of the interval that the condition helps to bound has a steep part."""
    bounded = [part for part in parts if condition in part.domain]
    return any(
        all(
            any(p.profile and p.profile.is_steep(end) for p in bounded if p.argument == argument)
            for end in ENDS
        )
        for argument in dict.fromkeys(part.argument for part in bounded)
    )


def _is_smooth(problem: Problem, node: Node) -> bool:
    """Whether its form makes it differentiable on the whole space."""
    args, fixed = node.args, [arg.names.isdisjoint(problem.variables) for arg in node.args]
    record = operation(node.op)
    if node.names.isdisjoint(problem.variables) or node.op in SHAPE_ONLY:
        return True
    if node.op == "**" and (power := args[1].rational) is not None:
        if args[0].op in _LENGTHS and power > 1:
            args = args[0].args
        elif power < 1 or power.denominator > 1:
            return False
    elif not record.smooth or (record.domain and not (node.op == "/" and fixed[1])):
        return False
    return all(_is_smooth(problem, arg) for arg in args)
