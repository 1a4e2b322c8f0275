"""A loss's majorant and an entry's step, as functions that run on vectors and on arrays."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property

import sympy

from bregsym.codegen import calculus
from bregsym.codegen.calculus import Expr
from bregsym.codegen.names import Names
from bregsym.codegen.printer import python
from bregsym.language import symbolic
from bregsym.language.fold import fold
from bregsym.language.tree import Node
from bregsym.steps.sweeps.derive import Bound
from bregsym.steps.sweeps.profiles import Profile, U, V, mean_curvature

_WIDTH = 100
_NEAREST = sympy.Rational(999, 1000)
"""The share of the way to a loss's pole that one step may go. Nearer, rounding could cross it."""


class Functions:
    """A module's functions. One that is asked for twice is written, and compiled, once."""

    def __init__(self, names: Names) -> None:
        self.names = names
        self._written: dict[tuple[str, ...], str] = {}
        self.sources: list[str] = []

    def define(self, hint: str, decorator: str, arguments: Sequence[str], *body: str) -> str:
        key = (decorator, ", ".join(arguments), *body)
        if key not in self._written:
            name = self._written[key] = self.names.fresh(hint)
            lines = "\n".join(body).splitlines()
            head = [f"@{decorator}", f"def {name}({', '.join(arguments)}):"]
            self.sources.append("\n".join([*head, *(f"    {line}" for line in lines)]))
        return self._written[key]


class LossFormulas:
    """A fit's loss and majorant in SymPy. `arguments` spells the model and the operands."""

    def __init__(self, bound: Bound, names: Names) -> None:
        self.bound, self.names, fit = bound, names, bound.fit
        self.model = sympy.Symbol(fit.variable, real=True)
        self.operands = {name: sympy.Symbol(name, real=True) for name in fit.operands}
        self.arguments = {self.model: names.local("model")} | {
            symbol: names[name] if name in fit.problem.declared else names.local(name)
            for name, symbol in self.operands.items()
        }

    def expression(self, node: Node) -> Expr:
        symbols = {self.model.name: self.model, **self.operands}
        rules = {**symbolic.RULES, **calculus.FUNCTIONS}
        return fold(node, rules, lambda leaf: symbols.get(leaf.name))

    @cached_property
    def value(self) -> Expr:
        return self.expression(self.bound.fit.loss)

    def define_value(self, functions: Functions) -> str:
        body = self._body([self.value])
        arguments = list(self.arguments.values())
        return functions.define("loss_at", "lanewise", arguments, '"""The loss."""', *body)

    def define_majorant(self, functions: Functions) -> str:
        derivative = calculus.derivative(self.value, self.model)
        if self._has_pole:  # The model is kept off 0, so that no product needs a guard.
            derivative = calculus.derivative(calculus.unguarded(self.value), self.model)
        trees = [node for p in self.bound.profiles for node in (p.weight, p.rate)]
        results = [derivative, *map(self.expression, (self.bound.square, *trees))]
        others = ", and others' weights and rates" * bool(trees)
        doc = f"The derivative, and the majorant: its square's weight{others}."
        arguments = list(self.arguments.values())
        return functions.define(
            "majorant", "lanewise", arguments, f'"""{doc}"""', *self._body(results)
        )

    @property
    def _has_pole(self) -> bool:
        return any(profile.shape == "power" for profile in self.bound.profiles)

    def _body(self, results: list[Expr]) -> list[str]:
        """Divisions cost most, so each base is inverted once, and each function is called once."""
        model, spelled = self.arguments[self.model], dict(self.arguments)
        lines = [f"{model} = np.maximum({model}, FLAT)"] * self._has_pole
        results = [_in_lanes(result) for result in results]
        if self._has_pole and len(results) > 1:
            powers = {
                p for result in results for p in result.atoms(sympy.Pow) if p.base == self.model
            }
            inverse, root = sympy.Dummy("inverse"), sympy.Dummy("power")
            fractions = {p.exp % 1 for p in powers if p.exp.is_Rational} - {0}
            for symbol, exponent in ((inverse, -1), *((root, f) for f in sorted(fractions)[:1])):
                spelled[symbol] = self.names.local(symbol.name)
                lines.append(f"{spelled[symbol]} = {_source(self.model**exponent, spelled)}")
            whole = {
                p: (root if p.exp % 1 else 1)
                * (self.model if p.exp > 0 else inverse) ** abs(p.exp // 1)
                for p in powers
                if p.exp.is_Rational and p.exp % 1 in (0, *sorted(fractions)[:1])
            }
            results = [result.xreplace(whole) for result in results]
        return [*lines, _returned([_source(result, spelled) for result in results])]


def define_curvature(functions: Functions, profiles: Sequence[Profile]) -> str:
    """The function `curvature` of `JensenStep`."""
    t, u, total = map(functions.names.local, ("t", "u", "total"))
    statistics, body = (
        statistic_names(functions.names, profiles),
        [f"{total} = {functions.names.local('Q')}"],
    )
    for profile, (H, up, down) in zip(profiles, statistics, strict=True):
        size = f"np.where({t} > 0, {up}, {down})*abs({t})"
        mean = _source(mean_curvature(profile), {U: u})
        body.append(f"{u} = {f'np.minimum({size}, 1)' if profile.shape == 'power' else size}")
        body.append(f"{total} = {total} + np.where({H} > 0, {H}*({mean}), 0)")
    doc = f'"""A bound on twice the Bregman distance of an entry\'s move, over {t}**2."""'
    arguments = [t, functions.names.local("Q"), *(name for names in statistics for name in names)]
    return functions.define("curvature", "lanewise", arguments, doc, *body, f"return {total}")


def define_step(functions: Functions, profile: Profile) -> str:
    """The function `step` of `JensenStep`."""
    local = functions.names.local
    y, g, Q, rho, v, u, lower, upper = map(
        local, ("y", "g", "Q", "rho", "v", "u", "lower", "upper")
    )
    [(H, up, down)] = statistic_names(functions.names, [profile])
    ratio, reach = f"{rho}*abs({g})/{H}", _source(profile.reach, {V: v})
    if profile.least.is_finite:
        ratio = f"np.maximum({ratio}, {float(profile.least) * (1 - 1e-6):.7g})"
    limited = f"np.where({u} < {float(_NEAREST)}, {u}, {float(_NEAREST)})"
    body = [
        f'"""The entry\'s new value, if its bound curves by {H} * {profile.formula}."""',
        f"{H}, {rho} = np.maximum({H} + {Q}, FLAT), np.where({g} > 0, {down}, {up})",
        f"{v} = {ratio}",
        f"{u} = {reach}",
        *[f"{u} = {limited}"] * (profile.shape == "power"),
        f"{y} = {y} - {g}/{H}*np.where({v} == 0, 1, {u}/{v})",
        f"return np.minimum(np.maximum({y}, {lower}), {upper})",
    ]
    return functions.define("entry_step", "lanewise", [y, g, Q, H, up, down, lower, upper], *body)


def statistic_names(names: Names, profiles: Sequence[Profile]) -> list[list[str]]:
    numbers = [""] if len(profiles) == 1 else range(1, len(profiles) + 1)
    return [[names.local(f"{stem}{k}") for stem in ("H", "up", "down")] for k in numbers]


def _on_choices(expression: Expr, choose: Callable[..., Expr]) -> Expr:
    def replaced(call: Expr) -> Expr:
        choice = calculus.as_choice(call)
        return call if choice is None else choose(*choice)

    return sympy.bottom_up(expression, replaced)


def _in_lanes(expression: Expr) -> Expr:
    return _on_choices(expression, sympy.Function("np.where"))


def _source(expression: Expr, symbols: Mapping[sympy.Symbol, str]) -> str:
    return python(expression, symbols, arrays=True, vectorized=True)


def _returned(texts: list[str]) -> str:
    if len(line := f"return {', '.join(texts)}") <= _WIDTH - 4 or len(texts) == 1:
        return line
    return "\n".join(["return (", *(f"    {text}," for text in texts), ")"])
