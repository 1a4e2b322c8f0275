"""Every rule fails closed: it accepts a stored proof, but not once an unknown function appears."""

import copy
import json
from dataclasses import replace
from pathlib import Path

import pytest

from bregsym.checker.certificate import read_certificate
from bregsym.checker.claim import InvalidProofError
from bregsym.checker.rules import check_proof
from bregsym.errors import InputError
from bregsym.language.operations import OPERATIONS, Operation
from bregsym.language.tree import Node

STORED = sorted((Path(__file__).parents[1] / "stored" / "format-1").glob("*.json"))
pytestmark = pytest.mark.parametrize("path", STORED, ids=lambda path: path.stem)


def first_fact(path):
    fact = read_certificate(json.loads(path.read_text())).facts[0]
    check_proof(fact.claim, fact.proof)
    return fact


def with_term(claim, key, term):
    """The claim with `term` added to a formula, and `{x}` a variable."""
    problem = claim.problem
    key = "smooth" if problem.derives_kernel else key
    text = f"{getattr(problem, key)} + {term.format(x=next(iter(problem.variables)))}"
    return replace(claim, problem=problem.replace(**{key: text}))


@pytest.mark.parametrize("key", ["smooth", "kernel"])
@pytest.mark.parametrize("term", ["sum(mystery({x}))", "mystery(norm({x})**2)"])
@pytest.mark.parametrize("signature", [".->.", "*->"])
def test_a_function_of_which_nothing_is_known(path, key, term, signature, monkeypatch):
    monkeypatch.setitem(OPERATIONS, "mystery", Operation("mystery", signature, "x > 0"))
    fact = first_fact(path)
    claim = with_term(fact.claim, key, term)
    with pytest.raises((InvalidProofError, InputError)):
        check_proof(claim, fact.proof)


def test_an_operation_without_a_record(path):
    fact = first_fact(path)
    problem = copy.copy(fact.claim.problem)
    size = problem.parse(f"norm({next(iter(problem.variables))})")
    problem.smooth = Node("+", (problem.smooth, Node("mystery", (size,))))
    with pytest.raises((InvalidProofError, InputError)):
        check_proof(replace(fact.claim, problem=problem), fact.proof)


@pytest.mark.parametrize("term", ["sum(log1p(-{x}**2)) / 10**9", "log1p(-norm({x})**2) / 10**9"])
def test_the_domain_in_a_record_is_respected(path, term):
    fact = first_fact(path)
    claim = with_term(fact.claim, "smooth", term)
    with pytest.raises(InvalidProofError):
        check_proof(claim, fact.proof)
