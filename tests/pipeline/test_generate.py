import ast
import os
import subprocess
import sys

import numpy as np
import pytest

import bregsym
from bregsym import InputError, Problem


def ridge(weight="lam", **keys):
    """Its step is -C / (weight + 1 / tau)."""
    return Problem(
        kernel="norm(x)**2 / 2",
        regularizer=f"{weight} / 2 * norm(x)**2",
        variables={"x": "vector"},
        data={"lam": "positive"},
        **keys,
    )


def step(solver, lam=1.0):
    return solver.step({"x": np.array([-12.0])}, 1.0, {"lam": lam})["x"][0]


STEP = f"""
import sys, numba.core.event, numpy as np
from bregsym import Problem, generate
with numba.core.event.install_recorder("numba:compile") as compiled:
    x = generate({ridge()!r}).step({{"x": np.array([-12.0])}}, 1.0, {{"lam": float(sys.argv[1])}})
print((float(x["x"][0]), bool(compiled.buffer), "sympy" in sys.modules))
"""


def start(script, *arguments, cache=None):
    environment = {**os.environ, **({"BREGSYM_CACHE": str(cache)} if cache else {})}
    command = [sys.executable, "-c", script, *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment)


def finish(process):
    output, _ = process.communicate()
    assert process.returncode == 0
    return ast.literal_eval(output)


def test_the_cache_serves_other_processes_and_mends_itself(tmp_path):
    racing = [start(STEP, 1, cache=tmp_path) for _ in range(2)]
    assert [finish(process)[0] for process in racing] == pytest.approx([6, 6])
    assert finish(start(STEP, 3, cache=tmp_path)) == (pytest.approx(3), False, False)
    for file in filter(lambda path: path.is_file(), tmp_path.rglob("*")):
        file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])
    assert finish(start(STEP, 5, cache=tmp_path)) == (pytest.approx(2), True, True)


def test_a_new_formula_under_an_old_name_runs_the_new_code(tmp_path):
    path = tmp_path / "solver.py"
    bregsym.generate(ridge(), path)
    assert step(bregsym.load_solver(path)) == pytest.approx(6)
    bregsym.generate(ridge("3 * lam"), path)
    assert step(bregsym.load_solver(path)) == pytest.approx(3)


def test_a_module_runs_without_bregsym_or_sympy(tmp_path):
    bregsym.generate(ridge(smooth="sum(log(1 + exp(x)))"), tmp_path / "solver.py")
    script = """
import sys, numpy as np
sys.modules.update(bregsym=None, sympy=None)
sys.path.insert(0, sys.argv[1])
import solver
out, arguments = np.empty(1), ({"lam": 2.0}, {"n1": 1}, np.float64)
solver.Geometry(*arguments).step(np.array([-12.0]), 1.0, out)
print((float(out[0]), solver.Objective(*arguments).value(out)))
"""
    assert finish(start(script, tmp_path)) == pytest.approx((4, np.logaddexp(0, 4)))
    own, routines = (tmp_path / "solver.py").read_text().split("# General routines")
    assert "class Geometry" in own and "class Objective" in own and own.count("\n") < 150
    assert "class Layout" in routines and "def spectral_norm" not in routines


def test_a_file_that_is_not_ours_or_was_edited_is_kept(tmp_path):
    path = tmp_path / "solver.py"
    bregsym.generate(ridge(), path)
    for text in (path.read_text() + "# my note\n", "precious = 1\n"):
        path.write_text(text)
        with pytest.raises(InputError, match="is kept"):
            bregsym.generate(ridge(), path)
        assert path.read_text() == text


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda text: "raise SystemExit", "not a module"),
        (lambda text: text.replace("FORMAT = 2", "FORMAT = 7"), "format 7"),
        (lambda text: text[: len(text) // 2], "damaged"),
    ],
)
def test_loading_names_what_is_wrong(tmp_path, edit, message):
    path = tmp_path / "solver.py"
    bregsym.generate(ridge(), path)
    path.write_text(edit(path.read_text()))
    with pytest.raises(InputError, match=message):
        bregsym.load_solver(path)


def test_a_title_stays_text():
    title = '"""\nraise SystemExit\n""" 100% \\N{x} \\ \0 \ud800 😀'
    assert bregsym.generate(ridge(title=title)).module.PROBLEM["title"] == title


def test_data_may_have_any_name():
    names = ["lambda", "gamma", "S", "N", "E", "I", "np", "x0", "self", "tau", "len", "λ"]
    problem = Problem(
        smooth=f"({' + '.join(names[:6])}) / 2 * norm(x - data)**2",
        kernel="norm(x)**2 / 2",
        regularizer=f"({' + '.join(names[6:])}) * sum(abs(x))",
        variables={"x": "vector"},
        data={**dict.fromkeys(names, "positive"), "data": "vector"},
    )
    result = bregsym.solve(problem, {**dict.fromkeys(names, 1), "data": [3, 0.5]}, method="bpg")
    assert result.x["x"] == pytest.approx([2, 0])
