"""From the user's lists to trials. Whatever would be refused is refused here, before any run."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

from bregsym.catalogue import kernels as catalogue
from bregsym.data.prediction import Holdout, Predictor
from bregsym.errors import InputError
from bregsym.experiments.compare.outcomes import Case
from bregsym.experiments.compare.trial import Trial
from bregsym.language.problem import Problem
from bregsym.pipeline.plan import Plan, plan_run
from bregsym.pipeline.solve import starting_point
from bregsym.solvers.inputs.checks import check_names, read_data
from bregsym.solvers.methods.method import option_defaults
from bregsym.solvers.methods.registry import METHODS, find_method

MOST_RUNS = 10_000


@dataclass(frozen=True)
class Setup:
    """A method with a kernel: one curve of a plot."""

    method: str
    kernel: str
    problem: Problem
    plan: Plan


def listed(name: str, values: Any) -> list[Any]:
    """One value or several, as a list with no value twice."""
    several = isinstance(values, Iterable) and not isinstance(values, str)
    found: list[Any] = []
    for value in values if several else [values]:
        if len(found) == MOST_RUNS:
            raise InputError(f"{name}: a comparison has at most {MOST_RUNS} runs.")
        if value in found:
            raise InputError(f"{name}: {value!s:.80} is given twice.")
        found.append(value)
    if not found:
        raise InputError(f"{name}: give at least one.")
    return found


def with_kernels(problem: Problem, kernels: Any) -> dict[str, Problem]:
    """The problem with each kernel, by label. A formula without a label is numbered."""
    if kernels is None:
        return {"": problem}
    if not isinstance(kernels, Mapping):
        numbered = enumerate(listed("kernels", kernels), 1)
        kernels = {kernel_label(kernel, number): kernel for number, kernel in numbered}
    return {
        str(label): catalogue.apply(problem, kernels[label])
        if kernels[label] in catalogue.KERNELS
        else problem.replace(kernel=kernels[label])
        for label in listed("kernels", kernels)
    }


def kernel_label(kernel: Any, number: int) -> str:
    return kernel if kernel in ("auto", "anchored", *catalogue.KERNELS) else f"kernel {number}"


def weight_grid(problem: Problem, weights: Any) -> list[dict[str, float]]:
    """Every combination of the scalars' values."""
    weights = {} if weights is None else weights
    check_names("weights", weights, [name for name, kind in problem.data.items() if not kind.ndim])
    axes = [
        [read_data(problem, {name: value}, [name], float)[name] for value in listed(name, values)]
        for name, values in weights.items()
    ]
    _check_count(*map(len, axes))
    return [dict(zip(weights, values, strict=True)) for values in product(*axes)]


def find_setups(
    problem: Problem, variants: Mapping[str, Problem], methods: Any, L: object, certificate: Any
) -> list[Setup]:
    """Each method with each kernel, or once if it uses none. "all" takes those that suit."""
    names = listed("methods", methods)
    every = names == ["all"]
    bregman = {
        n: n == "auto" or find_method(n).takes_kernel() for n in (METHODS if every else names)
    }
    plain = {"": problem if len(variants) > 1 else next(iter(variants.values()))}
    setups, objections = [], []
    for name in bregman:
        for label, variant in (variants if bregman[name] else plain).items():
            try:
                setups.append(Setup(name, label, variant, plan_run(variant, name, L, certificate)))
            except InputError as error:
                objections.append(f"with {label}: {error}" if label else str(error))
    if not setups or (objections and not every):
        raise InputError("\n".join(dict.fromkeys(objections)))
    return setups


def make_trials(
    setups: list[Setup],
    points: list[dict[str, float]],
    seeds: list[int],
    predictor: Predictor,
    test: Holdout | None,
    settings: dict[str, Any],
) -> list[Trial]:
    """The trials, with one start for each seed and set of weights, and each setup tried there."""
    _check_count(len(setups), len(points), len(seeds))
    options, common = _share_options(setups, settings["options"]), _common_problem(setups)
    shaping = {key: settings[key] for key in ("rank", "shapes", "start", "dtype")}
    trials = []
    for weights, seed in product(points, seeds):
        weighted = predictor.given(weights)
        start = starting_point(common, weighted.values, seed=seed, **shaping)
        for setup, chosen in zip(setups, options, strict=True):
            own = {**settings, "start": start, "options": chosen}
            if settings["certificate"] is not None:  # A worker may not see the file.
                own["certificate"] = setup.plan.proof.certificate
            case = Case(setup.method, setup.kernel, weights, seed)
            trials.append(Trial(case, replace(weighted, problem=setup.problem), test, own))
            if seed == seeds[0]:
                _try(trials[-1])
    return trials


def _try(trial: Trial) -> None:
    try:
        trial.solve(max_iter=0)
    except InputError as error:
        raise InputError(f"{trial.case.name}: {error}") from None


def _common_problem(setups: list[Setup]) -> Problem:
    """A problem whose domain lies in that of every setup."""
    problems = [setup.problem for setup in setups]
    domain = dict.fromkeys(str(condition) for problem in problems for condition in problem.domain)
    return max(problems, key=lambda problem: len(problem.domain)).replace(domain=list(domain))


def _share_options(setups: list[Setup], options: Any) -> list[dict[str, Any]]:
    """`name` goes to each method that has the option, and `method.name` to that one."""
    options = {} if options is None else options
    keys = [
        {
            f"{scope}{name}": name
            for scope in ("", f"{setup.method}.", f"{setup.method.replace('-', '_')}.")
            for name in option_defaults(setup.plan.method)
        }
        for setup in setups
    ]
    check_names("options", options, sorted(set[str]().union(*keys)))
    return [{name: options[key] for key, name in own.items() if key in options} for own in keys]


def _check_count(*lengths: int) -> None:
    if (count := math.prod(lengths)) > MOST_RUNS:
        raise InputError(f"this grid has {count} runs or more, and the limit is {MOST_RUNS}.")
