"""A step as text and as LaTeX. `steps/` has its sentences."""

import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from sympy.printing.latex import LatexPrinter
from sympy.printing.str import StrPrinter

from bregsym.language.latex import latex, name_latex, text_latex
from bregsym.language.tree import PRECEDENCE, Node
from bregsym.reports.steps.anchored import Assignment, update_rows
from bregsym.reports.steps.fixed import Row, fixed_rows
from bregsym.reports.steps.sweeps import sweep_rows
from bregsym.steps.anchored.update import Update
from bregsym.steps.step import Step
from bregsym.steps.sweeps.derive import Sweep
from bregsym.steps.symbols import Own

Record = Step | Update | Sweep


@dataclass(frozen=True, repr=False, eq=False)
class Derivation:
    """A derived step, with its record's fields. It prints as text, and renders in a notebook."""

    record: Record

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self.record, name)

    def __repr__(self) -> str:
        return step_text(self.record)

    def _repr_latex_(self) -> str:
        return f"$${step_latex(self.record)}$$"


def step_rows(step: Record) -> list[tuple[str, str]]:
    """Labels and plain text. A row with no label goes on from the one before."""
    printer = _Text(step)
    return [
        (label, "".join(p if isinstance(p, str) else printer.doprint(p) for p in parts))
        for label, parts in _all_rows(step)
    ]


def step_text(step: Record, width: int = 96) -> str:
    return "\n".join(_laid_out(step_rows(step), width))


def step_summary(step: Record) -> list[str]:
    """Lines for the docstring of a generated module: the result, without the reason for it."""
    return _laid_out([row for row in step_rows(step) if row[0] != "why"], 100)


def _laid_out(rows: list[tuple[str, str]], width: int) -> list[str]:
    margin = min(max(len(label) for label, _ in rows), 14) + 2
    wrapper = textwrap.TextWrapper(width, subsequent_indent=" " * margin, break_long_words=False)
    lines = []
    for label, text in rows:
        wrapper.initial_indent = label.ljust(margin - 2) + "  "
        lines += wrapper.wrap(text)
    return lines


def step_latex(step: Record) -> str:
    """An `aligned` block, for math mode."""
    printer = _Latex(step)
    lines: list[str] = []
    for label, parts in _all_rows(step):
        line, used = rf"&\text{{{text_latex(label)}}} && ", 0
        for part in parts:
            for word in re.findall(r"\s*\S+\s*|\s+", part) if isinstance(part, str) else [part]:
                size = len(word) if isinstance(word, str) else len(str(word)) * 2 // 3
                if used > 12 and used + size > 54 and str(word)[0] not in ",.:;":
                    lines, line, used = [*lines, line], "& && ", 0
                line += _words(word) if isinstance(word, str) else printer.doprint(word)
                used += size
        lines.append(line)
    body = " \\\\\n".join(lines).replace(r" }\text{", " ")
    return f"\\begin{{aligned}}\n{body}\n\\end{{aligned}}"


def _words(text: str) -> str:
    return rf"\text{{{' ' * text[0].isspace()}{text_latex(text)}{' ' * text[-1].isspace()}}}"


def _all_rows(step: Record) -> Iterator[Row]:
    if isinstance(step, Sweep):
        return sweep_rows(step)
    return fixed_rows(step) if isinstance(step, Step) else update_rows(step)


def _own_name(step: Record, symbol: Own) -> str:
    """A name of the derivation's, primed if the user has it too."""
    clash = symbol.name in step.problem.data
    return symbol.name + "'" * clash


class _Text(StrPrinter):
    def __init__(self, step: Record) -> None:
        super().__init__()
        self.step = step

    def doprint(self, expr: Any) -> str:
        if isinstance(expr, Assignment):
            return f"{expr.name} {'<-' if expr.moves else '='} {expr.formula}"
        return str(expr if isinstance(expr, Node) else super().doprint(expr))

    def _print_Symbol(self, expr: Any) -> str:
        node = self.step.constants.get(expr)
        node = node.args[0] if node and node.op == "at" else node
        return str(expr.name) if not node else f"({node})" if node.op in PRECEDENCE else str(node)

    def _print_Own(self, expr: Own) -> str:
        return re.sub(r"^size(\d*)$", r"|P\1|", _own_name(self.step, expr))

    def _print_Relational(self, expr: Any) -> str:
        sign = "=" if expr.rel_op == "==" else expr.rel_op
        return f"{self._print(expr.lhs)} {sign} {self._print(expr.rhs)}"

    def _print_Abs(self, expr: Any) -> str:
        return f"abs({self._print(expr.args[0])})"

    def _print_LatticeOp(self, expr: Any) -> str:
        args = sorted(map(self._print, expr.args), key=lambda text: (-len(text), text))
        return f"{type(expr).__name__.lower()}({', '.join(args)})"

    def _print_Piecewise(self, expr: Any) -> str:
        *cases, (text, _) = [tuple(map(self._print, pair)) for pair in expr.args]
        for value, test in reversed(cases):
            text = f"where({test}, {value}, {text})"
        return str(text)


class _Latex(LatexPrinter):
    def __init__(self, step: Record) -> None:
        super().__init__()
        self.step = step

    def doprint(self, expr: Any) -> str:
        if isinstance(expr, Assignment):
            sign = r"\leftarrow" if expr.moves else "="
            return f"{name_latex(expr.name)} {sign} {latex(expr.formula)}"
        return latex(expr) if isinstance(expr, Node) else str(super().doprint(expr))

    def _print_Symbol(self, expr: Any, style: str = "plain") -> str:
        if isinstance(expr, Own):
            if size := re.fullmatch(r"size(\d*)", expr.name):
                return rf"\|P_{{{size[1]}}}\|"
            return "{" + name_latex(expr.name) + _own_name(self.step, expr)[len(expr.name) :] + "}"
        node = self.step.constants.get(expr)
        return f"{{{latex(node) if node else name_latex(expr.name)}}}"

    def _print_Function(self, expr: Any, exp: Any = None) -> str:
        name, inner = expr.func.__name__, expr.args[0]
        spelled = {"norm": r"\left\|{}\right\|", "log1p": r"\log\left(1 + {}\right)"}
        spelled["expm1"] = r"\left(e^{{{}}} - 1\right)"
        if name not in spelled:
            return str(super()._print_Function(expr, exp))
        return "{" + spelled[name].format(self._print(inner)) + "}" + f"^{{{exp}}}" * bool(exp)
