"""The derived kernel of block and entry steps, which the language cannot write."""

from dataclasses import replace

from bregsym.checker.certificate import Certificate
from bregsym.language.tree import Node
from bregsym.model.fits import Fit
from bregsym.model.freezing import freeze
from bregsym.model.majorants import Part


def index_notation(known: Certificate) -> list[str]:
    """Lines that give the kernel, for a move t of one entry or of one block."""
    lines = []
    for fit, majorant in known.majorants:
        names = {fit.variable: fit.argument, **fit.operands}
        meanings = [f", with {name} = {tree}" for name, tree in names.items() if name != tree.name]
        entries = f"observed entries e of {fit.mask.name}" if fit.mask else "entries e"
        lines.append(f"for {fit.loss}{''.join(meanings)}, summed over the {entries}:")
        for part in majorant:
            lines += [f"  {_lifted(fit, part)}", f"  w[e] = {_indexed(fit, part.weight)}"]
        if any(freeze(fit, block) is None for block in fit.blocks):
            lines.append("  where the argument is not affine, a polynomial in norm(t) covers this")
    change = "a move t[k] of the entry k changes the argument at e by z[e, k] * t[k]"
    return [*lines, change] if lines else []


def _indexed(fit: Fit, tree: Node) -> Node:
    arrays = [n for n, node in {fit.variable: fit.argument, **fit.operands}.items() if node.shape]
    return tree.substitute({Node("name", name=n): Node("name", name=f"{n}[e]") for n in arrays})


def _lifted(fit: Fit, part: Part) -> str:
    by_entries, order = fit.problem.update == "entries", _indexed(fit, part.order)
    if part.shape == "square":
        change = "z[e, k] * t[k]" if by_entries else "sum_k z[e, k] * t[k]"
        return f"D_h(t) = sum_e w[e] * ({change})**2 / 2"
    change = "z[e, k] * t[k]" + ("" if by_entries else " / s[e, k]")
    profile = {
        "power": f"(1 + {change} / {fit.variable}[e])**({order})",
        "exp": f"exp(({order}) * {change})",
        "monomial": f"({change})**{order}",
    }[part.shape]
    if by_entries:
        return f"h''(t[k]) = (sum_e w[e] * z[e, k]**2) * max_e {profile}"
    return f"h''(t[k]) = sum_e w[e] * z[e, k]**2 / s[e, k] * {profile}, with Jensen's weights s"


def for_one_entry(known: Certificate) -> Certificate | None:
    """The first loss against its majorant as a written kernel, for a plot."""
    from bregsym.checker.anchored.majorant import scalar_domain

    for fit, majorant in known.majorants:
        terms = [f"at({part.weight}) * ({_psi(fit.variable, part)})" for part in majorant]
        scalar = scalar_domain(fit)[0].replace(kernel=" + ".join(terms) or "at(0)")
        return replace(known, statement=scalar, L=scalar.parse_constant("1"), facts=())
    return None


def _psi(m: str, part: Part) -> str:
    """Up to an affine term."""
    order, move = part.order.rational, f"({m} - at({m}))"
    if part.shape == "exp" or order is None:
        return f"exp(({part.order}) * {move}) / ({part.order})**2"
    base = f"({m} / at({m}))" if part.shape == "power" else move
    logarithmic = {-2: f"-log{base}", -1: f"{base} * log{base}"}
    power = f"{base}**({order + 2}) / ({(order + 1) * (order + 2)})"
    curve = logarithmic[int(order)] if order in (-1, -2) else power
    return f"at({m})**2 * ({curve})" if part.shape == "power" else curve
