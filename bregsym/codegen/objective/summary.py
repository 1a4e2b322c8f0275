"""The gradient as formulas, for the top of a generated module."""

import re

from bregsym.codegen.calculus import unguarded
from bregsym.codegen.names import Names
from bregsym.codegen.objective.adjoints import gradients
from bregsym.codegen.objective.graph import Value
from bregsym.codegen.objective.lowering import Lowering
from bregsym.codegen.objective.source import TEMPLATES, Script
from bregsym.language.problem import Problem
from bregsym.language.tree import Node

_SPELLINGS = {
    **dict.fromkeys(("variable", "datum", "pattern", "observed", "length"), "{detail}"),
    **dict.fromkeys(("real", "column", "flat", "dense", "svd", "cholesky"), "{0}"),
    **{op: f"{op}({{all}})" for op in ("sum", "rowsums", "min", "max", "norm", "opnorm", "rank")},
    **{op: f"{op}({{all}})" for op in ("svals", "eye", "diag", "diagonal")},
    **{"full": "{0} * ones({plain[1]})", "repeat": "{0} @ ones({plain[1]}[1]).T"},
    **{"count": "size({all})", "take": "{1}", "sampled": "({1} @ {2})"},
    **{"logdet": "logdet({all})", "inverse": "inv({all})", "peak": "max({all}, axis={detail})"},
    **{"fill": "on({all})", "recomposed": "with_svals({all})"},
}


class _Formulas(Script):
    templates = TEMPLATES | _SPELLINGS

    def operands(self, value: Value) -> list[Value]:
        return list(value.args)

    def source(self, value: Value) -> str:
        if value.op == "map":
            return self.entry(value, unguarded(value.detail), {})
        if value.op == "@" and value.shape[1:]:
            self.compute(factors := self._factors(value))
            return " @ ".join(map(self.bracketed, factors))
        return super().source(value).removeprefix("1 * ")

    def _factors(self, value: Value) -> list[Value]:
        if value.op == "T" and value.args[0].op == "@":
            return [self.graph.flipped(factor) for factor in self._factors(value.args[0])[::-1]]
        return [f for arg in value.args for f in self._factors(arg)] if value.op == "@" else [value]

    def identifier(self, value: Value, hint: str = "") -> str:
        return super().identifier(value, "D" if value.op in ("fill", "map") else hint)

    def write(self, value: Value, named: bool) -> None:
        super().write(value, named and value.op not in ("pattern", "full", "@"))


def summarize(problem: Problem, smooth: Node) -> tuple[str, ...]:
    lowering = Lowering(problem, literal=True)
    variables = [lowering.name(name) for name in problem.variables]
    found = gradients(lowering.graph, lowering.value(smooth), variables)
    formulas = _Formulas(lowering.graph, Names(problem), {})
    formulas.compute(found)
    lines = list(formulas.lines)
    for name, gradient in zip(problem.variables, found, strict=True):
        formula = formulas.spelled[gradient]
        mentions = [line for line in lines if re.search(rf"\b{re.escape(formula)}\b", line)]
        if len(mentions) == 1 and mentions[0].startswith(f"{formula} = "):
            lines.remove(mentions[0])
            formula = mentions[0].partition(" = ")[2]
        lines.append(f"df/d{name} = {formula}")
    masked = any(value.op == "fill" for value in formulas.spelled)
    note = ", where on(M, E) is E on the observed entries of M and 0 elsewhere" if masked else ""
    body = (re.sub(r"\bnp\.|(?<=where)_else", "", line) for line in lines)
    return (f"The gradient of the smooth part f{note}:", "", *(f"    {line}" for line in body))
