"""The derived equation, and how a step is shown."""

import numpy as np
import pytest

from bregsym import derive
from bregsym.cli.derive import command
from tests.steps.harness import Case, problem_of


@pytest.mark.parametrize(
    ("kernel", "regularizer", "words"),
    [
        ("norm(x, y)**4", "lam * sum(abs(x))", "a cubic in r"),
        ("norm(x, y)**4", "lam * norm(x)**2 + mu * norm(y)**2", "a quintic in s"),
        ("norm(x, y)**8 + norm(x, y)**4", None, "degree 7 in r"),
        ("norm(x, y)**6 + norm(x, y)**3", None, "a quintic in r"),
    ],
)
def test_the_step_is_a_root_of_the_shown_polynomial(kernel, regularizer, words):
    problem, data = problem_of(kernel, regularizer), {"lam": 0.5, "mu": 2.0}
    step = derive(problem)
    assert words in str(step)
    equation = step.groups[0].equation
    x = Case(problem, {"x": (1,), "y": (1,)}, data).step([-3.0, 4.0], 0.7)
    shrunk = {"x": 2.5 if "abs" in str(regularizer) else 3.0, "y": 4.0}
    values = {**data, "tau": 0.7, "r": np.hypot(*x), "s": x @ x}
    for size, names in equation.norms.items():
        values[size.name] = np.linalg.norm([shrunk[name] for name in names])
    polynomial = equation.polynomial.as_expr()
    assert equation.polynomial.degree() == equation.degree
    residual = polynomial.subs({s: values[s.name] for s in polynomial.free_symbols})
    assert float(residual) == pytest.approx(0, abs=1e-9)


def test_a_closed_form_is_shown_for_each_piece():
    text = str(derive(problem_of(None, "sum(min(abs(x), 1)) + sum(log(1 + abs(y)))")))
    assert "x = (v - 1)/m" in text
    assert "the rising root of" in text
    assert "branch and bound" in " ".join(text.split())


def test_latex_has_balanced_braces_and_the_users_weights():
    text = derive(problem_of(None, "my_weight * sum(svals(U))"))._repr_latex_()
    assert text.count("{") == text.count("}")
    assert r"my\_weight" in text


@pytest.mark.parametrize(("latex", "shown"), [(False, "a cubic in r"), (True, r"\begin{aligned}")])
def test_the_command(latex, shown, capsys):
    command("mf", "norm(U, Z)**4", regularizer="l1", latex=latex)
    assert shown in capsys.readouterr().out


def test_only_the_tightest_conditions_are_shown():
    text = str(derive(problem_of(regularizer="sum(max(x - 1, 0)**2)")))
    assert "where x >= 1:" in text or "where x > 1:" in text
    assert "x > 0 and x >" not in text


def test_latex_has_whole_phrases_and_a_line_for_each_term():
    step = derive(problem_of(regularizer="lam * norm(U)**2 + mu * norm(Z)**2"))
    lines = step._repr_latex_().splitlines()
    assert not any(r" }\text{" in line for line in lines)
    assert not any("P_{1}" in line and "P_{2}" in line for line in lines)
