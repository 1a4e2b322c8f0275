"""What the mini-batch methods have in common: the epoch, and the rule for the step."""

import math
from abc import abstractmethod
from collections.abc import Iterator

import numpy as np

from bregsym.errors import RunError
from bregsym.language.problem import Problem
from bregsym.model.summands import read_summands
from bregsym.solvers.backtracking import first_constant
from bregsym.solvers.contract import Array, Batches
from bregsym.solvers.inputs.sizes import whole
from bregsym.solvers.methods.method import Method
from bregsym.solvers.run import Run

BATCHES = 10
_GROWTH = 1.05
_REJECTIONS = 100  # In a row. The step is then 1e-30 of what it was.


class Stochastic(Method):
    """An iteration is an epoch: as many Bregman steps as there are mini-batches.

    No constant of the whole sum covers a rescaled mini-batch, so the step is found by trial. It
    starts at 1 / (count * the local constant), and doubles until F first rises. An epoch in which
    F rises is undone and halves the step, and any other lengthens it a little.
    """

    extras = ("batches",)
    certified = False
    vectors = 4 + 4 * BATCHES
    state: tuple[str, ...] = ("tau", "growth", "rejections")

    def __init__(self, run: Run, batches: int = BATCHES) -> None:
        super().__init__(run)
        count, random = whole("batches", batches, least=1), np.random.default_rng([run.seed, 2])
        arguments = run.data, run.sizes, run.dtype, run.threads, count, random
        self.batches: Batches = run.module.Batches(*arguments)
        self.estimate, self.spare = run.vector(), run.vector()
        self.tau = 1 / (self.batches.count * first_constant(run))
        self.growth, self.rejections = 2.0, 0

    @classmethod
    def objection(cls, problem: Problem) -> str | None:
        if read_summands(problem):
            return None
        return "it needs a smooth part that is a sum over entries, rows or columns of the data."

    @abstractmethod
    def estimates(self, x: Array) -> Iterator[Array]:
        """An epoch's estimates of f'(x), from `run.here` on. Between two, x takes a step."""

    def step(self) -> None:
        run = self.run
        if self.keeps(self._epoch() - run.here.objective):
            self.rejections = 0
            return
        self.tau, self.growth, self.rejections = self.tau / 2, _GROWTH, self.rejections + 1
        if self.rejections > _REJECTIONS:
            raise RunError("No step is short enough to descend. Is the objective NaN nearby?")
        run.stay()

    def keeps(self, change: float) -> bool:
        """Whether an epoch that changes F by so much is kept. If so, this sets the next step."""
        if change < -self.run.noise:
            self.tau *= self.growth
        return change <= self.run.tolerated_rise

    def _epoch(self) -> float:
        """Fills `run.next`, and returns F there."""
        run, new = self.run, self.run.next
        new.point[:] = run.here.point
        try:
            for estimate in self.estimates(new.point):
                new.penalty, _ = run.geometry.descend(new.point, estimate, self.tau, self.spare)
                new.point[:] = self.spare
        except ArithmeticError:  # A shorter step may exist.
            return math.inf
        run.evaluate(new, gradient=False)
        return new.objective
