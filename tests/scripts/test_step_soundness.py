"""A seeded part of scripts/soundness, and that its reference catches a wrong step."""

import numpy as np
import pytest

from scripts.step_soundness import KERNELS, Reference, check_formula, draw_data


@pytest.mark.parametrize("seed", [1, 2, 3, 5, 6, 7, 8, 12])
def test_drawn_steps_are_right(seed):
    assert [told for outcome, told in check_formula(seed, 10) if outcome != "right"] == []


def test_a_local_minimum_and_an_infeasible_point_are_caught():
    """The well at 44 is 0.1 wide, and lowers the objective by 1."""
    data, target = draw_data(np.random.default_rng(0), 2) | {"a": 44.0}, np.array([44.9, 1.0])
    reference = Reference("-exp(-50 * (x - a)**2)", KERNELS[0], ("x >= 0",), data, -target, 1.0)
    with np.errstate(all="ignore"):
        assert "is lower" in reference.fault(target, target)
        assert "not feasible" in reference.fault(-target, target)
