"""Enclosures and signs, against mpmath, whose numbers neither overflow nor underflow."""

from types import SimpleNamespace

import mpmath
import numpy as np
import pytest

from bregsym.runtime.steps.enclosures import Enclosure
from bregsym.runtime.steps.signs import never_negative, sign_changes

EXACT = SimpleNamespace(**vars(mpmath), arctan=mpmath.atan)
FORMULAS = [
    lambda x, m: x**5 * m.exp(-(x**2)) - m.exp(-3 * abs(x)),
    lambda x, m: m.exp(2 * x) - 3 * m.exp(x) + x**7,
    lambda x, m: (x**4 + 1) / (x**6 - 2) - 1 / x,
    lambda x, m: m.log1p(x**8) * m.expm1(-(x**4)) / m.sqrt(abs(x)),
    lambda x, m: m.log(1 + m.exp(x)) - m.tanh(x**3) * m.arctan(x),
    lambda x, m: m.sin(x) * m.cos(3 * x) + abs(x) ** 1.5 * m.cosh(x / 8),
]


@pytest.mark.parametrize("formula", FORMULAS)
def test_an_enclosure_holds_the_exact_values(formula):
    rng = np.random.default_rng(0)
    powers = np.r_[rng.uniform(-150, 150, 60), rng.uniform(-3, 4, 60)]
    x = rng.choice([-1, 1], 120) * 10**powers
    width = np.abs(x) * rng.choice([0, 1e-9, 0.3], 120)
    with np.errstate(all="ignore"):
        found = formula(Enclosure(x - width, x + width), np)
    with mpmath.workdps(350):
        for k, point in enumerate(x + width * rng.choice([-1, 0.3, 1], 120)):
            value = formula(mpmath.mpf(point), EXACT)
            assert found.low[k] <= value <= found.high[k], point
            assert found.least[k] <= mpmath.log(abs(value)) <= found.most[k], point


def test_an_unknown_function_is_refused():
    with pytest.raises(TypeError):
        np.tan(Enclosure(1.0, 2.0))


def test_a_sign_change_between_two_terms_that_underflow():
    ((low, high),) = sign_changes(lambda x: np.exp(-((x - 500) ** 2)) - np.exp(-(x**2)), 1, 1e3)
    assert [low, high] == pytest.approx([250, 250], rel=1e-12)


def test_a_sign_that_rounding_hides_is_left_open():
    (low, high), *_ = sign_changes(lambda x: x + np.sqrt(x**2 + 1), -np.inf, 0)
    assert low == -1e150
    assert -1e8 < high < -1


def test_a_dip_between_samples_or_beyond_underflow_is_found():
    assert not never_negative(lambda x: 1 - 2 * np.exp(-1e8 * (x - 77.7) ** 2), 0, np.inf)
    assert not never_negative(lambda x: (1000 - x) * np.exp(-x), 0, np.inf)
    assert never_negative(lambda x: 1 - np.tanh(x) ** 2, 0, np.inf)


def test_a_sign_that_cannot_be_shown_is_refused():
    with pytest.raises(ArithmeticError, match="cannot be shown"):
        never_negative(lambda x: np.sqrt(x**2 + 1) - x, 0, np.inf)
