"""A proof by the norm rules, in LaTeX."""

from collections.abc import Iterator
from typing import Any

import sympy
from sympy import Expr, Symbol

from bregsym.checker.claim import Claim, Proof
from bregsym.checker.norms import inequality, rule
from bregsym.checker.norms.curvature import Curvature
from bregsym.checker.norms.inequality import Goal
from bregsym.errors import InputError
from bregsym.language.latex import latex, name_latex, text_latex
from bregsym.model.traces import Polynomial

_TERMS_A_LINE = 3
_LEMMA = r"""
Split a direction $H$ into parts parallel and orthogonal to the point $W$, with squared lengths
$t_\parallel$ and $t_\perp$. A function $\varphi(\mathsf{r})$ has the second derivative
$\varphi'' t_\parallel + \varphi' t_\perp / \mathsf{r}$. By Banach's theorem on symmetric forms, a
homogeneous polynomial $p$ of degree $d$ with $m \mathsf{r}^d \le p \le M \mathsf{r}^d$ has
\[ p''(W)[H, H] \le \mathsf{r}^{d-2} \left( d (d-1) M \, t_\parallel
   + \tfrac12 \left( d^2 M - d (d-2) m \right) t_\perp \right). \]
The bounds $m$ and $M$ come from H\"older's inequality for traces and from the inequality of
means. Concave terms are left out, and a mask never increases a Frobenius norm."""


def explain(claim: Claim, proof: Proof, settled: Polynomial | None = None) -> str:
    """With `settled`, the proof is of what is left once that concave part is taken away."""
    curvature = rule.read_curvature(claim, proof, settled)
    writer, margins = _Writer(curvature), curvature.margins()
    subject = "the rest of " if settled else ""
    lines = [f"We show that {subject}${'-' * (claim.sign < 0)}f - L h$ is concave, for every size."]
    for text in proof["convex"]:
        lines.append(f"It subtracts the convex term ${latex(claim.problem.parse(text))}$.")
    lines += [_LEMMA, *(line for radius in curvature.exact for line in writer.bounds(radius))]
    lines.append(
        "\nAdding up, the second derivative is at most $0$ if the factors of $-t_\\parallel$ and "
        "$-t_\\perp$, for each block, are at least $0$. They are these.\n\\begin{enumerate}"
    )
    for margin, steps in zip(rule.distinct(margins), proof["inequalities"], strict=True):
        goal = Goal.start(margin, curvature.reader.quantities)
        lines += [r"\item", *writer.argument(goal, steps)]
    return "\n".join([*lines, r"\end{enumerate}"])


class _Writer:
    def __init__(self, curvature: Curvature) -> None:
        self.curvature, self.reader = curvature, curvature.reader
        several = len(curvature.exact) > 1
        self.radii = {
            radius: rf"\mathsf{{r}}_{{{k}}}" if several else r"\mathsf{r}"
            for k, radius in enumerate(curvature.exact, 1)
        }

    def bounds(self, radius: Symbol) -> Iterator[str]:
        curvature, blocks = self.curvature, self.reader.radii[radius]
        yield f"\nLet ${self.radii[radius]} = {self._spelled(radius)}$."
        if curvature.exact[radius] != 0:
            yield f"The radial part is {self.display(curvature.exact[radius])}"
        for degree in sorted(curvature.ranges.keys() - {2}, reverse=True):
            low, high = map(self.math, curvature.extremes(degree, radius))
            yield f"The other terms of degree {degree} have $m = {low}$ and $M = {high}$."
        for bound in dict.fromkeys(curvature.ranges[2].high[block] for block in blocks):
            names = (name_latex(b) for b in blocks if curvature.ranges[2].high[b] == bound)
            yield f"The quadratic terms have $M = {self.math(bound)}$ on ${'$, $'.join(names)}$."

    def argument(self, goal: Goal, proof: Any) -> Iterator[str]:
        quantities = self.reader.quantities
        if "split" in proof:
            atom = quantities.atoms[proof["split"]]
            yield f"{self.display(goal.value)} is taken case by case."
            for case, inner in zip(quantities.cases[atom], proof["cases"], strict=True):
                yield f"\nWhere ${self.math(atom)} = {self.math(case)}$:"
                yield from self.argument(goal.given(atom, case), inner)
            return
        yield self.display(goal.value)
        for step in proof["steps"]:
            why = "the inequality of means" if "mean" in step else "a known bound"
            value = inequality.step_value(goal, step, quantities)
            yield f"less this, which is at least $0$ by {why}, {self.display(value)}"
        if proof["steps"]:
            yield f"leaves {self.display(inequality.remainder(goal, proof['steps'], quantities))}"
        yield "in which no term is negative."

    def display(self, value: Expr) -> str:
        terms = value.as_ordered_terms()
        chunks = (terms[k : k + _TERMS_A_LINE] for k in range(0, len(terms), _TERMS_A_LINE))
        first, *later = (self.math(sympy.Add(*chunk)) for chunk in chunks)
        rows = [first, *(f"{{}}{'' if row.startswith('-') else '+'} {row}" for row in later)]
        return "\\begin{gather*}" + " \\\\\n".join(rows) + "\\end{gather*}"

    def math(self, value: Expr) -> str:
        names = {atom: self.radii.get(atom) or self._spelled(atom) for atom in value.free_symbols}
        return str(sympy.latex(value, symbol_names=names))

    def _spelled(self, atom: Symbol) -> str:
        try:
            tree = self.reader.problem.parse(atom.name)
        except InputError:  # The language has no formula for a product of two masks.
            return rf"\text{{{text_latex(atom.name)}}}"
        return rf"\left({latex(tree)}\right)" if atom.name.startswith("(") else latex(tree)
