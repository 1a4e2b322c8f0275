import numpy as np
import pytest

from bregsym import solve
from bregsym.catalogue import regularizers
from bregsym.solvers.blocks.extrapolation import Clipped
from bregsym.solvers.blocks.mixing import can_mix, mix
from bregsym.solvers.methods.anchored import inertial
from tests.solvers.cases import MF

PAIR = (("U", 1), ("Z", 0))
L1 = regularizers.apply(MF, "l1")


def factors(seed, dtype=np.float64):
    random = np.random.default_rng(seed)
    shapes = {"U": (40, 4), "Z": (4, 30)}
    return {name: random.normal(size=shape).astype(dtype) for name, shape in shapes.items()}


def planted():
    random = np.random.default_rng(0)
    left, right = random.normal(size=(2, 80, 4)) * (random.random((2, 80, 4)) < 0.3)
    return left @ right.T + 0.1 * random.normal(size=(80, 80))


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize(("lasso", "square"), [(2.0, 0.0), (0.0, 3.0), (2.0, 3.0)])
def test_mixing_keeps_each_product_and_lowers_the_penalty(lasso, square, dtype):
    def penalty():
        U, Z = points[0].values()
        return lasso * abs(U).sum() + square * (U**2).sum() + abs(Z).sum()

    points = factors(0, dtype), factors(1, dtype)
    points[0]["U"][:, 1] += 3 * points[0]["U"][:, 0]
    points[0]["U"][:, 3] = points[0]["Z"][3] = 0
    products, before = [p["U"] @ p["Z"] for p in points], penalty()
    won = mix(PAIR, {"U": Clipped(0.0, lasso, square), "Z": Clipped(lasso=1.0)}, *points)
    assert won > 0.01 and penalty() == pytest.approx((1 - won) * before, rel=1e-5)
    for point, product in zip(points, products, strict=True):
        np.testing.assert_allclose(point["U"] @ point["Z"], product, atol=1e-5)


def test_mixing_squares_ends_at_the_nuclear_norm():
    point = factors(0)
    nuclear = np.linalg.norm(point["U"] @ point["Z"], "nuc")
    for _ in range(20):
        mix(PAIR, dict.fromkeys("UZ", Clipped(square=0.5)), point)
    assert sum((x**2).sum() for x in point.values()) / 2 == pytest.approx(nuclear)


@pytest.mark.parametrize("entry", [0.0, 1e-200, 1e200, np.nan])
def test_a_point_with_no_scale_is_left_alone(entry):
    point = {name: np.full_like(x, entry) for name, x in factors(0).items()}
    with np.errstate(all="ignore"):
        assert mix(PAIR, dict.fromkeys("UZ", Clipped(lasso=1.0)), point) == 0
    np.testing.assert_array_equal(point["U"], entry)


def test_bounded_or_wide_factors_are_not_mixed():
    free = dict.fromkeys("UZ", Clipped(lasso=1.0))
    assert can_mix(PAIR, free, factors(0))
    assert not can_mix(PAIR, free | {"Z": Clipped(lasso=1.0, lower=0.0)}, factors(0))
    assert not can_mix(PAIR, free, factors(0) | {"U": np.ones((3, 4))})


def test_mixing_pays_in_hals(monkeypatch):
    def objectives():
        return solve(L1, {"A": planted(), "lam": 0.2}, rank=4, max_iter=15).history["objective"]

    mixed = objectives()
    monkeypatch.setattr(inertial, "can_mix", lambda *_: False)
    assert np.diff(mixed).max() <= 0 and mixed[-1] < 0.99 * objectives()[-1]


def test_a_run_that_mixes_resumes_bit_for_bit(tmp_path):
    def run(steps, **settings):
        return solve(L1, {"A": planted(), "lam": 0.2}, rank=4, max_iter=steps, tol=0, **settings)

    for steps in range(3, 41, 3):
        resumed = run(steps, checkpoint=tmp_path / "run.npz")
    np.testing.assert_array_equal(resumed.x["U"], run(39).x["U"])
