"""The rule "sums", in LaTeX."""

from functools import partial
from itertools import count

from bregsym.checker.claim import Claim, Proof
from bregsym.checker.sums.rule import Inequality
from bregsym.checker.sums.structure import Map
from bregsym.checker.univariate.balls import precise
from bregsym.checker.univariate.cases import by_cases
from bregsym.checker.univariate.regions import Region
from bregsym.checker.univariate.terms import Term
from bregsym.language.latex import latex, name_latex
from bregsym.model.spelling import ZERO
from bregsym.reports.proofs.univariate import METHOD, case_of, in_x, shown, span, typeset

_LEMMAS = {
    "euclid": (
        r"Cauchy and Schwarz give $|{t}_i| \le \|a_i\| \|{x}\|$. For $w \ge 0$, the sum "
        r"$\sum_i w_i u_i^2$ is at most $\|d\|^2$ times $\sum_i w_i \|a_i\|^2$, and also times "
        r"$\max_i w_i$ and the squared spectral norm."
    ),
    "burg": r"Jensen's inequality gives $u_i^2 / {t}_i^2 \le \sum_j d_j^2 / {x}_j^2$.",
    "shannon": r"Jensen's inequality gives $u_i^2 / {t}_i \le \sum_j a_{{ij}} d_j^2 / {x}_j$.",
}


@precise()
def explain(claim: Claim, proof: Proof) -> str:
    inequality = Inequality(claim, proof)
    first, *others = inequality.assignments()
    t = next(name for k in count(1) if (name := "t" * k) not in claim.problem.declared)
    sums = [_sum(inequality, place, weights, t) for place, weights in first.items()]
    smaller = rf"Since $h$ is convex, the smaller $L = {latex(inequality.constant)}$ is enough."
    sentences = [
        smaller * ("bound" in proof),
        "The function is a sum of terms $g$, each a function of one entry of a linear map. "
        "Multiplied out, $L h$ is shared among these sums, and each row gets a curvature $c$ such "
        "that $\\sum_i c_i u_i^2$ is at most the share of $L h''[d, d]$, where $u$ is the map's "
        "value at the direction $d$. An array in a formula stands for its entry in that row.",
        *filter(None, sums),
        METHOD,
        "Every other value of the minima in the claim is treated alike." * bool(others),
        f"Adding the rows gives ${'-' * (claim.sign < 0)}f''[d, d] \\le L h''[d, d]$.",
    ]
    return "\n\n".join(filter(None, sentences))


def _sum(inequality: Inequality, place: Map, weights: tuple[Term, ...], t: str) -> str | None:
    if inequality.structure.sums[place] == ZERO:
        return None
    names = {"x": name_latex(inequality.structure.name), "t": name_latex(t)}
    if place.matrix:
        kinds = (
            o.kind
            for o, weight in zip(inequality.kernel_bounds, weights, strict=True)
            if o and weight
        )
        lines = "columns" if place.transposed else "rows"
        opening = [
            rf"Let $a_i$ be the {lines} of ${latex(place.matrix)}$, and ${names['t']}_i = \langle "
            rf"a_i, {names['x']} \rangle$. Those that are 0 add nothing.",
            *(_LEMMAS[kind].format(**names) for kind in dict.fromkeys(kinds)),
        ]
    else:
        opening = [f"Let ${names['t']}$ be an entry of ${names['x']}$."]
    cases = by_cases(
        partial(_rows, inequality, place, weights, t), inequality.row_region(place), []
    )
    return " ".join([*opening, shown([line for lines in cases for line in lines])])


def _rows(
    inequality: Inequality, place: Map, weights: tuple[Term, ...], t: str, region: Region
) -> list[str]:
    lines, minus = [], "-" * (inequality.sign < 0)
    for piece in inequality.row_curves(place).smooth_pieces(region):
        g = in_x(piece.curvatures()[0] * inequality.sign, piece)
        assigned = in_x(inequality.row_curvature(place, weights, piece), piece)
        lines.append(
            f"For ${span(piece, t)}${case_of(piece.region, inequality)},\n"
            f"\\[{minus}g'' = {typeset(g, t)} \\le {typeset(assigned, t)} = c.\\]\n"
        )
    return lines
