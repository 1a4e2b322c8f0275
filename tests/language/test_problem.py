import contextlib
import pickle

import pytest
import sympy
from hypothesis import given, settings
from hypothesis import strategies as st

from bregsym import InputError, Problem
from bregsym.language import builtin
from bregsym.language.tree import Mask

FILE = """\
title = "Ratings"
smooth = "norm(A - U @ Z)**2 / 2"
kernel = "3 * (norm(U, Z)**2 / 2)**2 + norm(A) * norm(U, Z)**2 / 2"
regularizer = "lam * sum(abs(U))"
constraints = ["0 <= U <= 1", "nnz(Z) <= k"]

[variables]
U = "matrix"
Z = "matrix"

[data]
A = "incomplete matrix"
lam = "positive"
k = "count"
"""


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    path = tmp_path_factory.mktemp("problems") / "problem.toml"

    def write_and_load(content):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return Problem.load(path)

    return write_and_load


def test_shapes_and_the_model_are_inferred(load):
    problem = load(FILE)
    (m, r), (r2, n) = problem.shapes["U"], problem.shapes["Z"]
    assert (r2, problem.shapes["A"], len({m, r, n})) == (r, (m, n), 3)
    assert str(problem.model) == "U @ Z"
    assert list(map(str, problem.constraints)) == ["0 <= U", "U <= 1", "nnz(Z) <= k"]


def test_a_file_saved_on_windows_is_the_same_problem(load):
    assert load("\ufeff" + FILE.replace("\n", "\r\n")) == load(FILE)


@pytest.mark.parametrize("name", builtin.shipped())
def test_a_problem_survives_its_keys_and_pickling(name):
    problem = Problem.load(name)
    assert Problem(**problem.to_dict()).smooth == problem.smooth
    assert pickle.loads(pickle.dumps(problem)) == problem


def test_a_statement_forgets_sizes_that_only_the_regularizer_forces():
    problem = Problem.load("completion").replace(regularizer="lam * trace(U)")
    assert len(set(problem.shapes["U"])) == 1
    assert len(set(problem.statement().shapes["U"])) == 2
    assert list(problem.statement().data) == ["A"]


def test_a_constant_cannot_narrow_the_claim():
    problem = Problem.load("mf")
    with pytest.raises(InputError, match="may differ"):
        problem.parse_constant("trace(A)")
    with pytest.raises(InputError, match="only data"):
        problem.parse_constant("norm(U)")


@pytest.mark.parametrize(
    ("formula", "mask"),
    [
        ("A - A + U @ Z", Mask("A")),
        ("exp(0 * A).T", Mask("A", transposed=True)),
        ("A @ Z.T", None),
        ("sum(A) * U @ Z", None),
    ],
)
def test_a_mask_reaches_through_entrywise_operations_only(formula, mask):
    assert Problem.load("completion").parse(formula).mask == mask


@pytest.mark.parametrize("name", ["lambda", "gamma", "S", "N", "E", "I", "pi", "sum", "λ"])
def test_any_declared_name_is_the_users_own(name):
    problem = Problem(smooth=f"{name} * sum(x)", variables={"x": "vector"}, data={name: "positive"})
    assert problem.smooth.names == {name, "x"}


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("regularizer =", "regulariser =", "Did you mean 'regularizer'"),
        ('"incomplete matrix"', '"incomplet matrix"', "Did you mean 'incomplete'"),
        ('"positive"', "0.1", "needs a kind"),
        ('U = "matrix"', 'U = "nonnegative matrix"', "constraints"),
        ('k = "count"', 'k = "count"\nU = "matrix"', "declared twice"),
        ('k = "count"', 'k = "count"\ndomain = ["U > 0"]', "above the first"),
        ('k = "count"', 'k = "count"\n"a b" = "count"', "cannot be a name"),
        ("norm(A - U @ Z)**2", "(A - U @ Z)**2", "not a scalar"),
        ("norm(A - U @ Z)", "norm(A - A.T)", "two incomplete"),
        ("abs(U)", "U + rowsums(U)", "only scalars broadcast"),
        ('"nnz(Z) <= k"', '"nnz(Z)"', "expected a comparison"),
        ('"Ratings"', "Ratings", "line 1"),
    ],
)
def test_a_fault_in_a_file_is_named(load, old, new, message):
    with pytest.raises(InputError, match=message):
        load(FILE.replace(old, new))


def test_a_missing_problem_gets_a_suggestion():
    with pytest.raises(InputError, match="Did you mean 'completion'"):
        Problem.load("completon")
    with pytest.raises(InputError, match="depth"):
        Problem.load("deep-100000")


@settings(max_examples=300)
@given(st.data())
def test_a_mangled_file_is_read_or_refused_with_a_message(load, data):
    content = FILE.encode()
    pieces = [b"(", b")", b"**", b'"', b"[", b"=", b"\n", b"9e9", b".T", b"@", b"svals(U)", b"<"]
    for _ in range(data.draw(st.integers(1, 3))):
        start = data.draw(st.integers(0, len(content)))
        piece = data.draw(st.sampled_from(pieces) | st.binary(max_size=2))
        content = content[:start] + piece + content[start + data.draw(st.integers(0, 4)) :]
    with contextlib.suppress(InputError):
        problem = load(content)
        assert Problem(**problem.to_dict()) == problem


def test_formulas_may_be_sympy_expressions():
    x, weight = sympy.symbols("x lambda")
    smooth = weight * sympy.Piecewise((x**2 / 2, sympy.Abs(x) <= 1), (sympy.E, True))
    problem = Problem(
        smooth=smooth, domain=[x > 0], variables={"x": "scalar"}, data={"lambda": "positive"}
    )
    assert str(problem.smooth) == "lambda * where(abs(x) <= 1, x**2 / 2, exp(1))"
    U = sympy.MatrixSymbol("U", 3, 2)
    problem = Problem(smooth=sympy.Trace((U.T * U) ** 2) / 4, variables={"U": "matrix"})
    assert str(problem.smooth) == "trace(U.T @ U @ (U.T @ U)) / 4"
