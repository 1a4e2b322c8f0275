"""Small problems from formulas, random instances of them, and NumPy references."""

import re

import numpy as np
import sympy

from bregsym.language.numeric import evaluate
from bregsym.language.problem import Problem
from bregsym.model.words import ONE

VARIABLES = {
    **dict.fromkeys(["U", "Z", "S", *(f"W{k}" for k in range(1, 33))], "matrix"),
    **{"x": "vector", "y": "vector", "t": "scalar"},
}
DATA = {
    **dict.fromkeys("ABXY", "matrix"),
    **{"M": "incomplete matrix", "N": "incomplete psd matrix", "G": "psd matrix"},
    **{"K": "symmetric matrix", "P": "nonnegative matrix"},
    **{"b": "vector", "c": "incomplete vector", "mu": "scalar", "lam": "positive"},
}


def pose(smooth, kernel=None, *more, **keys):
    """The problem that declares just the names in these formulas."""
    used = set(re.findall(r"\w+", f"{smooth} {kernel} {more} {keys.get('assume')}"))
    variables = {name: kind for name, kind in VARIABLES.items() if name in used}
    data = {name: kind for name, kind in DATA.items() if name in used}
    return Problem(smooth=smooth, kernel=kernel, variables=variables, data=data, **keys)


def draw(problem, rng, largest=3):
    """Values for all names. Small sizes and sparse entries are where bounds are tight."""
    names = sorted({d for shape in problem.shapes.values() for d in shape})
    sizes = {d: rng.integers(1, largest + 1) for d in names}
    scale = np.exp(rng.normal())
    values = {}
    for name, kind in problem.declared.items():
        shape = tuple(sizes[d] for d in problem.shapes[name])
        value = rng.normal(size=shape) if rng.random() < 0.6 else rng.integers(-1, 2, shape) * 1.0
        value = value * (scale if name in problem.variables else np.exp(rng.normal()))
        value = value @ value.T if kind.psd else value + value.T if kind.symmetric else value
        value = abs(value) + 0.1 * kind.positive if kind.nonnegative else value
        if kind.incomplete:
            missing = rng.random(shape) < 0.3
            missing.flat[0] = False
            value = np.where(missing | missing.T if kind.symmetric else missing, np.nan, value)
        values[name] = np.asarray(value)
    return values


def direction(problem, values, rng):
    return {name: rng.normal(size=values[name].shape) for name in problem.variables}


def curvature(tree, values, heading, step=0.02):
    """The second derivative along `heading`, by central differences of order 8."""
    weights = np.array([-9, 128, -1008, 8064, -14350, 8064, -1008, 128, -9]) / 5040
    line = [
        evaluate(tree, values | {name: values[name] + k * step * h for name, h in heading.items()})
        for k in range(-4, 5)
    ]
    return weights @ line / step**2


def value_of(expression, problem, values):
    """A SymPy expression whose symbols are named by their formulas."""
    atoms = {s: evaluate(problem.parse(s.name), values) for s in expression.free_symbols}
    return float(expression.xreplace({s: sympy.Float(x) for s, x in atoms.items()}))


def polynomial_value(polynomial, problem, values, heading=None):
    sizes = {ONE: 1}
    for name, shape in problem.shapes.items():
        sizes |= zip(shape, values[name].shape, strict=True)

    def matrix(letter):
        shape = sizes[letter.rows], sizes[letter.columns]
        if letter.parts:
            return np.prod([product(part, shape[0]) for part in letter.parts], axis=0)
        if letter.role == "ones":
            return np.ones(shape)
        if letter.role == "direction":
            array = heading[letter.name]
        elif letter.role == "mask":
            array = 1.0 - np.isnan(values[letter.name])
        else:
            array = evaluate(problem.parse(letter.name), values)
        array = array.toarray() if hasattr(array, "toarray") else np.asarray(array)
        return (array.T if letter.transposed else array).reshape(shape)

    def product(word, rows):
        result = np.eye(rows)
        for letter in word:
            result = result @ matrix(letter)
        return result

    return sum(
        value_of(c, problem, values)
        * np.prod([np.trace(product(word, sizes[word[0].rows])) for word in monomial])
        for monomial, c in polynomial.items()
    )


_MATRICES = [
    *("U", "Z", "U", "Z", "S", "A", "B", "M", "G", "K", "P", "N", "eye(U)", "abs(A)"),
    *("outer(x, b)", "outer(x, x)", "outer(c, ones(x))"),
]
_SCALARS = ["2", "0.5", "mu", "lam", "t", "(b @ x)", "trace(U)", "opnorm(A)", "sqrt(3)"]


def random_matrix(rng, depth):
    if depth == 0 or rng.random() < 0.15:
        return rng.choice(_MATRICES)
    forms = ["({} @ {})", "({} @ {})", "({} - {})", "({} + {})", "({} * {})", "{}.T", "({}**2)"]
    forms += [f"({rng.choice(_SCALARS)} * {{}})", f"({{}} - {rng.choice(_SCALARS)})"]
    return rng.choice(forms).format(random_matrix(rng, depth - 1), random_matrix(rng, depth - 1))


def random_objective(rng):
    """A polynomial from a grammar. It may break the language's rules on masks."""
    forms = ["norm({})**2", "norm({})**2", "sum({})", "trace({})", "mean({}**2)", "x @ {} @ b"]
    forms += ["norm({} @ x - c)**2", "trace({})**2", "norm(U)**2 * trace({})", "x @ {} @ x"]
    forms += ["sum(rownorms({})**2)", "norm(colsums({}))**2", "norm(U, Z)**2 * sum({})"]
    terms = [
        f"{rng.choice(['', '', '-', 'mu * ', 'lam * '])}({rng.choice(forms)})".format(
            random_matrix(rng, 2)
        )
        for _ in range(rng.integers(1, 3))
    ]
    return " + ".join([*terms, "trace(U @ Z)"])
