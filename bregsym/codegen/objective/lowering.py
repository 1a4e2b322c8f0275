"""From the tree of a formula to a graph, in which different spellings of a sum look alike."""

from collections.abc import Collection

import sympy

from bregsym.codegen.objective import calculus
from bregsym.codegen.objective.calculus import Expr
from bregsym.codegen.objective.fits import fused_total
from bregsym.codegen.objective.graph import Graph, Value
from bregsym.language.operations import BY_COLUMN, BY_ROW
from bregsym.language.problem import Problem
from bregsym.language.symbolic import to_sympy
from bregsym.language.tree import COMPARISONS, ENTRYWISE, Node, Shape

Summand = tuple[Expr, Shape]
"""One entry of what is summed, and the shape that it is summed over."""

_SHAPE_ONLY = ("size", "nrows", "ncols", "ones", "eye", "observed")


class Lowering:
    """Lowers formulas of one problem into one `graph`.

    The spectral norms in `bounded` become upper bounds. `literal` is as in `Graph`.
    """

    def __init__(
        self, problem: Problem, bounded: Collection[Node] = (), literal: bool = False
    ) -> None:
        self._problem, self._bounded = problem, bounded
        self.graph = Graph((n for n, kind in problem.data.items() if kind.symmetric), literal)

    def name(self, name: str) -> Value:
        shape = self._problem.shapes[name]
        if self._problem.declared[name].incomplete:
            return self.graph.incomplete(name, shape)
        op = "variable" if name in self._problem.variables else "datum"
        return self.graph.make(op, shape=shape, detail=name)

    def value(self, node: Node) -> Value:
        """The value of `node`, which is 0 off its mask."""
        if not node.mask:
            return self._unmasked(node)
        pattern, flip = self.graph.pattern(node.mask.name), node.mask.transposed
        filled = self.graph.fill(pattern, self._listed(node), node.shape[:: -1 if flip else 1])
        return self.graph.flipped(filled) if flip else filled

    def _listed(self, node: Node) -> Value:
        """The entries that exist."""
        value = self._unmasked(node)
        if not node.mask:
            return value
        upright = self.graph.transposed(value) if node.mask.transposed else value
        return self.graph.take(self.graph.pattern(node.mask.name), upright)

    def _unmasked(self, node: Node) -> Value:
        return self.graph.map(self._entry(node), node.shape)

    def _entry(self, node: Node) -> Expr:
        if node.shape or node.op in COMPARISONS:
            return self._operation(node)
        summands: list[Summand] = []
        return self._linear(node, sympy.S.One, summands) + self._totals(summands)

    def _linear(self, node: Node, weight: Expr, summands: list[Summand]) -> Expr:
        """weight * node, less the sums that it is linear in, which go to `summands`."""
        match node.op, node.args:
            case "neg", [a]:
                return self._linear(a, -weight, summands)
            case "+" | "-", [a, b]:
                first = self._linear(a, weight, summands)
                return first + self._linear(b, weight if node.op == "+" else -weight, summands)
            case "*", [a, b] if self._varies(a) != self._varies(b):
                fixed, moving = (b, a) if self._varies(a) else (a, b)
                return self._linear(moving, weight * self._entry(fixed), summands)
            case "/", [a, b] if self._varies(a) and not self._varies(b):
                return self._linear(a, weight / self._entry(b), summands)
        if (found := self._summands(node)) is not None:
            summands += [(weight * entry, shape) for entry, shape in found]
            return sympy.S.Zero
        return weight * self._operation(node)

    def _varies(self, node: Node) -> bool:
        if node.op in _SHAPE_ONLY:
            return False
        return node.name in self._problem.variables or any(map(self._varies, node.args))

    def _summands(self, node: Node) -> list[Summand] | None:
        """What `node` adds up, if it is a sum in any spelling."""
        match node.op, node.args:
            case "**", [a, b] if a.op == "norm" and b.rational == 2:
                return self._squares(a)
            case "sum" | "mean" | "nnz", [a]:
                value = self._listed(a)
                entry = _nonzero(value.expression) if node.op == "nnz" else value.expression
                count = self.graph.size(value.shape) if node.op == "mean" else 1
                return [(entry / count, value.shape)]
            case "@", [a, b]:
                return [self._inner(self.value(a), self.value(b))]
            case "trace", [a]:
                return [self._trace(self.value(a))]
        return None

    def _squares(self, norm: Node) -> list[Summand]:
        values = [self._listed(arg) for arg in norm.args]
        return [(value.expression**2, value.shape) for value in values]

    def _trace(self, matrix: Value) -> Summand:
        """trace(F @ rest) = sum(F.T * rest), turned so that F varies if any factor does."""
        factors = matrix.factors
        if len(factors) == 1:
            diagonal = self.graph.make("diagonal", matrix, shape=matrix.shape[:1])
            return diagonal.symbol, diagonal.shape
        first = next((k for k, factor in enumerate(factors) if factor.varies), 0)
        rest = self.graph.product(factors[first + 1 :] + factors[:first])
        return self._inner(self.graph.transposed(factors[first]), rest)

    def _inner(self, a: Value, b: Value) -> Summand:
        """sum(a * b), which runs over a mask if either is 0 off one."""
        if any(v.op == "T" and v.args[0].op == "fill" for v in (a, b)):
            a, b = self.graph.transposed(a), self.graph.transposed(b)
        if pattern := next((v.args[0] for v in (a, b) if v.op == "fill"), None):
            a, b = self.graph.take(pattern, a), self.graph.take(pattern, b)
        return calculus.multiply(a.expression, b.expression), a.shape

    def _totals(self, summands: list[Summand]) -> Expr:
        """Sums over the same varying arrays are taken together, in one pass."""
        groups: dict[tuple[Shape, tuple[Value, ...]], Expr] = {}
        for entry, shape in map(self._unnested, summands):
            arrays = [arg for arg in self.graph.operands(entry) if arg.shape]
            key = (shape, tuple([arg for arg in arrays if arg.varies] or arrays))
            groups[key] = groups.get(key, 0) + entry
        total = Graph.total if self.graph.literal else fused_total
        return sympy.Add(*(total(self.graph, entry, key[0]) for key, entry in groups.items()))

    def _unnested(self, summand: Summand) -> Summand:
        """sum(c * rowsums(E)) is sum(c * E), which may be fused."""
        entry, _ = summand
        match [arg for arg in self.graph.operands(entry) if arg.shape]:
            case [Value(op="rowsums", args=[matrix]) as sums]:
                weight, rest = entry.as_independent(sums.symbol, as_Add=False)
                if rest == sums.symbol:
                    matrix = matrix.args[0] if matrix.op == "T" else matrix
                    matrix = matrix.args[1] if matrix.op == "fill" else matrix
                    return weight * matrix.expression, matrix.shape
        return summand

    def _operation(self, node: Node) -> Expr:
        if node.op in calculus.FUNCTIONS and node.rational is None:
            return calculus.FUNCTIONS[node.op](*map(self._entry, node.args))
        return to_sympy(node, lambda n: self._own(n) if n is node else self._entry(n))

    def _own(self, node: Node) -> Expr | None:
        """One entry of a node that is not entrywise."""
        if node.op in (*ENTRYWISE, "number", "pi"):
            return None
        if node.op in _SHAPE_ONLY:
            return self._shaped(node)
        if node.op in (*BY_ROW, *BY_COLUMN):
            return self._by_line(node)
        if node.op == "norm":
            return self._norm(node)
        return self._array(node).expression

    def _shaped(self, node: Node) -> Expr:
        (arg,) = node.args
        match node.op:
            case "ones":
                return sympy.S.One
            case "observed":
                return self.value(Node("ones", (arg,), shape=arg.shape, mask=arg.mask)).expression
            case "eye":
                length = self.graph.length(node.shape[0])
                return self.graph.make("eye", length, shape=node.shape).symbol
            case "size":
                return self.graph.size(self._listed(arg).shape)
        return self.graph.size(arg.shape[1:] if node.op == "ncols" else arg.shape[:1])

    def _by_line(self, node: Node) -> Expr:
        (arg,), graph = node.args, self.graph
        listed = self._listed(arg)
        entry = listed.expression
        entry = {"norms": entry**2, "sums": entry, "nnz": _nonzero(entry)}[node.op[3:]]
        matrix, by_column = graph.map(entry, listed.shape), node.op in BY_COLUMN
        if arg.mask:
            shape = self._problem.shapes[arg.mask.name]
            matrix = graph.fill(graph.pattern(arg.mask.name), matrix, shape)
            by_column ^= arg.mask.transposed
        sums = graph.make(
            "rowsums", graph.flipped(matrix) if by_column else matrix, shape=node.shape
        )
        return sympy.sqrt(sums.symbol) if node.op.endswith("norms") else sums.symbol

    def _norm(self, node: Node) -> Expr:
        if self._varies(node):
            return sympy.sqrt(self._totals(self._squares(node)))
        return self.graph.make("norm", *map(self._listed, node.args)).symbol

    def _array(self, node: Node) -> Value:
        graph = self.graph
        match node.op, node.args:
            case "name", []:
                return self.name(node.name)
            case "T", [a]:
                return graph.transposed(self._unmasked(a))
            case "@", [a, b] if len(a.shape) == 1:
                return graph.product([graph.transposed(self.value(b)), self.value(a)])
            case "@", [a, b]:
                return graph.product([self.value(a), self.value(b)])
            case "outer", [a, b]:
                return graph.outer(self.value(a), self.value(b))
            case "min" | "max", [a]:
                return graph.make(node.op, self._listed(a)) if a.shape else self.value(a)
            case "opnorm", [a] if self._varies(a):
                return graph.make("max", self._singular_values(self.value(a)))
            case "svals", [a]:
                return self._singular_values(self.value(a))
        return graph.make("bound" if node in self._bounded else node.op, self.value(node.args[0]))

    def _singular_values(self, matrix: Value) -> Value:
        rows, columns = sorted(matrix.shape)
        shape = (rows if rows == columns else f"min({rows},{columns})",)
        return self.graph.make("svals", self.graph.make("svd", matrix), shape=shape)


def _nonzero(entry: Expr) -> Expr:
    return calculus.where(sympy.Ne(entry, 0), sympy.S.One, sympy.S.Zero)
