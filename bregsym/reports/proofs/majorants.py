"""The rule "majorants", in LaTeX."""

from collections.abc import Sequence

from bregsym.checker.anchored.majorant import group
from bregsym.checker.claim import Claim, Proof
from bregsym.language.latex import latex, name_latex
from bregsym.language.problem import Problem
from bregsym.model.fits import Fit
from bregsym.model.freezing import freeze
from bregsym.model.majorants import Part, read_fits, read_parts

_REASONS = {
    "curvature": (
        r"Each $w(m) \, \psi''(d)$ is at least the value at $m + d$ of one fixed function, and "
        r"these functions add up to at least $\ell''$. Integrate twice in $d$."
    ),
    "reweighting": (
        r"Up to a linear term, $\ell$ is an even function $g$ of $r = m - c$, with $c = CENTRE$. "
        r"As $g'(r) / r$ falls with $|r|$, $g$ is concave in $r^2$, and lies below its tangent in "
        r"$r^2$. The weight is at least $g'(r) / r$."
    ),
    "polynomial": (
        r"The left side is Taylor's polynomial in $d$. Each odd term is covered by what its two "
        r"even neighbours have to spare, since their quadratic has no positive discriminant."
    ),
}
_LIFTINGS = {
    "entries": (
        r"A move $t$ of one entry changes each $m_e$ by $z_e t$. The kernel's second derivative is "
        r"$\big(\sum_e w_e z_e^2\big) \max_e \psi_e''(z_e t)$, summed over the parts, which is at "
        r"least that of $\sum_e w_e \psi_e(z_e t)$."
    ),
    "blocks": (
        r"A move $t$ of one block changes each $m_e$ by $d_e = \sum_k z_{ek} t_k$. Square parts "
        r"give the kernel $\sum_e w_e d_e^2 / 2$. Any other $\psi$ is convex, so by Jensen's "
        r"inequality $\psi(d_e) \le \sum_k s_{ek} \psi(z_{ek} t_k / s_{ek})$, for weights $s_{ek}$ "
        r"that add up to at most 1."
    ),
}
_CURVED = (
    r"Where an argument is not affine in the block, a polynomial $N(r)$ in $r = \|t\|$ bounds the "
    r"norm of its change, and the part $N_2$ of degree 2 and more bounds what is not linear. "
    r"The kernel then has the term $\max(w) N(r)^2 / 2 + \|\ell'\| N_2(r)$."
)


def explain(claim: Claim, proof: Proof) -> str:
    fits = read_fits(claim.problem)
    curved = any(freeze(fit, block) is None for fit in fits for block in fit.blocks)
    lifting = [_LIFTINGS[claim.problem.update], *[_CURVED] * curved]
    return "\n\n".join([*explain_majorants(claim.problem, proof["majorants"]), *lifting])


def explain_majorants(problem: Problem, proofs: Sequence[Sequence[Proof]]) -> list[str]:
    """A paragraph for each bound of each fit."""
    pairs = zip(read_fits(problem), proofs, strict=True)
    return [_bound(fit, bound) for fit, bounds in pairs for bound in bounds]


def _bound(fit: Fit, bound: Proof) -> str:
    m, parts = name_latex(fit.variable), read_parts(fit, bound["parts"])
    names = {fit.variable: fit.argument, **fit.operands}
    meanings = [f"${name_latex(n)} = {latex(t)}$" for n, t in names.items() if n != t.name]
    where = f", where {' and '.join(meanings)}" if meanings else ""
    numbered = list(enumerate(parts, 1))
    total = " + ".join(rf"w_{{{k}}} \, \psi_{{{k}}}(d)" for k, _ in numbered) or "0"
    centre = latex(fit.scalar_problem.parse(bound.get("centre", "0")))
    reason = _REASONS[bound["lemma"]].replace("CENTRE", centre)
    lines = [
        f"In each entry, take $\\ell({m}) = {latex(group(fit, bound['summands']))}${where}.",
        rf"Then \[\ell({m} + d) - \ell({m}) - \ell'({m}) \, d \le {total}\]",
        *([r"where each $\psi$ vanishes at 0 with its derivative, and"] if parts else []),
        *(
            rf"\[w_{{{k}}} = {latex(part.weight)}, \qquad \psi_{{{k}}}''(d) = {_shape(m, part)}.\]"
            for k, part in numbered
        ),
        reason if parts else "since the loss is concave.",
    ]
    return "\n".join(lines)


def _shape(m: str, part: Part) -> str:
    order = latex(part.order)
    return {
        "square": "1",
        "power": f"(1 + d / {m})^{{{order}}}",
        "exp": rf"\exp\left(\left({order}\right) d\right)",
        "monomial": f"d^{{{order}}}",
    }[part.shape]
