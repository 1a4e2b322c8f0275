"""The compiled loops of a derived update: over a loss's entries, and over a block's rows."""

from collections.abc import Sequence

from bregsym.codegen.names import Names
from bregsym.codegen.sweeps.formulas import Functions, LossFormulas, statistic_names
from bregsym.steps.sweeps.profiles import Profile

_MAJORIZE = '''\
"""`{majorant}` at each entry, into the rows of `out`. See Loss."""
for {e} in range(out.shape[1] // LANES):
    {found} = {majorant}(load_entries({entries}, {e}){loaded})
{stores}'''

_SWEEP = '''\
"""A step in each entry of some slices of rows, in turn. Returns the loss there if asked."""
{total} = in_lanes(0.0)
for {s} in range({first}, {last}):
    ({start}, {length}), {t} = open_slice({rows}, {s}), in_lanes(0.0)
    for {k} in range(len({rows}.x)):
        {g}, {Q} = quadratic_part({rows}, {s}, {k})
        {zeroed} = in_lanes(0.0)
        for {e} in range({length}):
            {model}, {z} = advance({rows}, {k}, {e}, {t})
            {results} = {majorant}({model}{loaded})
            {g} += ({derivative} - {rows}.at_zero)*{z}
{sums}
        {y} = load_vector({rows}.x, {k})
{step}
        store_vector({rows}.x, {k}, {x})
        {t} = {x} - {y}
    close_slice({rows}, {s})
    if {with_value}:
        {lengths} = form_model({rows}, {s})
        for {e} in range({length}):
            {model} = load_vector({rows}.model, {e})
            {term} = {value}({model}{loaded}) - {rows}.at_zero*{model}
            {total} += np.where({e} < {lengths}, {term}, 0)
return lane_sum({total})'''

_CLOSED_STEP = "{x} = {formula}({y}, {g}, {statistics}, in_lanes({lower}), in_lanes({upper}))"
_PROXIMAL_STEP = """\
{c} = np.maximum({formula}(in_lanes(0.0), {statistics}), FLAT)
for _ in range(TRIALS):
    {x} = proximal_step({rows}, {prox}, {y}, {g}, {c})
    {needed} = {formula}({x} - {y}, {statistics})
    if not any_lane({needed} > {c}):
        break
    {c} = np.where({needed} > {c}, np.minimum(1.01*{needed}, 4*{c}), {c})"""


class _Fields(dict[str, str]):
    """The fields of a template. One that is not given is a local variable of that name."""

    def __init__(self, names: Names, **given: str) -> None:
        super().__init__(given)
        self._names = names

    def __missing__(self, key: str) -> str:
        return self._names.local(key)


def define_majorize(functions: Functions, loss: LossFormulas) -> str:
    """The loop `majorize` of `Loss`."""
    fields = _Fields(functions.names, majorant=loss.define_majorant(functions))
    operands, fields["loaded"] = _operands(loss, f"load_entries({{}}, {fields['e']})")
    fields["stores"] = "\n".join(
        f"    store_vector(out[{k}], {fields['e']}, {fields['found']}[{k}])"
        for k in range(2 + 2 * len(loss.bound.profiles))
    )
    arguments = [fields["entries"], "out", *operands]
    return functions.define("majorize", "bare", arguments, _MAJORIZE.format_map(fields))


def define_sweep(
    functions: Functions, loss: LossFormulas, formula: str, closed: bool, only_falls: bool
) -> str:
    """The loop `sweep` of `EntrySweep`. `formula` is the step if it is `closed`, or the curvature.

    With `only_falls`, no entry nears a pole as it rises.
    """
    names, profiles = functions.names, loss.bound.profiles
    fields = _Fields(
        names, majorant=loss.define_majorant(functions), value=loss.define_value(functions)
    )
    statistics = [name for names in statistic_names(names, profiles) for name in names]
    place = f"load_vector({{}}, {fields['start']} + {fields['e']})"
    operands, fields["loaded"] = _operands(loss, place)
    results, sums = _sums(fields, names, profiles, only_falls)
    square = not loss.expression(loss.bound.square).is_zero
    sums += [f"{fields['Q']} += {fields['square']}*{fields['z']}**2"] * square
    fields.update(
        formula=formula,
        zeroed=" = ".join(statistics),
        statistics=", ".join([fields["Q"], *statistics]),
        results=", ".join([fields["derivative"], fields["square"] if square else "_", *results]),
        sums=_indented(sums, 12),
    )
    step = (_CLOSED_STEP if closed else _PROXIMAL_STEP).format_map(fields)
    bolder = [
        f"{statistics[0]} /= {slack} if {fields['rows']}.bold else 1"
        for slack in [loss.bound.slack()]
        if slack > 1
    ]
    fields["step"] = _indented([*bolder, *step.splitlines()], 8)
    settings = ["lower", "upper"] if closed else ["prox"]
    arguments = [fields[key] for key in ("rows", "first", "last", "with_value")]
    arguments += [*operands, *(fields[key] for key in settings)]
    return functions.define("sweep_entries", "bare", arguments, _SWEEP.format_map(fields))


def _sums(
    fields: _Fields, names: Names, profiles: Sequence[Profile], only_falls: bool
) -> tuple[list[str], list[str]]:
    """The names of each part's weight and rate, and the lines that add them to its statistics."""
    z, results, lines = fields["z"], [], []
    for k, (profile, (H, up, down)) in enumerate(
        zip(profiles, statistic_names(names, profiles), strict=True)
    ):
        weight, rate = (fields[f"{stem}{k or ''}"] for stem in ("weight", "rate"))
        results += [weight, rate]
        lines.append(f"{H} += {weight}*{z}**2")
        if profile.shape == "monomial":
            lines.append(f"{up} = {down} = np.maximum(abs({z}), {up})")
            continue
        lines.append(f"{down} = np.maximum(-{rate}*{z}, {down})")
        if not (only_falls and profile.shape == "power"):
            lines.append(f"{up} = np.maximum({rate}*{z}, {up})")
    return results, lines


def _operands(loss: LossFormulas, place: str) -> tuple[list[str], str]:
    """The operands' names, and the arguments that give them as vectors."""
    trees = loss.bound.fit.operands
    names = {loss.arguments[symbol]: trees[name].shape for name, symbol in loss.operands.items()}
    loaded = (place.format(name) if shape else f"in_lanes({name})" for name, shape in names.items())
    return list(names), "".join(f", {text}" for text in loaded)


def _indented(lines: list[str], depth: int) -> str:
    return "\n".join(" " * depth + line for line in lines)
