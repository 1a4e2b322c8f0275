"""The rule "witness", in LaTeX."""

from collections.abc import Callable
from typing import Any

from flint import arb, ctx

from bregsym.checker.claim import Claim, Proof
from bregsym.checker.witness.rule import Curvatures, measure
from bregsym.checker.witness.series import PRECISION, Series
from bregsym.language.latex import latex, name_latex, text_latex
from bregsym.language.problem import Problem
from bregsym.reports.proofs.description import describe, tables

ENTRIES = Problem(variables={"t": "scalar"})
"""Reads the entries of a witness."""


def witness_rows(claim: Claim, proof: Proof) -> list[tuple[str, str]]:
    """Labels and mathematics, for a witness of any rule."""
    witness = describe(claim, proof)
    rows = [
        (part if index == 0 else "", f"{name_latex(name)} = {_array(entries)}")
        for part, table in tables(witness).items()
        for index, (name, entries) in enumerate(table.items())
    ]
    return [*rows, ("", rf"\text{{{text_latex(note)}}}")] if (note := witness["note"]) else rows


def explain(claim: Claim, proof: Proof) -> str:
    return explain_values(claim, proof, measure)


def explain_values(claim: Claim, proof: Proof, values: Callable[[Claim, Proof], Curvatures]) -> str:
    """A witness compares second derivatives if it has a direction, and else distances."""
    witness = describe(claim, proof)
    parts = [
        f"the {part} " + ", ".join(f"${name_latex(n)} = {_array(v)}$" for n, v in table.items())
        for part, table in tables(witness).items()
    ]
    local = "direction" in proof
    smooth, kernel = ("f''", "h''") if local else ("D_f", "D_h")
    smooth = smooth if claim.side == "upper" else f"-{smooth}"
    with ctx.workprec(PRECISION):
        at = values(claim, proof)
        found = [f"{smooth} {_value(at.smooth)}", f"{kernel} {_value(at.kernel)}"]
        found += [f"L {_value(at.constant)}"] * (claim.constant is not None)
    conclusions = {
        "fails": f"So ${smooth} > L {kernel}$.",
        "at_least": f"So ${smooth} \\le L' {kernel}$ fails for every $L' < L$.",
        "unbounded": f"So ${smooth} \\le L {kernel}$ fails for every $L$.",
    }
    limit = r", as $t \to \infty$," if witness["family"] else ""
    measured = "second derivatives in this direction" if local else "Bregman distances"
    equations = r", \qquad ".join(found)
    return (
        f"Take {'; '.join(parts)}. The data are admissible, and each point lies in the domain. "
        f"There{limit} the {measured} are\n\\[{equations}.\\]\n{conclusions[claim.kind]}"
    )


def _value(series: Series) -> str:
    """The relation and the right side: the value, or the leading term in t."""
    if series.is_fixed and (exact := series.rational) is not None and len(str(exact)) < 60:
        return f"= {latex(ENTRIES.parse(exact))}"
    if not series.terms:
        return f"= O(t^{{{series.order}}})"
    lead = series.coefficient(series.top)
    text = str(lead) if len(str(lead)) < 20 else arb(lead).str(15, radius=False)
    power = f"\\, t^{{{series.top}}}" if series.top else ""
    mantissa, _, exponent = text.partition("e")
    number = rf"{mantissa} \cdot 10^{{{int(exponent)}}}" if exponent else mantissa
    relation = r"\approx" if series.is_fixed else r"\sim"
    return f"{relation} {number}{power}"


def _array(entries: Any) -> str:
    if not isinstance(entries, list):
        return "?" if entries is None else latex(ENTRIES.parse(entries))
    rows = [row if isinstance(row, list) else [row] for row in entries]
    body = r" \\ ".join(" & ".join(map(_array, row)) for row in rows)
    return rf"\begin{{pmatrix}} {body} \end{{pmatrix}}"
