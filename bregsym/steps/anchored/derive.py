"""From a written kernel and its `update` to the step of each block in turn.

The anchor and the blocks that stay are data, so each move is the step of a fixed kernel.
"""

import copy
from dataclasses import replace

import sympy
from sympy import Expr

from bregsym.errors import InputError
from bregsym.language.problem import Problem
from bregsym.model.fits import read_model
from bregsym.steps import sampling
from bregsym.steps.algebra import at, derivative, powers_of, terms
from bregsym.steps.anchored import gradient
from bregsym.steps.anchored.kernel import BY_ROW, KernelReader, WeightedTerms
from bregsym.steps.anchored.update import Move, NormPowers, Subproblem, Update
from bregsym.steps.explicit import explicit_minimizer
from bregsym.steps.fixed import read_blocks, with_kernel
from bregsym.steps.kernels import read_kernel
from bregsym.steps.reading import Reader
from bregsym.steps.step import LINE, Group, Requirement, Stage, Step, split_of
from bregsym.steps.symbols import TAU, Own, R, X


def euclidean(problem: Problem) -> Problem:
    """The problem with the kernel norm(W)**2 / 2, whose step is the proximal gradient step."""
    plain = copy.copy(problem)  # Reading it anew could rename the dimensions.
    plain.kernel = problem.parse(f"norm({', '.join(problem.variables)})**2 / 2")
    plain.update, plain.update_given, plain.derives_kernel = "joint", False, False
    return plain


def derive_update(problem: Problem) -> Update:
    """The exact update, or InputError with the reason that there is none."""
    names = tuple(problem.variables)
    stages = [names] if problem.update == "joint" else [(name,) for name in names]
    return Update(problem, tuple(_move(problem, moving) for moving in stages))


def _frozen(problem: Problem, moving: tuple[str, ...]) -> Problem:
    """The problem in the moving blocks. It keeps its trees, and the names of its dimensions."""
    frozen = copy.copy(problem)
    frozen.variables = {name: problem.variables[name] for name in moving}
    frozen.data = {name: kind for name, kind in problem.declared.items() if name not in moving}
    frozen.constraints = tuple(c for c in problem.constraints if c.names & set(moving))
    return frozen


def _move(problem: Problem, moving: tuple[str, ...]) -> Move:
    reader = Reader(_frozen(problem, moving))
    found = read_blocks(reader)
    if found.radii:
        raise InputError(
            "domain: no anchored step is known that stays within a bound on a norm. Use a fixed "
            "kernel that is a function of this norm, and move all blocks at once."
        )
    kernel_reader = KernelReader(reader.problem, reader.constants)
    weighted = WeightedTerms(kernel_reader)
    rest, needs = _with_signs(kernel_reader, weighted.rest)
    for symbol, total in kernel_reader.totals.items():
        if rest.has(symbol) and "rows" in weighted.levels[total.unit.block]:
            raise _mixture(total.unit.block)
    covered = {name for norms in weighted.norms for name in norms.weights}
    covered |= {name for name, squares in weighted.squares.items() if squares}
    kernel = read_kernel(kernel_reader, rest, found, weighted.blocks, covered)
    step = with_kernel(reader, found, kernel)
    if step.joints:
        raise InputError(
            f"no exact step is known for the terms in norm({', '.join(step.joints[0].blocks)}) "
            "beside an anchored kernel. Use a fixed kernel that moves all blocks at once."
        )
    needs += [c for n in weighted.norms for c in (*n.powers.values(), *n.weights.values())]
    needs += [
        squares.weight for name in moving for squares in weighted.squares[name] if not squares.form
    ]
    reason = "the kernel is not convex at this point: one of its weights is negative."
    unsure = [Requirement(w, reason) for w in dict.fromkeys(needs) if not is_unsigned(w)]
    kept = [need for need in step.requirements if not is_unsigned(need.formula)]
    step = replace(step, requirements=(*kept, *unsure))
    model, subproblems = read_model(problem), {}
    expansions: dict[sympy.Symbol, Expr] = {}
    for group in step.groups:
        for name in group.blocks:
            _check_block(step, group, name, weighted)
            fits = gradient.maps_of(model, name) if problem.smooth else None
            own = _subproblem(reader, step, group, name, weighted)
            own, written = _cancelled(reader, own, gradient.gradient(reader, fits))
            axes = gradient.independent_axes(fits, len(problem.shapes[name]))
            subproblems[name], expansions = own._replace(together=axes), expansions | written
    return Move(step, {n: subproblems[n] for n in moving}, tuple(weighted.norms), expansions)


def is_unsigned(formula: Expr) -> bool:
    return bool(formula.replace(BY_ROW, lambda weight: weight).is_nonnegative)


def _with_signs(reader: Reader, kernel: Expr) -> tuple[Expr, list[Expr]]:
    """Takes anchored factors of unknown sign as nonnegative, and lists them for a check."""
    bodies = [total.body for total in reader.totals.values()]
    parts = [t for f in (kernel, *bodies) for t in terms(f, [X, *reader.unknowns(f)])]
    signed = {
        factor: sympy.Symbol(factor.name, nonnegative=True)
        for part in parts
        for factor in sympy.Mul.make_args(part)
        if factor in reader.constants and reader.constants[factor].anchored
        if not factor.is_nonnegative
    }
    reader.constants.update({new: reader.constants[old] for old, new in signed.items()})
    for symbol, total in reader.totals.items():
        reader.totals[symbol] = total._replace(body=total.body.xreplace(signed))
    kernel = kernel.xreplace(signed)
    used = sympy.Tuple(kernel, *(reader.totals[s].body for s in reader.totals if kernel.has(s)))
    return kernel, [old for old, new in signed.items() if used.has(new)]


def _check_block(step: Step, group: Group, name: str, weighted: WeightedTerms) -> None:
    """Refuses a regularizer or a mixture of kernels whose subproblem has no exact solution."""
    stages, own = step.stages[name], group.blocks[name]
    norms = [n for n in weighted.norms if name in n.weights]
    levels, split = weighted.levels[name] | {n.level for n in norms} - {"whole"}, split_of(stages)
    if step.problem.update == "entries" and split != "entries":
        raise InputError(
            f"the regularizer or the constraints join the entries of {name}, so moving one entry "
            'at a time can stall. Use update = "blocks".'
        )
    if split != "entries" and not levels <= {split}:
        parts = "all its entries" if split == "block" else f"the entries within its {split}"
        raise InputError(
            f"no exact step is known for {name}: the regularizer or the constraints join {parts}, "
            "which the kernel weighs differently."
        )
    kinds = len(norms) + bool(weighted.squares[name]) + (group.phi != 0)
    sides = {squares.on_left for squares in weighted.squares[name]}
    mixed = own.formula != 0 and (weighted.squares[name] or levels - {"entries"})
    if kinds > 1 or len(sides) > 1 or mixed or (group.phi != 0 and levels):
        raise _mixture(name)
    if norms and not all(map(_is_convex, stages)):
        raise InputError(
            f"no exact step is known for a penalty or a constraint on {name} that is not convex, "
            'beside these powers of norms in the kernel. Use update = "blocks" or "entries", with '
            "a kernel that is a weighted sum of squares."
        )
    if weighted.squares[name] and not is_quadratic(stages):
        raise InputError(
            f"the kernel's squares of a product make the step in {name} a linear system, which "
            "allows an l2 penalty but no other, and no bounds. Use a kernel that is a sum over "
            f'the entries of {name}, or update = "entries".'
        )


def _mixture(name: str) -> InputError:
    return InputError(
        f"kernel: no exact step is known for this mixture of terms in {name}, which would "
        "need more than one scalar equation or linear system."
    )


def is_quadratic(stages: tuple[Stage, ...]) -> bool:
    """Whether the regularizer is a square and a linear term in each entry, with no constraint."""
    stage, *others = stages
    free = stage.is_conic and stage.bounds == LINE and not (others or stage.count)
    return free and stage.cone is not None and stage.cone.below == stage.cone.above


def _is_convex(stage: Stage) -> bool:
    box = stage.bounds & stage.domain
    if stage.level == "entries" and not stage.folded:
        penalty = stage.penalty
    elif box.lower.is_nonpositive and not (stage.total and stage.total.bounds.lower.is_finite):
        penalty, box = at(stage.penalty, abs(X)), replace(box, lower=-box.upper)
    else:
        return False
    return not stage.count and not sampling.is_nonconvex(penalty, box)


def _subproblem(
    reader: Reader, step: Step, group: Group, name: str, weighted: WeightedTerms
) -> Subproblem:
    """v is the gradient of the kernel at the anchor over tau, less that of f."""
    own, anchor = group.blocks[name], reader.value(name)
    factor = own.quadratic
    for norms in (n for n in weighted.norms if name in n.weights and not n.centred):
        factor += norms.weights[name] * _at_radius(reader, norms, norms.factor)
    if group.phi != 0:
        weights = {other: kernel.weight for other, kernel in group.blocks.items()}
        whole = NormPowers(weights, {}, "whole", False)
        factor += own.weight * _at_radius(reader, whole, group.factor)
    of_kernel = factor * anchor
    if own.level == "spectrum":
        of_kernel += _spectral_gradient(reader, name, own.formula)
    else:
        of_kernel += derivative(own.formula, X).xreplace({X: anchor})
    of_f = Own(f"d{name}", real=True)
    stage, *others = step.stages[name]
    minimizer = None if others or group.phi != 0 else explicit_minimizer(stage, own.quadratic == 0)
    if own.formula != 0 and any(name in norms.weights for norms in weighted.norms):
        minimizer = None
    return Subproblem(
        of_kernel / TAU - of_f,
        own.quadratic / TAU,
        of_f,
        weighted.linear[name],
        tuple(weighted.squares[name]),
        minimizer,
        frozenset(weighted.levels[name]),
    )


def _spectral_gradient(reader: Reader, name: str, formula: Expr) -> Expr:
    """The derivative of a sum over the spectrum, as a sum of powers of the block."""
    total, powers = sympy.S.Zero, powers_of(derivative(formula, X), X)
    if powers is None or not all(power.is_Integer for power in powers):
        raise InputError(
            f"kernel: no anchored step is known for this function of the eigenvalues of {name}. "
            "Use logdet, and traces of whole powers of the block or of its inverse."
        )
    for power, weight in powers.items():
        pair = [name, f"{name}.T"] if power > 0 else [f"inv({name})"] * 2
        product = " @ ".join(pair[k % 2] for k in range(abs(power)))
        total += weight * reader.value(product or f"eye({name})")
    return total


def _at_radius(reader: Reader, norms: NormPowers, formula: Expr) -> Expr:
    """A formula in r, at the anchor."""
    function = {"rows": "rownorms", "columns": "colnorms", "whole": "norm"}[norms.level]
    lengths = {name: reader.value(f"{function}({name})") for name in norms.weights}
    if norms.level == "rows":
        lengths = {name: BY_ROW(length) for name, length in lengths.items()}
    radius = sympy.sqrt(sympy.Add(*(w * lengths[n] ** 2 for n, w in norms.weights.items())))
    if formula.subs(R, 0).has(sympy.nan, sympy.zoo):
        radius = sympy.Max(radius, sympy.Float(1e-150))
    return formula.xreplace({R: radius})


def _cancelled(
    reader: Reader, own: Subproblem, of_f: Expr | None
) -> tuple[Subproblem, dict[sympy.Symbol, Expr]]:
    """Writes the gradient of f out in v if some of its products are the kernel's too."""
    nodes = {s: reader.constants[s] for s in own.v.free_symbols if s in reader.constants}
    if of_f is None or own.v.has(BY_ROW):
        return own, {}
    expansions = {symbol: gradient.expanded(reader, node) for symbol, node in nodes.items()}
    v = own.v.xreplace(expansions)
    products = {s for s in v.free_symbols & of_f.free_symbols if s in reader.constants}
    products = {s for s in products if reader.constants[s].op == "@"}
    if not products:
        return own, {}
    v = sympy.expand_mul(v.xreplace({own.gradient: of_f}))
    return own._replace(v=sympy.collect(v, sorted(products, key=str))), expansions
