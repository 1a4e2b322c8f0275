"""A run's module and data as the driver sees them when a Dask cluster holds the data."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import cache, partial
from itertools import chain
from math import prod
from types import SimpleNamespace
from typing import Any, cast

import numpy as np

from bregsym.catalogue import kernels
from bregsym.cluster.shares import Formula, Shares, SummedObjective
from bregsym.cluster.split import Constants, Division, divide
from bregsym.cluster.stacked import Stacked
from bregsym.cluster.workers import connect
from bregsym.data.listing import Listing
from bregsym.errors import InputError
from bregsym.language.numeric import evaluate
from bregsym.language.problem import Problem
from bregsym.language.tree import Mask, Node
from bregsym.model.spelling import added
from bregsym.pipeline.generate import generate
from bregsym.runtime.spectral import opnorm_bound, spectral_norm
from bregsym.solvers.inputs.sizes import Layout, known_sizes, shapes_of
from bregsym.solvers.solver import Solver


class Spread:
    """`values` are the run's data. A Listing among them has become a matrix on the workers."""

    def __init__(
        self, shares: Shares, division: Division, data: Mapping[str, Any], sizes: dict[str, int]
    ) -> None:
        self.shares, self.division, self.problem = shares, division, shares.problem
        self.layout, self.values = Layout(self.problem, sizes), dict(data)
        self.remote = {name for name, value in data.items() if isinstance(value, Listing)}
        for name in self.remote:
            kind, shape = self.problem.data[name], self.problem.shapes[name]
            node = Node(
                "name", name=name, shape=shape, mask=Mask(name) if kind.incomplete else None
            )
            if name not in shares.data or not division.split.is_local(node):
                raise InputError(f"dask: {name} is not shared out, so give it whole, as one file.")
            if kind.symmetric:
                raise InputError(
                    f"dask: no worker can check that {name} is {kind}. Leave that out."
                )
            self.values[name] = matrix = Stacked(shares, node, {}, sizes)
            if kind.positive and not kind.incomplete and matrix.size < prod(matrix.shape):
                raise InputError(f"{name} is 0 where nothing is stored, but it is declared {kind}.")

    def solver(self, solver: Solver, extras: tuple[str, ...], threads: int | None) -> Solver:
        """The solver with the workers' Objective, and a Geometry that needs no entries."""
        if not solver.pristine:
            raise InputError(
                f"dask: {solver.path} was edited, so its Objective may not be a sum of shares."
            )
        objective = self._objective(solver, threads)
        parts = {"Objective": lambda *_: objective}
        if self.remote.intersection(solver.module.STEP_DATA):
            parts |= self._steps(extras)
        return replace(solver, module=cast(Any, SimpleNamespace(**vars(solver.module) | parts)))

    def _objective(self, solver: Solver, threads: int | None) -> SummedObjective:
        """Workers run the problem's own module, unless some of its terms are not to be shared."""
        division, dtype = self.division, self.shares.dtype
        constants = self._evaluated(division.constants, lambda _: spectral_norm)

        def formula(terms: list[Node]) -> Formula:
            data = self.problem.to_dict()["data"] | division.constants.declared()
            plain = self.problem.statement().replace(smooth=added(*terms), data=data, assume=None)
            return Formula(generate(kernels.apply(plain, "euclidean")), constants, dtype, threads)

        if not (division.rest or constants):
            shared = Formula(solver, {}, dtype, threads)
            return SummedObjective(self.shares, self.layout, shared, None)
        self._refuse_remote(division.rest)
        rest = (
            formula(division.rest).on(self.values, self.layout.shapes, 1) if division.rest else None
        )
        return SummedObjective(self.shares, self.layout, formula(division.shared), rest)

    def _steps(self, extras: tuple[str, ...]) -> dict[str, Any]:
        """The classes of a module in which `opnorm(A)` and the like are numbers that are given."""
        from bregsym.codegen.constants import bounded_norms

        problem, constants = self.problem, Constants(self.problem)

        def extracted(tree: Node | None) -> Any:
            return tree and constants.extract(tree, self._is_reduction)

        keys = {key: extracted(getattr(problem, key)) for key in ("kernel", "regularizer")}
        conditions = {
            k: list(map(extracted, getattr(problem, k))) for k in ("constraints", "domain")
        }
        self._refuse_remote([*filter(None, keys.values()), *chain(*conditions.values())])
        kinds = {n: str(kind) for n, kind in problem.data.items() if n not in self.remote}
        local = Problem(
            **keys,
            **conditions,
            assume=[tree for tree in problem.assume if not tree.names & self.remote],
            variables=problem.to_dict()["variables"],
            data=kinds | constants.declared(),
        )
        module, bounded = generate(local, extras=extras).module, bounded_norms(problem)

        @cache
        def given(tight: bool) -> tuple[dict[str, Any], dict[str, int]]:
            def opnorm(node: Node) -> Any:
                loose = all(part in bounded for part in node.walk() if part.op == "opnorm")
                return partial(opnorm_bound, tight=tight) if loose else spectral_norm

            data = {name: value for name, value in self.values.items() if name in kinds}
            data |= self._evaluated(constants, opnorm)
            return data, known_sizes(local, data=shapes_of(data), blocks=self.layout.shapes)

        return {
            "Geometry": lambda _, __, dtype, tight: module.Geometry(*given(tight), dtype, tight),
            "Proxes": lambda _, __, dtype: module.Proxes(*given(True), dtype),
        }

    def _is_reduction(self, node: Node) -> bool:
        return len(node.shape) < 2 and bool(node.names & self.remote)

    def _evaluated(self, constants: Constants, opnorm: Callable[[Node], Any]) -> dict[str, Any]:
        values = self.values | self.layout.blocks(np.zeros(self.layout.size))  # For `size(U)`.
        return {
            name: evaluate(node, values, opnorm(node)) for node, name in constants.names.items()
        }

    def _refuse_remote(self, trees: list[Node]) -> None:
        for tree in trees:
            if names := tree.names & self.remote:
                raise InputError(f"dask: {tree} needs all of {min(names)} in one process.")


@contextmanager
def spread(
    dask: Any, problem: Problem, data: Mapping[str, Any], sizes: dict[str, int], dtype: Any
) -> Iterator[Spread]:
    """Divides the data among the workers, which keep them until the block ends."""
    division = divide(problem, data)
    read = frozenset().union(*(term.names for term in division.shared))
    with connect(dask) as client:
        shared = {name: value for name, value in data.items() if name in read}
        shares = Shares(client, problem, division.split, shared, dtype)
        with closing(shares.residents):
            yield Spread(shares, division, data, sizes)
