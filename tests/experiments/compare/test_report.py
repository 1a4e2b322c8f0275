import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from bregsym.experiments.compare.comparison import Comparison
from bregsym.experiments.compare.outcomes import Case, Outcome
from bregsym.experiments.compare.plot import draw

LABEL = '=$\\bad{$ "a",\n[red]\x1b'


def outcome(method, objective, kernel="", lam=1.0):
    steps = np.arange(1.0, len(objective) + 1)
    history = {"objective": np.array(objective, float), "seconds": steps / 10}
    history |= {"stationarity": 1 / steps, "test_rmse": np.where(steps == 2, np.nan, 1 / steps)}
    return Outcome(Case(method, kernel, {"lam": lam}, 0), "max_iter", "", history=history)


RUNS = [
    outcome("fast", [900, 100.9, 100], LABEL),
    outcome("slow", [900, 500, 101.1]),
    Outcome(Case("broken", "", {"lam": 1.0}, 0), "failed", "no memory"),
]
COMPARISON = Comparison(LABEL, RUNS)


def test_runs_are_measured_against_the_lowest_objective_at_their_own_weights():
    rows = Comparison("", [*RUNS, outcome("slow", [900, 800, 700], lam=2.0)]).rows()
    assert [row["iterations_to_near"] for row in rows] == [1, None, None, 2]
    assert [row["seconds_to_near"] for row in rows] == [0.2, None, None, 0.3]


def test_the_panels_show_the_histories():
    panels = draw(COMPARISON, "lam = 1", Figure()).axes
    slow = [np.array(axes.lines[1].get_data()) for axes in panels]
    assert np.allclose(slow[0], [[0, 1, 2], [800, 400, 1.1]])
    assert np.allclose(slow[1], [[0.1, 0.2, 0.3], [800, 400, 1.1]])
    assert np.allclose(slow[2], [[0, 2], [1, 1 / 3]])
    assert np.allclose(slow[3], [[0.1, 0.3], [1, 1 / 3]])


def test_text_stays_text_and_only_our_files_are_replaced(tmp_path):
    (tmp_path / "comparison-notes.png").write_text("mine")
    (tmp_path / "comparison-2.png").write_text("bregsym compare")
    COMPARISON.save(tmp_path)
    names = ["comparison-notes.png", "comparison.png", "history.csv", "runs.csv"]
    assert sorted(path.name for path in tmp_path.iterdir()) == names
    runs, history = (pd.read_csv(tmp_path / name) for name in ("runs.csv", "history.csv"))
    assert runs["kernel_label"][0] == history["kernel_label"][0] == f"'{LABEL}"
    assert history["objective"].tolist() == [900, 100.9, 100, 900, 500, 101.1]
    assert "\x1b" not in repr(COMPARISON) and "broken: no memory" in repr(COMPARISON)
    Comparison("", []).save(tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == names[:1]


def test_runs_with_no_finite_objective_are_reported_too(tmp_path):
    comparison = Comparison("", [RUNS[2], outcome("overflow", [np.inf], lam=2.0)])
    comparison.save(tmp_path)
    assert [row["objective"] for row in comparison.rows()] == [None, None]
    assert len(list(tmp_path.glob("*.png"))) == 2
