"""Runs the talk's experiments, and rewrites the tables and figures of docs/experiments.md."""

import argparse
import platform
import sys
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any

import joblib
import numpy as np
from scipy import sparse

from bregsym.cli.compare import print_progress
from bregsym.cli.inputs import load_inputs
from bregsym.cli.options import load_problem
from bregsym.data.prediction import Holdout
from bregsym.data.read import read
from bregsym.data.table import stored_entries
from bregsym.errors import InputError
from bregsym.experiments.compare.comparison import Comparison
from bregsym.experiments.compare.plot import comparison_png
from bregsym.experiments.compare.report import table
from bregsym.experiments.compare.sweep import compare
from bregsym.files import write_atomically
from bregsym.language.problem import Problem
from bregsym.pipeline.solve import starting_point
from scripts import synthetic
from scripts.published import FACTORIZATION, published_kernel

PAGE = Path(__file__).resolve().parents[1] / "docs" / "experiments.md"
RANK, WEIGHT, TEST_SHARE, START = 5, 0.1, 0.2, 0.1
PUBLISHED_L = "1"  # Left to itself, `bpg` would prove a smaller L for the published kernel too.
BOTH_KERNELS = ("bpg", "cocain")
OTHERS = ("bpg-inertial", "bpg-lbfgs")
RIVALS = ("pgd", "am", "hals", "palm", "ipalm", "bcd", "bc-vmfb")
FIGURES = {
    "completion-100k": ("completion", None, "ml100k", "Completion"),
    "completion-1m": ("completion", None, "ml1m", "Completion"),
    "deep-l2": ("deep-completion-4", None, "ml100k", "Depth 4 with l2"),
    "deep-l1": ("deep-completion-4", "l1", "ml100k", "Depth 4 with l1"),
    "genes": ("nmf", None, "genes", "Nonnegative factorization"),
}
"""The problem, the regularizer that replaces its own, the data and the title."""
SECTIONS = [*FIGURES, "steps"]


@dataclass(frozen=True)
class Dataset:
    label: str
    matrix: Any
    test: Holdout | None = None

    def __str__(self) -> str:
        size = " x ".join(f"{length:,}" for length in self.matrix.shape)
        if not self.test:
            return f"{self.label}: {size}"
        counts = f"{self.matrix.nnz:,} training and {len(self.test.values):,} test ratings"
        return f"{self.label}: {size}, {counts}"


def load_ratings(source: str, test: str | None = None) -> Dataset:
    """Ratings by name or from a file. Without a test file, a random fifth is held out."""
    if source == "synthetic":
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "ratings.dat")
            synthetic.write_ratings(path, synthetic.ratings(*synthetic.SIZES["1m"]))
            label = "SYNTHETIC ratings in the shape of MovieLens-1M"
            return replace(load_ratings(str(path)), label=label)
    label = "/".join(Path(source).parts[-2:])
    if test:
        problem = Problem.load("completion")
        loaded = load_inputs(problem, [f"A={source}"], {"lam": WEIGHT}, [f"A={test}"])
        return Dataset(label, loaded.predictor.values["A"], loaded.test)
    matrix = read(source, "incomplete matrix").values
    (rows, columns), values = stored_entries(matrix)
    held = np.random.default_rng(0).permutation(len(values)) < TEST_SHARE * len(values)
    kept = sparse.csr_array((values[~held], (rows[~held], columns[~held])), shape=matrix.shape)
    return Dataset(label, kept, Holdout((rows[held], columns[held]), values[held], {}))


def load_datasets(given: argparse.Namespace) -> dict[str, Dataset]:
    """The data that the chosen sections need."""
    loaders = {
        "ml100k": lambda: load_ratings(given.ml100k, given.ml100k_test),
        "ml1m": lambda: load_ratings(given.ml1m),
        "genes": lambda: Dataset(Path(given.genes).name, read(given.genes).values),
    }
    return {name: loaders[name]() for name in dict.fromkeys(map(_source, given.only))}


def sweep(
    problem: Problem, data: Dataset, given: argparse.Namespace, part: str, **settings: Any
) -> Comparison:
    """`compare` in the authors' setting, from a start that is uniform on [0, START]."""
    values = {"A": data.matrix} | ({"lam": WEIGHT} if "lam" in problem.data else {})
    random = np.random.default_rng(0)
    blocks = starting_point(problem, values, rank=RANK)
    start = {name: random.uniform(0, START, block.shape) for name, block in blocks.items()}
    settings |= {"jobs": given.jobs, "out": given.work and given.work / part}
    found = compare(
        problem, values, start=start, overwrite=given.overwrite, report=print_progress, **settings
    )
    if found.missing:
        raise KeyboardInterrupt
    return found


def kernels_of(problem: Problem) -> dict[str, str]:
    published = FACTORIZATION if len(problem.variables) == 2 else published_kernel(problem)
    return {"sharp": "auto", "published": published}


def figure_section(name: str, data: Dataset, given: argparse.Namespace) -> str:
    """Writes the figure, and returns the text that shows it with its table."""
    source, regularizer, _, title = FIGURES[name]
    problem, runs = load_problem(source, regularizer=regularizer), []
    for part, methods, settings in (
        ("kernels", BOTH_KERNELS, {"kernels": kernels_of(problem), "L": PUBLISHED_L}),
        ("anchored", ("bpg", "bpg-inertial"), {"kernels": {"anchored": "anchored"}}),
        ("methods", OTHERS + RIVALS, {"kernels": {"sharp": "auto"}}),
    ):
        if chosen := [method for method in methods if method in given.methods]:
            own = {**settings, "methods": chosen, "test": data.test, "max_iter": given.iterations}
            runs += sweep(problem, data, given, f"{name}-{part}", **own).runs
    comparison = Comparison(f"{title} on {data.label}", runs)
    (given.docs / "figures" / f"{name}.png").write_bytes(comparison_png(comparison, ""))
    machine = f"{platform.machine()} {platform.system()} with {joblib.cpu_count()} cores"
    return (
        f"{data}. At most {given.iterations:,} iterations, on one thread of {machine}.\n\n"
        f"![{title}](figures/{name}.png)\n\n{markdown(*table(comparison))}"
    )


def steps_section(data: Dataset, given: argparse.Namespace) -> str:
    """When `bpg` with each of our kernels reaches the objective at which the published one ends."""
    steps = 2 * given.iterations
    rows = [["problem", "L", f"published, after {steps:,} steps", "sharp", "anchored"]]
    for name, constant in (
        ("completion", PUBLISHED_L),
        *product(["deep-completion-4"], (PUBLISHED_L, None)),
    ):
        problem = Problem.load(name)
        kernels = {**kernels_of(problem), "anchored": "anchored"}
        settings = {"max_iter": steps, "tol": 0, "L": constant, "kernels": kernels}
        part = f"steps-{name}-{constant or 'least'}"
        found = sweep(problem, data, given, part, methods="bpg", **settings)
        if found.status != "complete":
            raise SystemExit(f"error: a run failed.\n{found}")
        sharp, published, anchored = found.runs
        end = published.history["objective"][-1]
        needed = (run.first_below(end) for run in (sharp, anchored))
        counts = ["more" if count is None else f"{count:,} steps" for count in needed]
        rows.append([f"`{name}`", constant or "least proved", f"{end:,.1f}", *counts])
    return f"{data}.\n\n{markdown(rows, 2)}"


def markdown(rows: list[list[str]], words: int) -> str:
    rule = ["---" if column < words else "--:" for column in range(len(rows[0]))]
    return "\n".join(f"| {' | '.join(row)} |" for row in (rows[0], rule, *rows[1:]))


def fill(page: str, sections: Mapping[str, str]) -> str:
    """The page with new text between the marks of these sections."""
    for name, text in sections.items():
        head, opening, rest = page.partition(f"<!-- begin {name} -->\n")
        _, closing, tail = rest.partition(f"<!-- end {name} -->")
        if not closing:
            raise InputError(f"{PAGE.name} has no marks for the section {name}, so it is kept.")
        page = f"{head}{opening}{text}\n\n{closing}{tail}"
    return page


def _source(section: str) -> str:
    return FIGURES[section][2] if section in FIGURES else "ml100k"


def _arguments(words: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/experiments", description=__doc__)
    add, methods = parser.add_argument, BOTH_KERNELS + OTHERS + RIVALS
    add("--ml100k", metavar="SOURCE", help="movielens-100k, or a file of ratings")
    add("--ml100k-test", metavar="FILE", help="its test ratings; by default a random fifth")
    add("--ml1m", metavar="SOURCE", help="movielens-1m, a file of ratings, or synthetic")
    add("--genes", metavar="FILE", help="a nonnegative table of gene expression")
    add("--only", nargs="+", choices=SECTIONS, help="by default, all whose data are given")
    add("--methods", nargs="+", choices=methods, default=methods, metavar="NAME")
    add("--iterations", type=int, default=1000)
    add("--jobs", type=int, default=1, help="runs at once; 1 gives the steadiest times")
    add("--docs", type=Path, default=PAGE.parent, metavar="DIR", help="where the page goes")
    add("--work", type=Path, metavar="DIR", help="keep the runs here, and resume from them")
    add("--overwrite", action="store_true", help="replace runs of other settings in --work")
    given = parser.parse_args(words)
    given.only = given.only or [name for name in SECTIONS if getattr(given, _source(name))]
    for name in given.only or SECTIONS:
        if not getattr(given, _source(name)):
            parser.error(f"{name} needs --{_source(name)}")
    return given


def main(words: list[str] | None = None) -> None:
    given = _arguments(words)
    target = given.docs / PAGE.name

    def page() -> str:
        return (target if target.exists() else PAGE).read_text(encoding="utf-8")

    fill(page(), dict.fromkeys(given.only, ""))  # Refuses a page without marks before any run.
    datasets = load_datasets(given)
    (given.docs / "figures").mkdir(parents=True, exist_ok=True)
    for name in given.only:
        print(name, file=sys.stderr)
        data = datasets[_source(name)]
        text = steps_section(data, given) if name == "steps" else figure_section(name, data, given)
        write_atomically(target, fill(page(), {name: text}).encode())


if __name__ == "__main__":
    try:
        main()
    except InputError as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
