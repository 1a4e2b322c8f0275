"""The domain must be open and convex, or second derivatives say nothing of Bregman distances."""

from bregsym.checker.claim import InvalidProofError
from bregsym.language.problem import Problem
from bregsym.language.tree import definite_matrix
from bregsym.model.curvature import Composition
from bregsym.model.signs import larger_first
from bregsym.model.spelling import blocks_in
from bregsym.model.symmetry import is_symmetric


def check_domain(problem: Problem) -> None:
    """Raises unless each condition reads `convex < concave`, entry by entry, or says that a
    symmetric matrix, which is affine in the variables, is positive definite.

    That the domain is not empty is shown by a point of it: see `witness.instance.check_inside`.
    """
    composition = Composition(problem, problem.assume)
    for condition in problem.domain:
        if condition.names.isdisjoint(problem.variables):
            raise InvalidProofError(f"domain: {condition} has no variable. Move it to `assume`.")
        if condition.op not in ("<", ">"):
            raise InvalidProofError(
                f"domain: {condition} does not give an open, convex set. Use '<' or '>', "
                "and put closed sets in `constraints`."
            )
        matrix = definite_matrix(condition)
        if matrix and all(composition.curvature(matrix)) and is_symmetric(problem, matrix):
            continue
        for node in (node for node in condition.walk() if node.op in ("logdet", "inv")):
            if blocks_in(problem, node) and not is_symmetric(problem, node.args[0]):
                raise InvalidProofError(
                    f"domain: {condition} is not provably open, because {node.args[0]} is not "
                    "symmetric by its form. Declare a variable as a 'posdef matrix'."
                )
        large, small = larger_first(condition)
        if not (composition.curvature(small).convex and composition.curvature(large).concave):
            raise InvalidProofError(
                f"domain: {condition} is not provably convex. Write each condition as "
                "convex < concave, such as x > 0, A @ x < b, x**2 < 1 or norm(x) < 1."
            )
