"""The weight `loss'(r) / r` of a loss that is concave in `r**2`, in a form that floats can use."""

from collections.abc import Iterator
from contextlib import suppress

import sympy

from bregsym.checker.anchored.majorant import even_derivative
from bregsym.checker.univariate.terms import UndecidedError
from bregsym.errors import InputError
from bregsym.language.numeric import evaluate
from bregsym.language.symbolic import to_formula
from bregsym.language.tree import Node
from bregsym.prover.anchored.losses import Loss

_NEAR, _FAR = ("1e-30", "1e-9"), ("1e-3", "0.7", "30", "1e4", "1e9")
_SMALL = "0.00001"
"""Below this residual, a weight that cancels badly is replaced by its limit, which is larger."""


def centres(loss: Loss, tree: Node) -> list[str]:
    """The zeros of the affine parts of the loss, the outermost first."""
    found = []
    for node in tree.walk():
        with suppress(InputError):
            if loss.name in node.names and isinstance(value := loss.read(node), sympy.Expr):
                rate = value.diff(loss.variable)
                if rate != 0 and not rate.has(loss.variable):
                    found.append(sympy.factor(loss.variable - value / rate))
    return [*dict.fromkeys(map(to_formula, found))]


def reweighted(loss: Loss, tree: Node, centre: str) -> Iterator[str]:
    """The weight as a formula in the loss's names, and then the same clipped at 0."""
    line = Loss(loss.scalar.replace(domain=None))
    r, middle = line.scalar.parse(line.name), line.scalar.parse(centre)
    trees = [tree.substitute({r: Node(op, (middle, r))}) for op in "+-"]
    pieces = line.pieces([*trees, Node("abs", (r,))], 2)
    pieces = pieces[next(k for k, p in enumerate(pieces) if p.low is not None and not p.low) :]
    if any(piece.curvatures()[0] - piece.curvatures()[1] for piece in pieces):
        raise UndecidedError("the loss is not symmetric")
    line.symbols[line.name] = line.variable = sympy.Symbol(line.name, positive=True)
    residual = r if centre == "0" else Node("-", (r, middle))
    ratios = [line.expression(even_derivative(piece) / piece.x, piece) for piece in pieces]
    peak = line.expression(pieces[0].curvatures()[0], pieces[0]).subs(line.variable, 0)
    texts = [
        _stable(line, ratio, residual, peak if k == 0 else None) for k, ratio in enumerate(ratios)
    ]
    weight = texts[-1]
    for piece, text in zip(pieces[-2::-1], texts[-2::-1], strict=True):
        weight = f"where(abs({residual}) <= {piece.high}, {text}, {weight})"
    yield weight
    yield f"max({weight}, 0)"


def _stable(line: Loss, ratio: sympy.Expr, residual: Node, peak: sympy.Expr | None) -> str:
    """A form that neither overflows nor cancels. `peak` is its limit at 0, if it reaches there."""
    r, forms = line.variable, list(_forms(ratio, line.variable))
    for probes in (_NEAR + _FAR, _FAR, ()):
        if accurate := [form for form in forms if _is_accurate(line, form, probes)]:
            break
    form = accurate[0]
    even = sympy.expand(form - form.subs(r, -r)) == 0
    text = to_formula(form, {r: residual if even else Node("abs", (residual,))})
    if peak is None or (probes == _NEAR + _FAR and not form.subs(r, 0).has(sympy.nan, sympy.zoo)):
        return text
    near = f"{residual} == 0" if probes == _NEAR + _FAR else f"abs({residual}) < {_SMALL}"
    return f"where({near}, {to_formula(sympy.factor(peak))}, {text})"


def _forms(ratio: sympy.Expr, r: sympy.Symbol) -> Iterator[sympy.Expr]:
    """As it is, and with a growing exponential written by tanh or by its reciprocal."""
    yield sympy.factor(ratio)
    arguments = {atom.args[0] for atom in ratio.atoms(sympy.exp) if atom.has(r)}
    t = sympy.Dummy(positive=True)
    for u in sorted(arguments, key=sympy.default_sort_key):
        for inverse, value in (((1 + t) / (1 - t), sympy.tanh(u / 2)), (1 / t, sympy.exp(-u))):
            yield sympy.factor(ratio.subs(sympy.exp(u), inverse)).subs(t, value)


def _is_accurate(line: Loss, form: sympy.Expr, probes: tuple[str, ...]) -> bool:
    tree = line.scalar.parse(to_formula(form))
    for probe in probes:
        for datum in ("1", "-1"):
            values = {
                s: sympy.Rational(datum) if s.is_nonnegative is None else 1
                for s in line.symbols.values()
            }
            values[line.variable] = sympy.Rational(probe)
            exact = form.evalf(30, subs=values, maxn=300)
            rounded = evaluate(tree, {s.name: float(value) for s, value in values.items()})
            if not (exact.is_real and abs(rounded - float(exact)) <= 1e-10 * abs(float(exact))):
                return False
    return True
