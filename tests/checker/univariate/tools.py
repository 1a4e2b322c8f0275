"""Problems in one variable, random formulas, and a reference in mpmath."""

import operator

import mpmath
from hypothesis import strategies as st

from bregsym.checker.certificate import establish
from bregsym.checker.claim import Claim, InvalidProofError
from bregsym.language.problem import Problem
from bregsym.prover.interface import Budget, Question

mp = mpmath.mp.clone()
mp.dps = 150
QUARTIC = "x**4 / 4 + x**2 / 2"

_OPERATIONS = {
    **{name: getattr(mp, name) for name in ("sqrt", "exp", "log", "sin", "cos", "tanh", "atan")},
    **{"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv},
    **{"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge},
    **{"**": operator.pow, "neg": operator.neg, "abs": abs, "minimum": min, "maximum": max},
    **{"!=": operator.ne, "==": operator.eq, "pi": lambda: +mp.pi},
    **{name: getattr(mp, name) for name in ("sinh", "cosh", "log1p", "expm1")},
    "softplus": lambda x: mp.log1p(mp.exp(x)),
    "cbrt": lambda x: mp.sign(x) * mp.cbrt(abs(x)),
}


def scalar(smooth, kernel="x**2 / 2", domain=(), assume=(), unknowns=(), **data):
    keys = {"domain": list(domain), "assume": list(assume), "unknowns": list(unknowns)}
    return Problem(smooth=smooth, kernel=kernel, variables={"x": "scalar"}, data=data, **keys)


def value(node, **values):
    """Raises ArithmeticError where the formula has no real value."""
    if node.op == "number":
        return mp.mpf(node.value.numerator) / node.value.denominator
    if node.op == "name":
        return mp.mpf(values[node.name])
    if node.op == "where":
        return value(node.args[1 if value(node.args[0], **values) else 2], **values)
    result = _OPERATIONS[node.op](*(value(arg, **values) for arg in node.args))
    if isinstance(result, mp.mpc) or not mp.isfinite(result):
        raise ArithmeticError(str(node))
    return result


def number(text):
    return value(scalar("x").parse(text))


def derivative(node, x, order, **data):
    step = mp.mpf(10) ** -40 * (abs(x) or 1)
    return mp.diff(lambda x: value(node, x=x, **data), x, order, h=step)


def distance(node, x, y, **data):
    rise = value(node, x=x, **data) - value(node, x=y, **data)
    return rise - derivative(node, y, 1, **data) * (x - y)


def accepts(problem, kind, side, constant, **proof):
    claim = Claim(problem, kind, side, constant and problem.parse_constant(constant))
    try:
        establish(claim, proof)
    except InvalidProofError:
        return False
    return True


def facts(prover, problem, constant=None, sides=("upper", "lower")):
    """What a prover finds, by side and kind. Each finding must pass the checker."""
    question = Question(problem, sides, constant and problem.parse_constant(constant))
    found = [establish(f.claim, f.proof) for f in prover.search(question, Budget(60))]
    return {(fact.claim.side, fact.claim.kind): fact for fact in found}


def kernel_facts(prover, problem):
    (found,) = prover.kernels(problem, Budget(60))
    return [establish(finding.claim, finding.proof) for finding in found]


_UNARY = (
    *(f"{name}({{}})" for name in ("abs", "sqrt", "cbrt", "log", "sin", "cos", "tanh", "atan")),
    *("({})**2", "({})**3", "abs({})**2.5", "abs({})**1.5", "1 / ({})", "exp(-({})**2)"),
    *("log(1 + ({})**2)", "sqrt(1 + ({})**2)", "1 / (1 + ({})**2)", "max(0, {})**2"),
)
_BINARY = (
    *("({}) + ({})", "({}) - ({})", "({}) * ({})", "({}) / ({})"),
    *("max({}, {})", "where(x > 1, {}, {})"),
)


def formulas(*leaves):
    """Formulas with poles, kinks and jumps among them."""
    return st.recursive(
        st.sampled_from(leaves or ("x", "x - 1", "2 * x + 1", "x / 3", "exp(x)", "x**2", "2")),
        lambda inner: (
            st.builds(str.format, st.sampled_from(_UNARY), inner)
            | st.builds(str.format, st.sampled_from(_BINARY), inner, inner)
        ),
        max_leaves=3,
    ).filter(lambda text: "x" in text.replace("exp", "").replace("max", "") and len(text) < 60)
