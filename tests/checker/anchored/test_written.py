"""Written and derived anchored kernels: what is proved holds at random points, and no more."""

import copy
import json
import shutil
import subprocess
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from bregsym import Problem, check, verify
from bregsym.checker.certificate import establish, read_certificate
from bregsym.checker.claim import Claim, InvalidProofError
from bregsym.language.numeric import evaluate
from bregsym.prover.anchored import frozen, search, witness
from bregsym.prover.interface import Budget, Question
from bregsym.reports.verdict_latex import document
from tests.checker.anchored.claims import DERIVED, WRITTEN, E, factors, linear, scalar


def proof_of(problem, L=1, provers=(search, frozen)):
    question = Question(problem, ("upper",), problem.parse_constant(L))
    return next((f for prover in provers for f in prover.search(question, Budget(300))), None)


def draw(problem, rng):
    """Data, an anchor and a point that differ as the update allows."""
    sizes = {d: rng.integers(1, 4) for shape in problem.shapes.values() for d in shape}

    def array(name):
        kind, shape = problem.declared[name], [sizes[d] for d in problem.shapes[name]]
        value = rng.normal(size=shape) * rng.choice([0.1, 1, 3])
        value = (
            abs(value)
            if kind.nonnegative or (name in problem.variables and problem.domain)
            else value
        )
        value = value @ value.T if kind.symmetric else value
        missing = kind.incomplete & (rng.random(shape) < 0.3)
        return np.where(missing & ~np.all(missing), np.nan, value)

    anchor = {name: array(name) for name in problem.declared}
    point, names = dict(anchor), list(problem.variables)
    for name in names if problem.update == "joint" else [rng.choice(names)]:
        free = np.arange(anchor[name].size).reshape(anchor[name].shape)
        free = (free == rng.integers(anchor[name].size)) | (problem.update != "entries")
        point[name] = anchor[name] + free * rng.choice([0.05, 1]) * (array(name) - anchor[name])
    return anchor, point


def distance(tree, problem, anchor, point):
    def value(s):
        moved = {n: anchor[n] + s * (point[n] - anchor[n]) for n in problem.variables}
        return evaluate(tree, anchor | moved, anchor=anchor)

    derivative = (8 * (value(1e-5) - value(-1e-5)) - value(2e-5) + value(-2e-5)) / 12e-5
    return value(1) - value(0) - derivative, abs(value(0)) + abs(value(1))


def assert_holds(problem):
    rng = np.random.default_rng(0)
    for _ in range(8):
        ends = draw(problem, rng)
        (f, size), (h, other) = (
            distance(t, problem, *ends) for t in (problem.smooth, problem.kernel)
        )
        assert f <= h + 1e-8 * (1 + size + other)


@pytest.mark.parametrize("name", WRITTEN)
def test_a_written_kernel_is_proved_and_its_proof_serves_no_tenth(name):
    problem = WRITTEN[name]
    found = proof_of(problem)
    establish(found.claim, found.proof)
    assert_holds(problem)
    with pytest.raises(InvalidProofError):
        establish(replace(found.claim, constant=problem.parse("0.1")), found.proof)


@pytest.mark.parametrize("name", DERIVED)
def test_a_joint_kernel_is_derived(name):
    ((found,),) = search.kernels(DERIVED[name].statement(), Budget(300))
    assert found.claim.constant.rational == 1
    assert_holds(found.claim.problem)


NEAR_MISSES = {
    "another order": WRITTEN["itakura-saito"].replace(smooth="sum(A / (U @ Z)**2)"),
    "another mask": WRITTEN["hals with a mask"].replace(smooth="norm(U @ Z)**2 + 0 * sum(A)"),
    "a block of entries": WRITTEN["coordinates"].replace(update="blocks"),
    "all blocks at once": WRITTEN["als"].replace(update="joint"),
    "a signed matrix": WRITTEN["lee-seung for squares"].replace(domain=["U > 0"]),
    "a lighter weight": WRITTEN["huber"].replace(
        kernel="sum(at(d**2 / max(d, abs(b - A @ x))**2) * (A @ x)**2) / 2"
    ),
    "a guarded weight": WRITTEN["jaakkola-jordan"].replace(smooth="sum(softplus(1.1 * A @ x))"),
    "a weight that moves": scalar("log(1 + x**2)", "x**2 / (1 + x**2) + at(0)"),
    "a kink": scalar("abs(x) + x**2", "at(1 + x**2) * x**2"),
    "a pole at some anchor": scalar("x**2", "at(1 + 1 / x**2) * x**2"),
    "a signed square": linear("sum(x)**2", "at(2) * (b @ x) * sum(x)", data={"b": "vector"}),
    "a frozen pole": factors(f"norm({E})**2", "norm(U @ Z)**2 * at(1 + 1 / norm(U, Z))", "blocks"),
}


@pytest.mark.parametrize("name", NEAR_MISSES)
def test_a_near_miss_is_not_proved(name):
    assert proof_of(NEAR_MISSES[name]) is None


@pytest.mark.parametrize("name", ["another order", "a block of entries", "a guarded weight"])
def test_a_near_miss_is_refuted_at_an_exact_anchor_and_point(name):
    problem = NEAR_MISSES[name]
    found = proof_of(problem, provers=[witness])
    establish(found.claim, found.proof)
    exact = np.vectorize(lambda text: evaluate(problem.parse(text), {}), otypes=[float])
    data, anchor, point = (
        {name: exact(value) for name, value in found.proof[part].items()}
        for part in ("data", "anchor", "point")
    )
    f, h = (
        distance(t, problem, data | anchor, data | point)[0]
        for t in (problem.smooth, problem.kernel)
    )
    assert f > h


def test_a_witness_must_move_as_the_update_says():
    problem = NEAR_MISSES["a block of entries"]
    found = proof_of(problem, provers=[witness])
    claim = Claim(problem.replace(update="entries"), "fails", "upper", found.claim.constant)
    with pytest.raises(InvalidProofError, match="does not move so much"):
        establish(claim, found.proof)


def test_a_witness_sees_the_jump_of_a_kernel_that_is_constant_near_the_anchor():
    problem = scalar("where(x > 1, 1, 0) + 0 * x", "where(x > 1, 1, 0)").replace(update="blocks")
    move = {"rule": "move", "data": {}, "anchor": {"x": "0"}, "point": {"x": "2"}}
    establish(Claim(problem, "fails", "upper", problem.parse("1 / 2")), move)
    with pytest.raises(InvalidProofError, match="do not show"):
        establish(Claim(problem, "fails", "upper", problem.parse("1")), move)


def test_a_weight_must_be_defined_at_every_anchor_wherever_its_at_stands():
    def problem(domain):
        return linear("sum(log(1 + x**2)) / 2", "(1 + norm(log(at(x)))**2) * sum(x**2)", domain)

    proof = proof_of(problem(["x > 0"]), provers=[frozen]).proof
    with pytest.raises(InvalidProofError, match="whole domain"):
        establish(Claim(problem(None), "holds", "upper", problem(None).parse("1")), proof)


def altered(value):
    """Copies of a proof with one part changed or left out."""
    if isinstance(value, dict | list):
        for key in list(value) if isinstance(value, dict) else range(len(value)):
            for part in altered(value[key]):
                (changed := copy.copy(value))[key] = part
                yield changed
            del (changed := copy.copy(value))[key]
            yield changed
    else:
        yield from ("0", "1 / 2", "exact", "gram", "jensen", "rows", not value)


@pytest.mark.parametrize("name", ["smart", "als", "rows with another split"])
def test_no_altered_proof_establishes_a_false_constant(name):
    found = proof_of(WRITTEN[name])
    false, accepted = replace(found.claim, constant=WRITTEN[name].parse("0.3")), []
    for proof in altered(found.proof):
        with suppress(Exception):
            accepted.append(establish(false, proof))
    assert not accepted


def test_block_proofs_do_not_add_up_to_a_joint_one():
    record = verify(WRITTEN["als"], L=1).certificate
    assert check(record).verdict == "proved"
    record["statement"]["update"] = "joint"
    assert not check(record).valid


def test_the_best_constant_is_bracketed_and_shown():
    answer = verify(WRITTEN["richardson-lucy respelled"].replace(smooth="-3 * b @ log(A @ x)"))
    assert answer.to_dict()["upper"] == {"proved": "3", "at_least": "3"}
    assert answer.to_dict()["conditions"] == ["rowsums(A) > 0"]
    assert check(answer.certificate).valid
    assert "Jensen" in answer.latex()
    assert answer.plot().axes


def test_no_constant_exists_for_the_curvature_at_the_anchor():
    answer = verify(scalar("x**4", "at(12 * x**2 + 1) * x**2 / 2"))
    assert answer.verdict == "refuted"
    assert answer.to_dict()["witness"].keys() >= {"anchor", "point"}


def test_both_sides_and_a_fixed_kernel_for_blocks():
    assert verify(WRITTEN["als"], L=1, side="both").verdict == "proved"
    assert verify(scalar("-x**4", "at(x**2) * x**2"), L=1, side="both").verdict == "refuted"
    answer = verify(Problem.load("mf").replace(update="blocks"), L=1)
    assert not answer.statement.kernel.anchored
    assert check(answer.certificate).verdict == "proved"


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_the_proof_by_each_lemma_compiles(tmp_path):
    stored = sorted((Path(__file__).parents[2] / "stored" / "format-1").glob("*.json"))
    known = [read_certificate(json.loads(path.read_text())) for path in stored]
    texts = [document(each) for each in known if each.statement.anchored]
    assert len(texts) == 7
    bodies = [text.split(r"{document}")[1].removesuffix(r"\end") for text in texts[1:]]
    whole = texts[0].replace(r"\end{document}", "".join(bodies) + r"\end{document}")
    (tmp_path / "p.tex").write_text(whole)
    command = ["pdflatex", "-halt-on-error", "-interaction=batchmode", "p.tex"]
    assert subprocess.run(command, cwd=tmp_path, check=False, timeout=120).returncode == 0


def test_a_weight_with_a_pole_is_named():
    problem = WRITTEN["huber"].replace(kernel="sum(at(min(1, d / abs(A @ x - b))) * (A @ x)**2)")
    budget = Budget(300)
    assert not list(search.search(Question(problem, ("upper",), problem.parse("1")), budget))
    assert "A @ x - b != 0 is not seen" in budget.notes[0]
