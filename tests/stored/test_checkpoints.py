"""Checkpoints that were written in format 1, after 5 iterations of each of these runs."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from bregsym import InputError, solve

FOLDER = Path(__file__).parent / "format-1" / "checkpoints"
A = np.array([[1, 0], [2, 1], [0, 3], [1, 1], [4, 1.0]]) @ [[1, 0, 2, 1], [0, 2, 1, 3]]
COUNTS = A @ [1, 2, 3, 4]
RUNS = {  # The problem, its data, the settings, and the least objective.
    "mf": ("mf", {"A": A}, {"rank": 1}, np.linalg.svd(A)[1][1] ** 2 / 2),
    "nmf": ("nmf", {"A": A}, {"rank": 2}, 0),
    "poisson": ("poisson", {"A": A, "b": COUNTS}, {}, np.sum(COUNTS - COUNTS * np.log(COUNTS))),
    "cocain": ("mf", {"A": A}, {"rank": 2, "method": "cocain"}, 0),
    "saga": ("mf", {"A": A}, {"rank": 2, "method": "bpg-saga"}, 0),
    "am": ("nmf", {"A": A}, {"rank": 2, "method": "am"}, 0),
}


@pytest.mark.parametrize("name", RUNS)
def test_a_checkpoint_of_format_1_resumes(name, tmp_path):
    problem, data, settings, optimum = RUNS[name]
    path = shutil.copy(FOLDER / f"{name}.npz", tmp_path)
    with np.load(path) as saved:
        history = saved["history"][:6, 0]
    with pytest.raises(InputError, match="differs in its seed"):
        solve(problem, data, checkpoint=path, seed=1, **settings)
    assert solve(problem, data, checkpoint=path, max_iter=6, **settings).iterations == 6
    result = solve(problem, data, checkpoint=path, **settings)
    np.testing.assert_array_equal(result.history["objective"][:6], history)
    assert result.objective == pytest.approx(optimum, abs=1e-6)
