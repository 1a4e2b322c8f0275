"""The functions of a fit: its loss at one entry, with the derivatives."""

import ast
import re
from collections.abc import Callable, Mapping

import sympy

from bregsym.codegen import calculus
from bregsym.codegen.calculus import Expr
from bregsym.codegen.names import Names
from bregsym.codegen.objective.fits import MODEL, Loss
from bregsym.codegen.objective.graph import Value
from bregsym.codegen.printer import python


def emit_fit(
    loss: Loss, names: Names, spell: Callable[[Value], str], data: list[str]
) -> tuple[str, list[str]]:
    """The call that makes the runtime's fit from `data`, and the functions that it takes."""
    if loss.kind == "SquaredFit":
        return f"SquaredFit(dtype, {', '.join(data)})", []
    scalars = {value.symbol: spell(value) for value in loss.scalars}
    symbols = {MODEL: names.local("model"), **{a.symbol: spell(a) for a in loss.arrays}, **scalars}
    varying = [value.symbol for value in loss.scalars if value.varies]
    functions: dict[str, str] = {}

    def define(hint: str, expression: Expr, doc: str) -> None:
        expression, name = _model_first(expression), names.fresh(hint)
        results = [expression, *(calculus.derivative(expression, s) for s in (MODEL, *varying))]
        texts = [python(_guarded(r, loss), symbols, vectorized=True) for r in results]
        functions[name] = f"@jit\n{_function(name, symbols, doc, texts)}"

    variables = " and in ".join(["the model", *(symbols[symbol] for symbol in varying)])
    define("loss", loss.expression, f"The loss at one entry, and its derivative in {variables}.")
    kind, arguments = loss.kind, [*functions, "dtype", "threads", *data]
    if loss.at_zero is not None:
        count = len(loss.support)
        zero = " and ".join(f"{spell(array)} = 0" for array in loss.support) or "every entry"
        if loss.support and loss.at_zero != 0:
            terms = sympy.Add.make_args(loss.expression - loss.at_zero)
            rest = sympy.Add(*(sympy.expand_mul(term, deep=False) for term in terms))
            define("stored_loss", rest, f"The same, less the loss at {zero}.")
        losses = [next(iter(functions)), next(reversed(functions))]
        polynomials = [loss.at_zero, *(calculus.derivative(loss.at_zero, s) for s in varying)]
        rows = [[python(c, scalars) for c in _coefficients(p)] for p in polynomials]
        name = names.fresh("loss_at_zero")
        doc = f"The coefficients of 1, model and model**2 in the loss at {zero}."
        table = ", ".join(f"[{', '.join(row)}]" for row in rows)
        functions[name] = _function(name, scalars, doc, [f"[{table}]"])
        kind, support = "sparse_or_dense_fit", f"[{', '.join(data[:count])}]"
        arguments = [f"({', '.join([*losses, name])})", "dtype", "threads", support, *data[count:]]
    elif kind == "DenseFit":
        arguments.remove("threads")
    if varying:
        arguments.append(f"varying={len(varying)}")
    if loss.kind != "LinearFit" and kind != "DenseFit" and _is_costly(loss.expression):
        arguments.append("batched=True")
    return f"{kind}({', '.join(arguments)})", list(functions.values())


def _function(name: str, symbols: Mapping[sympy.Symbol, str], doc: str, results: list[str]) -> str:
    """The compiler finds what the results have in common, so they are written out as they are."""
    results = [ast.unparse(ast.parse(text)) for text in results]  # Without spare brackets.
    # Numba takes 0.2 s to compile its integer power, and LLVM makes this one a product too.
    results = [re.sub(r"\*\* 2(?![\d.e])", "** 2.0", text) for text in results]
    body = f"    return {', '.join(results)}"
    if len(body) > 100 and len(results) > 1:
        body = "\n".join(["    return (", *(f"        {text}," for text in results), "    )"])
    return f'def {name}({", ".join(symbols.values())}):\n    """{doc}"""\n{body}\n'


def _coefficients(polynomial: Expr) -> list[Expr]:
    derivatives = (polynomial, polynomial.diff(MODEL), polynomial.diff(MODEL, 2) / 2)
    return [derivative.xreplace({MODEL: sympy.S.Zero}) for derivative in derivatives]


def _model_first(expression: Expr) -> Expr:
    """(a - model)**2 as (model - a)**2, which has a difference in common with its derivative."""

    def is_reversed(e: Expr) -> bool:
        return bool(e.is_Pow and e.exp.is_even and e.base.is_Add and e.base.coeff(MODEL) == -1)

    return expression.replace(is_reversed, lambda e: (-e.base) ** e.exp)


def _guarded(expression: Expr, loss: Loss) -> Expr:
    """A datum that is 0 cancels a fractional pole of the model, as in A / sqrt(model)."""
    data = [array.symbol for array in loss.arrays]

    def guard(product: Expr) -> Expr:
        powers = [f.exp for f in product.args if f.is_Pow and f.base.has(MODEL)]
        weight = next((factor for factor in product.args if factor in data), None)
        poles = any(not (power.is_positive or power.is_integer) for power in powers)
        return calculus.times(weight, product / weight) if weight and poles else product

    return expression.replace(lambda e: e.is_Mul, guard)


def _is_costly(expression: Expr) -> bool:
    """Whether the loss has more than a few multiplications, so that it gains from vectors."""
    return not expression.is_polynomial(MODEL) or expression.has(sympy.Function)
