import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bregsym.checker.claim import InvalidProofError
from bregsym.checker.contractions.features import pairing, project, read_feature
from bregsym.model.traces import Expander, second_derivative
from bregsym.prover.contractions.formulas import spell_feature
from bregsym.prover.contractions.groups import groups
from tests.checker.contractions.tools import tensor, trace_value
from tests.checker.norms.tools import pose

PROBLEM = pose("t**2 * norm(U @ S @ S @ x)**2")
BLOCKS = {name: Expander(PROBLEM).letter(name) for name in PROBLEM.variables}
SHAPES = {"U": (2, 3), "S": (3, 3), "x": (3,), "t": ()}


@pytest.fixture(scope="module")
def found():
    support = second_derivative(Expander(PROBLEM).polynomial(PROBLEM.parse("norm(U, S, x, t)**6")))
    return groups(list(BLOCKS.values()), list(support), repeats=2)


@settings(max_examples=200)
@given(seed=st.integers(0, 2**32))
def test_inner_products_agree_with_explicit_tensors(found, seed):
    rng = np.random.default_rng(seed)
    arrays = {mark + name: rng.normal(size=SHAPES[name]) for name in SHAPES for mark in ("", "~")}
    group = found[rng.integers(len(found))]
    texts = [spell_feature(group.features[k]) for k in rng.integers(len(group.features), size=2)]
    left, right = (tensor(text, arrays) for text in texts)
    for i, j, sign in group.swaps:
        right = right + sign * np.swapaxes(right, i, j)
    first, second = (read_feature(" ".join(rng.permutation(t.split())), BLOCKS) for t in texts)
    product = pairing(first, project(second, group.swaps))
    assert trace_value(product, arrays) == pytest.approx(np.sum(left * right), abs=1e-8)


@pytest.mark.parametrize(
    "text",
    [
        "U[a,0] S[a,1]",  # The rows of U need not match those of S.
        "U[a,a]",
        "U[0,a]",
        "S[a,a] x[a]",
        "S[0,0]",
        "U[0,2]",
        "U[0]",
        "x[0,1]",
        "t[0]",
        "x[]",
        "V[0,1]",
        "U[0,1]  x[2]",
        "",
        " ".join(["t[]"] * 13),
        ["U[0,1]"],
    ],
)
def test_ill_typed_features_are_refused(text):
    with pytest.raises(InvalidProofError):
        read_feature(text, BLOCKS)
