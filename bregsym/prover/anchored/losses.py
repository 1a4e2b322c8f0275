"""A scalar loss between the checker's exact terms and SymPy, which tidies them."""

import sympy

from bregsym.checker.anchored.majorant import on_pieces
from bregsym.checker.univariate.functions import substitute
from bregsym.checker.univariate.pieces import Piece
from bregsym.checker.univariate.terms import Term, UndecidedError
from bregsym.language.problem import Problem
from bregsym.language.symbolic import symbol, to_sympy
from bregsym.language.tree import Node
from bregsym.model.signs import sign_of


class Loss:
    """The symbols of a scalar problem. `variable` is positive if the domain says so."""

    def __init__(self, scalar: Problem) -> None:
        self.scalar = scalar
        (self.name,) = scalar.variables
        self.symbols = {name: symbol(name, kind) for name, kind in scalar.declared.items()}
        if sign_of(scalar, scalar.parse(self.name)).positive:
            self.symbols[self.name] = sympy.Symbol(self.name, positive=True)
        self.variable = self.symbols[self.name]

    def pieces(self, trees: list[Node], smooth: int = 1) -> list[Piece]:
        """Those of the first case of the data, in which each datum is as large as may be."""
        cases: list[list[Piece]] = []
        on_pieces(self.scalar, trees, smooth, lambda line, region, found: cases.append(found))
        if not cases or not cases[0]:
            raise UndecidedError("its domain is empty")
        return cases[0]

    def read(self, tree: Node) -> sympy.Expr:
        return to_sympy(tree, lambda node: self.symbols.get(node.name))

    def expression(self, term: Term, piece: Piece) -> sympy.Expr:
        """A term on a piece, in the loss's own variable."""
        start = substitute(piece.x, {piece.symbol: term * 0})
        position = (term.field.symbol(self.name) - start) / piece.x.partial(piece.symbol)
        return self.read(self.scalar.parse(str(substitute(term, {piece.symbol: position}))))
