"""The class Update of a written anchored kernel, and the class Step of a joint one."""

import json
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace

import sympy
from sympy import Expr, Symbol

from bregsym.codegen.geometry.curves import Curves
from bregsym.codegen.geometry.kernels import check, emit_block, emit_group
from bregsym.codegen.geometry.proximal import box_arguments, emit_prox
from bregsym.codegen.geometry.writer import Writer, as_tuple, define, indent, listing
from bregsym.codegen.objective.emit import block_shapes
from bregsym.codegen.objective.lowering import Lowering
from bregsym.codegen.objective.methods import ClassWriter, MethodWriter
from bregsym.language.tree import Node, entrywise
from bregsym.model.spelling import ZERO, blocks_in
from bregsym.steps.anchored.update import Move, NormPowers, Subproblem, Update
from bregsym.steps.symbols import TAU, M, Own, T, V, X


def emit_update(update: Update, writer: Writer, curves: Curves) -> list[str]:
    """The functions and classes. The data that `Step` reads join `writer.data`."""
    functions: dict[str, str] = {}
    problem, step, classes = update.problem, writer.step, []
    for move in update.moves:
        writer.constants.update(move.step.constants)
    if problem.smooth:
        classes.append(_Class(update, writer, curves, functions).update())
    if problem.update == "joint":
        classes.append(_Class(update, writer, curves, functions).step())
    writer.step = step
    return [*functions.values(), *classes]


class _Class:
    """Writes one class. What depends on the data alone goes to its constructor."""

    def __init__(
        self, update: Update, writer: Writer, curves: Curves, functions: dict[str, str]
    ) -> None:
        self.moves, self.problem, self.writer = update.moves, update.problem, writer
        self.curves, self.functions, self.names = curves, functions, writer.names
        self.lowering = Lowering(self.problem)
        self.owner = ClassWriter(self.lowering.graph, self.names)
        self.layout, self.blocks = (
            f"self.{self.names.local('layout')}",
            list(self.problem.variables),
        )
        self.constructor = [f"{self.layout} = Layout({block_shapes(self.problem)})"]
        self.matrices: set[Expr] = set()
        self.data: set[str] = set()

    def update(self) -> str:
        titles = [self.names.local("_".join(["move", *m.subproblems])) for m in self.moves]
        titles = titles if len(titles) > 1 else ["move"]
        methods = []
        for title, move in zip(titles, self.moves, strict=True):
            targets = {name: own.v for name, own in move.subproblems.items()}
            arguments = ["self", *["stage"] * (title == "move"), "point", "tau"]
            doc = f"Moves {', '.join(move.subproblems)} within `point`."
            methods.append(define(title, arguments, doc, self._body(move, targets), jit=False))
        if len(titles) > 1:
            body = [f"{as_tuple([f'self.{title}' for title in titles])}[stage](point, tau)"]
            doc = "Moves the blocks in STAGES[stage] within `point`."
            methods.insert(
                0, define("move", ["self", "stage", "point", "tau"], doc, body, jit=False)
            )
        stages = as_tuple([as_tuple(list(map(json.dumps, m.subproblems))) for m in self.moves])
        head = '"""The step from the current point, at which the kernel is anchored."""'
        return self._source("Update", [head, "", f"STAGES = {stages}"], methods)

    def step(self) -> str:
        (move,) = self.moves
        terms = {name: Own(f"C_{name}", real=True) for name in move.subproblems}
        targets = {name: -terms[name] - own.linear / TAU for name, own in move.subproblems.items()}
        unpack = (
            f"[{', '.join(map(self.writer.name, terms.values()))}] = {self.layout}.blocks(linear)"
        )
        doc = "Replaces the anchor in `point` by a minimizer of R(W) + <linear, W> + h(W) / tau."
        body = [unpack, *self._body(move, targets)]
        method = define("move", ["self", "linear", "point", "tau"], doc, body, jit=False)
        self.writer.data |= self.data
        return self._source("Step", ['"""The step for any linear term."""'], [method])

    def _source(self, title: str, head: list[str], methods: list[str]) -> str:
        lines = ["def __init__(self, data, sizes, dtype, threads=1):", *indent(self.constructor)]
        quiet = [f'@np.errstate(all="ignore")\n{method}' for method in ["\n".join(lines), *methods]]
        body = indent([*head, *(line for method in quiet for line in ("", method))])
        return "\n\n\n".join([*self.owner.functions, "\n".join([f"class {title}:", *body])])

    def _body(self, move: Move, targets: Mapping[str, Expr]) -> list[str]:
        writer, names = self.writer, self.names
        writer.step, writer.used = move.step, set()
        self._name_weights(move)
        lines = []
        for formula, reason, within in move.step.requirements:
            test = self._placed(lambda f=formula, w=within: check(writer, f, w), "convex")
            lines.append(listing("require(", [test, json.dumps(reason)], ")"))
        results = [line for found in self._results(move, targets) for line in found]
        moved = [names[name] for name in move.subproblems]
        part = names.local("part") if self.problem.update == "entries" else "..."
        taken = "" if part == "..." else f"[{part}]"
        results += [f"{name}[{part}] = {names.local(f'new_{name}')}{taken}" for name in moved]
        lines = [*self._gradient(move, targets), *self._values(writer.used), *lines, *results]
        if part != "...":
            (own,) = move.subproblems.values()
            lines = [
                f"for {part} in independent_parts({moved[0]}.shape, {own.together}):",
                *indent(lines),
            ]
        text = "\n".join(lines)
        unpacked = [names[n] if _mentions(text, names[n]) else "_" for n in self.blocks]
        return [
            f"[{', '.join(unpacked)}] = {self.layout}.blocks(point)",
            *["dtype = point.dtype"] * _mentions(text, "dtype"),
            *lines,
        ]

    def _name_weights(self, move: Move) -> None:
        """A formula is too long to be its own name."""
        for symbol, node in move.step.constants.items():
            inner = node.args[0] if node.op == "at" else node
            if inner.name in self.blocks:
                self.writer.identifiers[symbol] = self.names[inner.name]
            elif symbol not in self.writer.identifiers and inner.count > 3:
                self.writer.hints[symbol] = "product" if node.op == "@" else "weight"

    def _gradient(self, move: Move, targets: Mapping[str, Expr]) -> list[str]:
        own = {n: s.gradient for n, s in move.subproblems.items() if targets[n].has(s.gradient)}
        if not own:
            return []
        objective, buffer = (f"self.{self.names.local(n)}" for n in ("objective", "buffer"))
        made = f"{objective} = Objective(data, sizes, dtype, threads)"
        if made not in self.constructor:
            self.constructor += [made, f"{buffer} = np.empty({self.layout}.size, dtype)"]
        unpacked = [self.writer.name(own[name]) if name in own else "_" for name in self.blocks]
        return [
            f"{objective}.gradient(point, {buffer})",
            f"[{', '.join(unpacked)}] = {self.layout}.blocks({buffer})",
        ]

    def _results(self, move: Move, targets: Mapping[str, Expr]) -> Iterable[list[str]]:
        """Lines that compute each new block. No block is written before all are known."""
        writer, left = self.writer, dict(move.subproblems)

        def assigned(blocks: Iterable[str], call: str, arguments: list[str]) -> list[str]:
            new = [self.names.local(f"new_{self.names[name]}") for name in blocks]
            target = new[0] if call in ("Subproblem", "solve_squares") else f"[{', '.join(new)}]"
            closing = ").solve()" if call == "Subproblem" else ")"
            return [listing(f"{target} = {call}(", arguments, closing)]

        for norms in move.norms:
            parts = {n: self._subproblem(move, n, left.pop(n), targets[n]) for n in norms.weights}
            yield assigned(parts, "solve_radii", self._radii(norms, parts))
        for group in (group for group in move.step.groups if group.equation):
            made: list[str] = []
            blocks = [emit_block(writer, n, group, self._prox(move, n), made) for n in group.blocks]
            arguments = [emit_group(writer, group, blocks, made)]
            arguments += [listing("[", [writer.value(targets[n]) for n in group.blocks], "]", 12)]
            arguments += [f"[{', '.join(self.names[n] for n in group.blocks)}]", "tau"]
            self.functions.update(zip(made, made, strict=True))
            left = {name: own for name, own in left.items() if name not in group.blocks}
            yield assigned(group.blocks, "solve_radius", arguments)
        for name, own in left.items():
            call = "solve_squares" if own.squares else "Subproblem"
            write = self._squares if own.squares else self._subproblem
            yield assigned([name], call, write(move, name, own, targets[name]))

    def _subproblem(self, move: Move, name: str, own: Subproblem, v: Expr) -> list[str]:
        writer, stages = self.writer, move.step.stages[name]
        arguments = [self.names[name], writer.value(v)]
        if own.minimizer is None:
            weight_of_kernel = ["1 / tau"] * any(stage.kernel != 0 for stage in stages)
            return [
                *arguments,
                writer.value(own.m),
                f"{self._prox(move, name)}.minimizer",
                *weight_of_kernel,
            ]
        formula, function = own.minimizer, self.names.local(f"prox_{self.names[name]}")
        weights = [*[T] * formula.has(T), *writer.weights(formula)]
        objective = (
            stages[0].penalty + T * stages[0].kernel + int(formula.has(M)) * M * X**2 / 2 - V * X
        )
        doc = f"The {writer.name(X)} that minimizes {writer.text(objective)}, for each entry."
        body = [f"return {writer.code(formula, arrays=True)}"]
        self.functions[function] = writer.function(function, [V, M, *weights], doc, body, jit=False)
        arguments += [writer.value(own.m) if formula.has(M) else "None", function]
        arguments += [writer.value(weight.subs(T, 1 / TAU)) for weight in weights]
        bounds = [] if stages[0].is_conic else [stages[0].bounds, stages[0].domain]
        return arguments + (box_arguments(writer, *bounds) if bounds else [])

    def _radii(self, norms: NormPowers, parts: Mapping[str, list[str]]) -> list[str]:
        value = self.writer.value
        problems = [
            f"{listing('Subproblem(', parts[name], ')', 20)}: {value(weight)}"
            for name, weight in norms.weights.items()
        ]
        powers = [f"{value(e)}: {value(c)}" for e, c in norms.powers.items()]
        tables = [listing("{", items, "}", 12) for items in (problems, powers)]
        return [*tables, "tau", f'"{norms.level}"', f"centred={norms.centred}"]

    def _squares(self, move: Move, name: str, own: Subproblem, v: Expr) -> list[str]:
        value, cone = self.writer.value, move.step.stages[name][0].cone
        assert cone
        self.matrices.update(part for squares in own.squares for part in squares[:2])
        pairs = [
            f"({value(s.matrix * s.weight / TAU)}, None)"
            if s.form
            else f"({value(s.matrix)}, {value(s.weight / TAU)})"
            for s in own.squares
        ]
        arguments = [self.names[name], value(v - cone.above), value(own.m + cone.ridge)]
        return [*arguments, listing("[", pairs, "]", 12), f"on_left={own.squares[0].on_left}"]

    def _prox(self, move: Move, name: str) -> str:
        stages = move.step.stages[name]
        return self._placed(lambda: emit_prox(self.writer, self.curves, stages), f"prox_{name}")

    def _placed(self, write: Callable[..., str], hint: str) -> str:
        """The source that `write` gives, or an attribute with its value if the anchor sets none."""
        writer = self.writer
        others, writer.used = writer.used, set()
        text = write()
        if not any(writer.constants[symbol].names & set(self.blocks) for symbol in writer.used):
            lines, attribute = self._values(writer.used), f"self.{self.names.fresh(hint)}"
            self.constructor += [*lines, f"{attribute} = {text}"]
            text, writer.used = attribute, set()
        writer.used |= others
        return text

    def _values(self, symbols: Iterable[Symbol]) -> list[str]:
        """Lines that give each weight its value at the point."""
        writer, graph, values = self.writer, self.lowering.graph, {}
        for symbol in writer.weights(sympy.Tuple(*symbols)):
            node = writer.constants[symbol]
            value = self.lowering.value(self._at_point(node))
            values[writer.name(symbol)] = value if symbol in self.matrices else graph.dense(value)
            self.data |= node.names
        self.owner.prepare(values.values())
        self.constructor += [line for line in self.owner.lines if line not in self.constructor]
        blocks = {self.lowering.name(name): self.names[name] for name in self.blocks}
        script = MethodWriter(self.owner, blocks, {})
        for name, value in values.items():
            if value.varies and value.args:
                script.identifiers.setdefault(value, name)
        script.compute(values.values())
        spelled = {name: script.spelled[value] for name, value in values.items()}
        return [*script.lines, *(f"{n} = {text}" for n, text in spelled.items() if n != text)]

    def _at_point(self, node: Node) -> Node:
        """Without `at`. Where a datum is 0, its ratio to a model that has reached 0 is 0 too."""
        if node.op == "at":
            return self._at_point(node.args[0])
        node = replace(node, args=tuple(map(self._at_point, node.args)))
        if node.op != "/" or not node.args[0].shape or node.args[0].op == "ones":
            return node
        if blocks_in(self.problem, node.args[0]) or not blocks_in(self.problem, node.args[1]):
            return node
        return entrywise("where", entrywise("==", node.args[0], ZERO), ZERO, node)


def _mentions(source: str, name: str) -> bool:
    return bool(re.search(rf"(?<![\w.]){name}\b(?!=)", source))
