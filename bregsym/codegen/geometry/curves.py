"""Piecewise penalties as source: the four functions that the library's search calls, and cuts."""

from collections.abc import Callable

import sympy
from sympy import Expr, Symbol

from bregsym.codegen.geometry.writer import Writer, define, indent, listing
from bregsym.steps.step import Curve, Fork, Piece
from bregsym.steps.symbols import M, T, V, X


class Curves:
    """The distinct penalties of a module. Two that differ only in their weights' names are one."""

    def __init__(self, writer: Writer) -> None:
        self.writer = writer
        self.curves: list[Curve] = []
        self.keys: list[object] = []
        self.cut_functions: list[str | None] = []

    def number(self, curve: Curve) -> int:
        plain = {w: Symbol(f"w{k}", **w.assumptions0) for k, w in enumerate(curve.weights)}
        formulas = [sympy.Tuple(piece.value, *piece.conditions) for piece in curve.pieces]
        formulas += [sympy.Tuple(f, part.lower, part.upper) for f, part in curve.turns]
        key = sympy.Tuple(*formulas, *curve.cuts).xreplace(plain)
        if key not in self.keys:
            self.keys.append(key)
            self.curves.append(curve)
            has_cuts = curve.cuts or curve.turns
            self.cut_functions.append(self.writer.names.fresh("cuts_of") if has_cuts else None)
        return self.keys.index(key)

    def source(self) -> list[str]:
        if not self.curves:
            return []
        local, (x, t, v, m) = self.writer.names.local, map(self.writer.name, (X, T, V, M))
        piece, w = local("piece"), local("w")
        return [
            define(
                "piece_at",
                [local("which"), x, w],
                "The number of the piece of a penalty that holds at a point.",
                self._locate(),
            ),
            define(
                "piece_value",
                [piece, x, t, w],
                "A piece of a penalty, with any entrywise kernel.",
                self._cases(lambda p: [f"return {self._real(p.value)}"]),
            ),
            define(
                "piece_slopes",
                [piece, x, t, w],
                "Its first two derivatives.",
                self._cases(
                    lambda p: [f"return {self._real(p.derivative)}, {self._real(p.curvature)}"]
                ),
            ),
            define(
                "piece_root",
                [piece, v, m, t, w],
                f"The {x} with slope + {m} {x} = {v}. NaN leaves it to Newton's method.",
                self._cases(self._root),
            ),
            *(self._cuts(c, f) for c, f in zip(self.curves, self.cut_functions, strict=True) if f),
        ]

    def _real(self, expr: Expr) -> str:
        return f"{expr}.0" if expr.is_Integer and abs(expr) < 2**31 else self.writer.code(expr)

    def _root(self, piece: Piece) -> list[str]:
        if piece.bare_root is not None:
            m = self.writer.name(M)
            return [f"return {self.writer.code(piece.bare_root)} if {m} == 0 else np.nan"]
        return [f"return {'np.nan' if piece.root is None else self.writer.code(piece.root)}"]

    def _unpacked(self, curve: Curve, lines: list[str]) -> list[str]:
        """The lines, after one that names the weights which they mention."""
        words = set("".join(c if c.isalnum() or c == "_" else " " for c in " ".join(lines)).split())
        row = self.writer.names.local("w")
        named = {self.writer.name(w): f"{row}[{k}]" for k, w in enumerate(curve.weights)}
        named = {name: place for name, place in named.items() if name in words}
        return [f"{', '.join(named)} = {', '.join(named.values())}"] * bool(named) + lines

    def _cases(self, body: Callable[[Piece], list[str]]) -> list[str]:
        """A branch for each piece. Pieces with the same lines share one."""
        cases: dict[tuple[str, ...], list[int]] = {}
        pieces = [(curve, piece) for curve in self.curves for piece in curve.pieces]
        for number, (curve, piece) in enumerate(pieces):
            cases.setdefault(tuple(self._unpacked(curve, body(piece))), []).append(number)
        name, lines = self.writer.names.local("piece"), []
        last = max(cases, key=lambda case: len(cases[case]))
        for case, numbers in cases.items():
            test = f"== {numbers[0]}" if len(numbers) == 1 else f"in {tuple(numbers)}"
            lines += [] if case == last else [f"if {name} {test}:", *indent(case)]
        return [*lines, *last]

    def _locate(self) -> list[str]:
        lines, first = [], 0
        for number, curve in enumerate(self.curves):
            own = self._unpacked(curve, self._descend(curve.tree, curve, first))
            first += len(curve.pieces)
            test = f"if {self.writer.names.local('which')} == {number}:"
            lines += own if curve is self.curves[-1] else [test, *indent(own)]
        return lines

    def _descend(self, tree: Fork | Piece, curve: Curve, first: int) -> list[str]:
        if isinstance(tree, Piece):
            return [f"return {first + curve.pieces.index(tree)}"]
        yes, no = (self._descend(branch, curve, first) for branch in (tree.yes, tree.no))
        test = tree.test.canonical if not tree.test.lhs.has(X) else tree.test
        return [f"if {self.writer.code(test)}:", *indent(yes), *no]

    def _cuts(self, curve: Curve, name: str) -> str:
        writer = self.writer
        items = [writer.code(cut, arrays=True) for cut in curve.cuts]
        for formula, within in curve.turns:
            ends = (writer.code(end, arrays=True) for end in (within.lower, within.upper))
            items.append(listing("*sign_changes(", [writer.in_intervals(formula, X), *ends], ")"))
        doc = "Where a penalty's formula changes, and where its curvature turns."
        return writer.function(name, curve.weights, doc, [listing("return [", items, "]")], False)
