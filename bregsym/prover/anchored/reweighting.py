"""The weight `loss'(r) / r` of a loss that is concave in `r**2`, in a form that floats can use."""

from collections.abc import Iterator
from contextlib import suppress

import sympy

from bregsym.checker.anchored.majorant import even_derivative
from bregsym.checker.univariate.terms import UndecidedError
from bregsym.errors import InputError
from bregsym.language.symbolic import to_formula
from bregsym.language.tree import Node
from bregsym.prover.anchored.losses import FAR, Loss

_NEAR = ("1e-30", "1e-9")
_SMALL = "0.00001"
"""Below this residual, a weight that cancels badly is replaced by its limit, which is larger."""


def centres(loss: Loss, tree: Node) -> list[str]:
    """Where a sum's exponential equals its other term, and the zeros of the affine parts."""
    found = []
    for node in tree.walk():
        with suppress(InputError):
            values = [loss.read(node)] if loss.name in node.names else []
            if values and node.op == "+" and values[0].has(sympy.exp):
                ratio = loss.read(node.args[0]) / loss.read(node.args[1])
                values.append(sympy.expand_log(sympy.log(ratio)))
            for value in (value for value in values if isinstance(value, sympy.Expr)):
                rate = value.diff(loss.variable)
                if rate != 0 and not rate.has(loss.variable) and not value.has(sympy.I):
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
    ratio = sympy.factor(ratio)
    r, exact = line.variable, line.accurate(ratio, _NEAR + FAR)
    form = exact or line.accurate(ratio, FAR) or ratio
    even = sympy.expand(form - form.subs(r, -r)) == 0
    text = to_formula(form, {r: residual if even else Node("abs", (residual,))})
    if peak is None or (exact and not form.subs(r, 0).has(sympy.nan, sympy.zoo)):
        return text
    near = f"{residual} == 0" if exact else f"abs({residual}) < {_SMALL}"
    return f"where({near}, {to_formula(sympy.factor(peak))}, {text})"
