"""A verdict as mathematics: for a notebook, and as a document with its proofs."""

from bregsym.checker.certificate import Certificate, Fact
from bregsym.checker.claim import Claim, Side
from bregsym.language.latex import latex, name_latex, text_latex
from bregsym.language.tree import Node
from bregsym.reports.kernel import kernel_rows
from bregsym.reports.kernel_latex import kernel_section
from bregsym.reports.proofs.rules import explain
from bregsym.reports.proofs.witness import witness_rows
from bregsym.reports.verdict import is_best

MARK = "% Written by bregsym verify --latex."
_LINE = 120
_PREAMBLE = r"""\documentclass{article}
\usepackage[T1]{fontenc}
\usepackage{amsmath,amssymb}
\setlength{\oddsidemargin}{-0.2in}\setlength{\textwidth}{6.9in}
\setlength{\topmargin}{-0.6in}\setlength{\textheight}{9.2in}
\setlength{\parindent}{0pt}\setlength{\parskip}{0.6em}
\setcounter{MaxMatrixCols}{64}
\allowdisplaybreaks\sloppy
\begin{document}"""
_REDUCTION = r"""Here $D_f(x, y) = f(x) - f(y) - \langle \nabla f(y), x - y \rangle$. A claim covers
all sizes, all data of these kinds for which the formulas are defined on the whole domain, and all
$x$ and $y$ in the domain. The domain is open and convex, so $D_f \le L D_h$ holds exactly when
$L h - f$ is convex, that is, when $f'' \le L h''$ at each point and in each direction. Likewise
$-L D_h \le D_f$ holds exactly when $-f'' \le L h''$."""
_ANCHORED = r"""Here $D_f(x, y) = f(x) - f(y) - \langle \nabla f(y), x - y \rangle$. The kernel
$h_y$ may depend on the anchor $y$, at which an overlined formula is evaluated. A claim covers all
sizes, all data of these kinds for which the formulas are defined on the whole domain, and all $x$
and $y$ in the domain that differ only as the update allows."""


def statement_rows(known: Certificate) -> list[tuple[str, str]]:
    statement, join = known.statement, r",\quad ".join
    variables, data = (
        [rf"{name_latex(name)}\text{{ ({kind})}}" for name, kind in table.items()]
        for table in (statement.variables, statement.data)
    )
    conditions = [tree for text in known.conditions for tree in statement.parse_conditions(text)]
    name = "anchored" if statement.derives_kernel else "auto"
    kernel = _in_lines(statement.kernel) if statement.kernel else [rf"\text{{{name}}}"]
    return [
        ("function", f"f = {latex(statement.smooth)}" if statement.smooth else ""),
        *zip(["kernel", *[""] * len(kernel)], kernel, strict=False),
        ("update", rf"\text{{{statement.update}}}" if statement.anchored else ""),
        ("variables", join(variables)),
        ("data", join(data)),
        ("domain", join(map(latex, statement.domain))),
        ("conditions", join(map(latex, conditions))),
    ]


def _in_lines(kernel: Node) -> list[str]:
    """A long sum has a line for each term."""
    if kernel.op not in ("+", "-") or len(str(kernel)) < _LINE:
        return [f"h = {latex(kernel)}"]
    first, last = kernel.args
    term = rf"\left({latex(last)}\right)" if last.op in ("+", "-", "neg") else latex(last)
    return [*_in_lines(first), rf"\quad {kernel.op} {term}"]


def verdict_rows(known: Certificate) -> list[tuple[str, str]]:
    found = [("verdict", rf"\textbf{{{known.verdict}}}")]
    for side in known.sides:
        claims = [_assertion(f.claim) for f in known.facts if f.claim.side == side]
        if is_best(known, side):
            claims[1:] = [r"\text{and no smaller constant holds}"]
        claims = claims or [r"\text{not proved}"]
        found += zip([side, *[""] * len(claims)], claims, strict=False)
    return found


def notebook(known: Certificate, reason: str | None) -> str:
    found = [*statement_rows(known), *verdict_rows(known)]
    if fact := known.refutation:
        found += witness_rows(fact.claim, fact.proof)
    found += [("", rf"\text{{{text_latex(line)}}}") for line in (reason or "").splitlines()]
    for label, text in kernel_rows(known).items():
        lines = [rf"\text{{{text_latex(line)}}}" for line in text.splitlines()]
        found += zip([label, *[""] * len(lines)], lines, strict=False)
    return f"$${aligned(found)}$$"


def document(known: Certificate, reason: str | None = None, title: str = "") -> str:
    """A whole LaTeX file, for pdflatex."""
    parts = [
        f"{MARK}\n{_PREAMBLE}",
        rf"\section*{{{text_latex(title[:200]) or 'Relative smoothness'}}}",
        rf"\[{aligned([*statement_rows(known), *verdict_rows(known)])}\]",
        *map(text_latex, (reason or "").splitlines()),
        _ANCHORED if known.statement.anchored else _REDUCTION,
        *map(_section, known.facts),
        *kernel_section(known),
        "\\end{document}\n",
    ]
    return "\n\n".join(parts)


def aligned(rows: list[tuple[str, str]]) -> str:
    body = " \\\\\n".join(rf"&\text{{{label}}} && {row}" for label, row in rows if row)
    return f"\\begin{{aligned}}\n{body}\n\\end{{aligned}}"


def _section(fact: Fact) -> str:
    claim = fact.claim
    topic = {"holds": "proof", "at_least": "what the constant must reach"}.get(
        claim.kind, "witness"
    )
    heading = rf"\subsection*{{The {claim.side} side: {topic}}}"
    return f"{heading}\n\\[{_assertion(claim)}\\]\n{explain(claim, fact.proof)}"


def _assertion(claim: Claim) -> str:
    if claim.constant is None:
        return rf"{_inequality(claim.side)} \text{{ holds for no }} L"
    words = {"holds": "with", "fails": "fails for", "at_least": "needs"}[claim.kind]
    relation = r"\ge" if claim.kind == "at_least" else "="
    text = rf"{_inequality(claim.side)} \text{{ {words} }} L {relation} {latex(claim.constant)}"
    some = claim.kind == "at_least" and claim.constant.names
    return rf"{text} \text{{ for some data}}" if some else text


def _inequality(side: Side) -> str:
    return r"D_f \le L D_h" if side == "upper" else r"-L D_h \le D_f"
