"""A sum of squares of tensor contractions, in LaTeX."""

from collections.abc import Mapping
from typing import Any

from bregsym.checker.claim import Claim, Proof
from bregsym.checker.contractions.mapped import is_plain
from bregsym.checker.contractions.rule import Lemma, read_lemma, settled
from bregsym.language.latex import latex, name_latex
from bregsym.reports.proofs import norms
from bregsym.reports.proofs.gram import list_latex, square_latex

_FEATURES = r"""
Write $\dot W$ for the direction of a block $W$. A feature is a tensor with free indices
$i_0, i_1, \dots$; the other indices are summed over. The inner product of two features is a product
of traces, whatever the sizes. For features $v$ and a positive semidefinite matrix $G$, the sum
$\sum_{k,l} G_{kl} \langle v_k, v_l \rangle$ is never negative. It stays so if $v_l$ is first made
symmetric or skew in pairs of indices, by adding or subtracting its copy with the pair exchanged."""
_DATA = r"""
Let $P_0 + e P_1 + e^2 P_2 + \cdots$ be a product of blocks at $W + e \dot W$, and let the mask or
data act on it by a linear map $S$ of norm at most $1$. As $2 S^* S - 1$ has norm at most $1$,
\[ \left| \left( \|S P\|^2 \right)'' - 2 \|S P_1\|^2 - 2 \langle P_0, P_2 \rangle \right|
   \le 2 \|P_0\| \|P_2\|, \qquad 0 \le \|S P_1\| \le \|P_1\|. \]"""
_BOUNDS = {
    "norms": _DATA + "\nThe norm of a product is at most the product of the norms.",
    "means": _DATA
    + r"""
Multiply by $s t$, where $s = \|W\|^2$ and $t = \|\dot W\|^2$, and use
$2 s t \|P_0\| \|P_2\| \le t^2 \|P_0\|^2 + s^2 \|P_2\|^2$.""",
    "split": r"""
A data factor $X$ of norm at most $1$ enters linearly, through $X X^\top$, which is a mean of
orthogonal projections. So let it keep some indices, marked $+$, and drop the rest, marked $-$.""",
}


def explain(claim: Claim, proof: Proof) -> str:
    lemmas = [read_lemma(claim.problem, entry) for entry in proof["lemmas"]]
    steps = map(_lemma, lemmas, proof["lemmas"])
    return "\n\n".join([_FEATURES, *steps, norms.explain(claim, proof["rest"], settled(lemmas))])


def _lemma(lemma: Lemma, entry: Mapping[str, Any]) -> str:
    lines = [
        r"\textbf{Lemma.} This function $g$ is concave:",
        rf"\begin{{center}}$g = {latex(lemma.function)}$.\end{{center}}",
    ]
    if lemma.gain != "1":
        gain = latex(lemma.problem.parse(lemma.gain))
        lines.append(f"Here the data are scaled to norm 1, so the other terms carry ${gain}$.")
    if lemma.weight.rational != 1:
        lines.append(f"It is used with the weight ${latex(lemma.weight)}$.")
    subject = "$-g''$"
    if entry["bound"] != "norms" or not all(map(is_plain, lemma.terms)):
        lines.append(_BOUNDS[entry["bound"]])
        subject = "the bound on $-g''$ that follows"
    lines.append(f"Expanded in traces, {subject} is the sum of the terms for these groups.")
    return "\n".join([*lines, list_latex([*map(_group, entry["groups"])])])


def _group(group: Mapping[str, Any]) -> str:
    remarks = [rf"times $\|{_name(name)}\|^2$" for name in group["norms"]]
    for i, j, sign in group["swaps"]:
        remarks.append(f"{'symmetric' if sign > 0 else 'skew'} in $i_{{{i}}}, i_{{{j}}}$")
    features = [r" \, ".join(map(_factor, text.split(" "))) for text in group["features"]]
    return square_latex(f"({'; '.join(remarks)}) " if remarks else "", features, group["gram"])


def _factor(text: str) -> str:
    name, _, axes = text.removeprefix("~").removesuffix("]").partition("[")
    symbol = _name(name, dotted=text.startswith("~"))
    indices = " ".join(f"i_{{{axis}}}" if axis.isdigit() else axis for axis in axes.split(","))
    return f"({symbol})_{{{indices}}}" if axes else symbol


def _name(name: str, dotted: bool = False) -> str:
    """A block, a piece of one such as W+, or the norm of either, such as |W|."""
    if name.startswith("|"):
        return rf"\|{_name(name.strip('|'), dotted)}\|"
    block = name.rstrip("+-")
    symbol = rf"\dot{{{name_latex(block)}}}" if dotted else name_latex(block)
    return f"{{{symbol}}}^{{{name[len(block) :]}}}" if name != block else symbol
