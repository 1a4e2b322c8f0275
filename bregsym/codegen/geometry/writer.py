"""What the parts of the section share: identifiers for symbols, and a few layouts of source."""

import textwrap
from collections.abc import Iterable, Sequence

import sympy
from sympy import Expr, Symbol

from bregsym.codegen.constants import assign_constants
from bregsym.codegen.names import Names
from bregsym.codegen.printer import python
from bregsym.steps.algebra import collected, in_order
from bregsym.steps.step import Step
from bregsym.steps.symbols import TAU, X

_WIDTH = 100


class Writer:
    """Spells the formulas of one step, and remembers which weights they use."""

    def __init__(self, step: Step, names: Names) -> None:
        self.step, self.names, self.constants = step, names, dict(step.constants)
        self.hints: dict[Symbol, str] = {}
        self.identifiers: dict[Symbol, str] = {TAU: "tau"}
        letter = next((c for c in "xzu" if c not in step.problem.declared), "x")
        self.identifiers[X] = names.local(letter)
        self.used: set[Symbol] = set()
        self.kinds: set[str] = set()
        self.data: set[str] = set()

    def name(self, symbol: Symbol) -> str:
        if symbol not in self.identifiers:
            node = self.constants.get(symbol)
            if node and node.op == "name":
                self.identifiers[symbol] = self.names[node.name]
            elif symbol in self.hints:
                self.identifiers[symbol] = self.names.fresh(self.hints[symbol])
            else:
                self.identifiers[symbol] = self.names.local(symbol.name)
        return self.identifiers[symbol]

    def unused(self, hint: str) -> str:
        """A name for one more function of this kind. The first is `names.local(hint)`."""
        first, self.kinds = hint not in self.kinds, self.kinds | {hint}
        return self.names.local(hint) if first else self.names.fresh(hint)

    def code(self, expr: Expr, arrays: bool = False) -> str:
        symbols = {symbol: self.name(symbol) for symbol in in_order(expr.free_symbols)}
        return python(expr, symbols, arrays)

    def real(self, expr: Expr) -> str:
        """Source whose value is a float, also if the formula is a whole number."""
        text = self.code(expr)
        return f"{text}.0" if text.lstrip("-").isdigit() else text

    def text(self, expr: Expr) -> str:
        """A formula for a docstring."""
        plain = expr.xreplace({s: Symbol(self.name(s)) for s in in_order(expr.free_symbols)})
        return str(plain).replace("Abs(", "abs(")

    def value(self, expr: Expr) -> str:
        """Source for a formula in the weights, inside a constructor."""
        self.used.update(self.weights(expr))
        return self.code(expr, arrays=True)

    def values(self, formulas: Iterable[Expr]) -> str:
        return as_tuple([self.value(formula) for formula in formulas])

    def weights(self, *formulas: Expr) -> tuple[Symbol, ...]:
        return in_order(s for f in formulas for s in f.free_symbols if s in self.constants)

    def has_arrays(self, *formulas: Expr) -> bool:
        return any(self.constants[weight].shape for weight in self.weights(*formulas))

    def in_intervals(self, expr: Expr, x: Symbol) -> str:
        """A lambda that interval arithmetic can run: its logarithms are NumPy's own."""
        body = self.code(collected(expr).replace(sympy.log, sympy.Function("np.log")), arrays=True)
        return f"lambda {self.name(x)}: {body}"

    def assignments(self) -> list[str]:
        """Lines that compute the weights used since the last call."""
        nodes = {self.name(symbol): self.constants[symbol] for symbol in in_order(self.used)}
        self.data.update(name for node in nodes.values() for name in node.names)
        self.used = set()
        return assign_constants(self.step.problem, self.names, nodes) if nodes else []

    def function(
        self,
        name: str,
        arguments: Sequence[Symbol],
        doc: str,
        body: list[str],
        jit: bool | str = True,
    ) -> str:
        return define(name, [self.name(argument) for argument in arguments], doc, body, jit)


def define(
    name: str, arguments: Sequence[str], doc: str, body: list[str], jit: bool | str = True
) -> str:
    """The source of a function. `jit` may name its decorator."""
    decorator = "jit" if jit is True else jit
    head = f"def {name}({', '.join(arguments)}):"
    if len(head) > _WIDTH:
        head = "\n".join([f"def {name}(", *indent(textwrap.wrap(", ".join(arguments), 92)), "):"])
    return "\n".join(
        [
            *[f"@{decorator}"] * bool(decorator),
            head,
            *indent([*docstring(doc), *body] if doc else body),
        ]
    )


def docstring(text: str) -> list[str]:
    lines = textwrap.wrap(text, _WIDTH - 14, break_long_words=False)
    return [f'"""{text}"""'] if len(lines) == 1 else [f'"""{lines[0]}', *lines[1:], '"""']


def indent(lines: Iterable[str]) -> list[str]:
    return [f"    {line}" if line else "" for text in lines for line in text.split("\n")]


def as_tuple(items: Sequence[str]) -> str:
    return f"({', '.join(items)}{',' * (len(items) == 1)})"


def listing(opening: str, items: Sequence[str], closing: str, used: int = 8) -> str:
    """Items between brackets: on one line if they fit after `used` columns, else a few a line."""
    line = f"{opening}{', '.join(items)}{closing}"
    if not items or (used + len(line) <= _WIDTH and "\n" not in line):
        return line
    count = 1 if "\n" in line else max(1, (_WIDTH - used - 4) // (max(map(len, items)) + 2))
    rows = (", ".join(items[first : first + count]) for first in range(0, len(items), count))
    return "\n".join([opening, *indent(f"{row}," for row in rows), closing])
