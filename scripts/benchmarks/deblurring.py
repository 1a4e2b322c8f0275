"""The products that Poisson deblurring by FFT takes to overtake Richardson and Lucy's method."""

from collections.abc import Iterator

import numpy as np
from scipy import fft
from scipy.sparse.linalg import LinearOperator

import bregsym
from bregsym.solvers.contract import Array
from scripts.benchmarks.figures import Bench, Figure, digits

_ITERATIONS, _GOAL = 1000, 400


def products(bench: Bench) -> Iterator[Figure]:
    """Every product counts: the probes, the start and the stopping test too."""
    size = 64 if bench.quick else 256
    for name, image in _images(size).items():
        count = _count(image, width=2.0)
        measure = f"products to {_ITERATIONS:,} iterations' objective, {size} x {size}, {name}"
        against, ratio = f"{2 * _ITERATIONS:,}, Richardson-Lucy", digits(2 * _ITERATIONS / count)
        goal = f"≥ {2 * _ITERATIONS / _GOAL:g}"
        yield Figure("passes", measure, f"{count:g}", against, ratio, goal, count <= _GOAL)


def _images(size: int) -> dict[str, Array]:
    from sklearn.datasets import load_sample_image

    random = np.random.default_rng(0)
    y, x = np.mgrid[-1 : 1 : size * 1j, -1 : 1 : size * 1j]
    stars = (random.random(x.shape) < 0.005) * random.exponential(4000, x.shape)
    return {
        "a photograph": load_sample_image("china.jpg").mean(axis=2)[100:, 100:][:size, :size],
        "shapes on black": 100.0 * (x**2 + y**2 < 0.5) + 100 * (abs(x - 0.2) + abs(y) < 0.3),
        "stars": 2 + stars,
    }


def _count(image: Array, width: float) -> float:
    line = np.exp(-((fft.fftfreq(len(image), 1 / len(image)) / width) ** 2) / 2)
    spectrum, calls = fft.rfft2(np.outer(line, line) / line.sum() ** 2), []

    def blur(x: Array) -> Array:
        calls.append(None)
        return fft.irfft2(spectrum * fft.rfft2(x.reshape(image.shape))).ravel()

    b = np.random.default_rng(0).poisson(np.maximum(blur(image), 0)).astype(float)
    x, lit = np.full(b.size, b.mean()), b > 0
    for _ in range(_ITERATIONS):
        x = x * np.maximum(blur(np.divide(b, blur(x), out=np.zeros_like(b), where=lit)), 0)
    target = blur(x).sum() - b[lit] @ np.log(blur(x)[lit])
    data = {"A": LinearOperator((b.size, b.size), blur, blur, dtype=float), "b": b}
    calls.clear()
    result = bregsym.solve("poisson", data, callback=lambda now: now.objective <= target)
    return len(calls) if result.objective <= target else np.inf
