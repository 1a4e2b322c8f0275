"""`bregsym solve`: runs a problem on files."""

import json
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Exit, Option

from bregsym.cli import inputs, options
from bregsym.errors import InputError
from bregsym.reports.terminal import err, print_json, printable

if TYPE_CHECKING:
    from bregsym.data.prediction import Predictor
    from bregsym.solvers.result import Result

_EXITS = {"failed": 4, "interrupted": 130}

Method = Annotated[str, Option("--method", metavar="NAME", help="A method from `bregsym list`.")]
Constant = Annotated[
    str | None, Option("--L", metavar="FORMULA", help="A constant to prove and use.")
]
Certificate = Annotated[
    Path | None, Option("--certificate", metavar="FILE", help="A certificate to check and use.")
]
Seed = Annotated[int, Option("--seed", min=0, help="The seed of the random start.")]
Out = Annotated[Path | None, Option("--out", metavar="DIR", help="Save the result in this folder.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace the result that --out holds.")]
Checkpoint = Annotated[
    Path | None,
    Option("--checkpoint", metavar="FILE", help="Keep the run's state here; resume if it exists."),
]
Dask = Annotated[
    str | None,
    Option(
        "--dask", metavar="ADDRESS", help="Spread the data over the Dask cluster at this address."
    ),
]
Settings = Annotated[
    list[str] | None,
    Option("--option", metavar="NAME=VALUE", help="An option of the method. May be repeated."),
]


def command(
    name: options.ProblemName,
    data: inputs.Data = None,
    weights: inputs.Set = None,
    rank: inputs.Rank = None,
    shapes: inputs.Shapes = None,
    start: inputs.Start = None,
    test: inputs.Test = None,
    read: inputs.Read = None,
    center: inputs.Center = False,
    kernel: options.Kernel = None,
    update: options.Update = None,
    regularizer: options.Regularizer = None,
    constraints: options.Constraints = None,
    method: Method = "auto",
    settings: Settings = None,
    constant: Constant = None,
    certificate: Certificate = None,
    max_iter: inputs.MaxIter = 1000,
    tol: inputs.Tol = None,
    seed: Seed = 0,
    threads: inputs.Threads = None,
    dask: Dask = None,
    float32: inputs.Float32 = False,
    checkpoint: Checkpoint = None,
    out: Out = None,
    overwrite: Overwrite = False,
    as_json: options.Json = False,
) -> None:
    """Solve a problem on your data.

    To predict ratings well, give --center and --set lam=auto, which chooses the weight on a tenth
    of the training data.
    """
    from bregsym.data import saved
    from bregsym.data.start import read_start
    from bregsym.pipeline.solve import solve

    texts = options.assignments(weights, "--set")
    problem = options.load_problem(name, kernel, regularizer, constraints, texts, update)
    chosen = [key for key, text in texts.items() if text == "auto"]
    scalars = {k: 1.0 if k in chosen else inputs.read_scalar(k, text) for k, text in texts.items()}
    run: dict[str, Any] = {
        "rank": rank,
        "shapes": inputs.read_shapes(shapes),
        "method": method,
        "options": read_settings(settings),
        "L": constant,
        "certificate": certificate,
        "seed": seed,
        "threads": threads,
        "dask": dask,
        "dtype": "float32" if float32 else "float64",
    }
    if out:
        overwrite |= checkpoint is not None and saved.is_interrupted(out, checkpoint)
        saved.check_writable(out, problem, overwrite, center)
    loaded = inputs.load_inputs(problem, data, scalars, test, read, lazily=dask is not None)
    problem = loaded.predictor.problem
    begin, notes = read_start(start, problem, loaded.predictor.labels) if start else (None, [])
    for note in loaded.notes + notes:
        err.print(f"note: {printable(note)}")
    predictor, details = _prepare(loaded.predictor, chosen, center, run)
    if out:
        import_module("matplotlib.figure")  # Now, so that Ctrl-C does not wait a second for it.
    run |= {"start": begin, "max_iter": max_iter, "tol": tol, "checkpoint": checkpoint}
    result = solve(problem, predictor.values, progress=True, **run)
    predictor = predictor.given(result.x)
    details |= predictor.errors(loaded.test) if loaded.test else {}
    if out:
        kept: dict[str, Any] = {**details, "seed": seed}
        if checkpoint and result.status == "interrupted":
            kept["checkpoint"] = str(checkpoint.resolve())
        details["out"] = str(_save(out, result, predictor, kept, overwrite))
    _report(result, loaded.about, details, as_json)
    raise Exit(_EXITS.get(result.status, 0))


def read_settings(settings: list[str] | None) -> dict[str, Any]:
    """Each value as JSON reads it, such as 0.5 or true, or else as text."""
    found: dict[str, Any] = {}
    for key, text in options.assignments(settings, "--option").items():
        try:
            found[key.replace("-", "_")] = json.loads(text.lower())
        except ValueError:
            found[key.replace("-", "_")] = text
    return found


def _prepare(
    predictor: "Predictor", chosen: list[str], center: bool, run: dict[str, Any]
) -> tuple["Predictor", dict[str, Any]]:
    """Chooses the weight that is to be chosen, and centres the data if asked to."""
    from bregsym.data.listing import Listing
    from bregsym.experiments.completion import centre, choose_weight

    problem = predictor.problem
    details: dict[str, Any] = {}
    if len(chosen) > 1:
        raise InputError(f"only one weight can be auto. Give a number for {chosen[0]}.")
    if (chosen or center) and any(isinstance(v, Listing) for v in predictor.values.values()):
        raise InputError(
            "--center and a weight of auto need the entries in this process, and with --dask a "
            "folder's stay on the workers. Choose the weight on one file, and fit offsets as "
            "variables."
        )
    for name in chosen:

        def report(weight: float, error: float, name: str = name) -> None:
            err.print(f"{name} = {weight:.4g}: validation RMSE {error:.5g}")

        choice = choose_weight(problem, predictor.values, name, center=center, report=report, **run)
        predictor = predictor.given({name: choice.weight})
        best = min(choice.trials.values())
        details = {"chosen": {name: choice.weight}, "validation_rmse": best}
    if center:
        values, baseline = centre(problem, predictor.values)
        predictor = replace(predictor, values=values, baseline=baseline)
    return predictor, {**details, "centered": center}


def _save(
    out: Path, result: "Result", predictor: "Predictor", details: dict[str, Any], overwrite: bool
) -> Path:
    """Saves the result, beside `out` if another run has taken that meanwhile. Returns where."""
    from tempfile import mkdtemp

    from bregsym.data import saved
    from bregsym.reports.run import history_png

    plot = history_png(result)
    try:
        saved.save(out, result, predictor, details, overwrite, plot)
    except InputError as error:
        out = Path(mkdtemp(prefix=f"{out.resolve().name}-", dir=out.resolve().parent))
        err.print(printable(f"note: {error} This run is saved in {out}."))
        saved.save(out, result, predictor, details, plot=plot)
    return out


def _report(
    result: "Result", about: dict[str, str], details: dict[str, Any], as_json: bool
) -> None:
    from bregsym.reports.run import print_summary

    if as_json:
        print_json({**result.to_dict(), **details})
    else:
        print_summary(result, about, details)
