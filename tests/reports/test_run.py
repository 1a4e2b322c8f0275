import numpy as np
from matplotlib.figure import Figure

from bregsym.language.problem import Problem
from bregsym.reports.run import history_png
from tests.data.results import made_up

PROBLEM = Problem(title=r"50% of $\nonsense{$", variables={"x": "vector"})


def test_the_plot_draws_the_history_on_the_given_axes():
    result, ax = made_up(PROBLEM, {"x": np.ones(2)}), Figure().subplots()
    result.history["objective"] = np.array([1.0, -100])
    assert result.plot(ax) is ax
    assert ax.lines[0].get_ydata().tolist() == [1, -100] and ax.get_yscale() == "linear"


def test_a_title_stays_text_and_a_failed_run_is_drawn(tmp_path):
    result = made_up(PROBLEM, {"x": np.ones(2)})
    result.history = {"objective": np.zeros(2), "stationarity": np.array([np.inf, np.nan])}
    (tmp_path / "plot.png").write_bytes(history_png(result))
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")


def test_html_is_escaped():
    result = made_up(PROBLEM, {"x": np.ones(2)})
    result.notes.append("<script>")
    assert "&lt;script&gt;" in result._repr_html_() and "x (2)" in result._repr_html_()
