"""What the methods that update one block at a time have in common."""

from abc import abstractmethod

import numpy as np

from bregsym.errors import InputError
from bregsym.language.problem import Problem
from bregsym.model.squares import read_squares
from bregsym.solvers.contract import Array, Blocks, Proxes, Quadratic
from bregsym.solvers.methods.method import Method
from bregsym.solvers.run import Run


class Alternating(Method):
    """An iteration updates each block once, in the order of the problem's variables."""

    extras = ("blocks", "proxes")
    bregman = False
    certified = False
    period = 10
    vectors = 4

    def __init__(self, run: Run) -> None:
        super().__init__(run)
        self.blocks: Blocks = run.module.Blocks(run.data, run.sizes, run.dtype, run.threads)
        self.proxes: Proxes = run.module.Proxes(run.data, run.sizes, run.dtype)

    @classmethod
    def objection(cls, problem: Problem) -> str | None:
        try:
            for name in problem.variables:
                read_squares(problem, name)
        except InputError as error:
            return f"it needs a smooth part that is quadratic in each block, and {error}"
        return "its steps may leave the domain." if problem.domain else None

    @abstractmethod
    def update(self, name: str, quadratic: Quadratic, x: Array) -> None:
        """Moves the block `x` in place. `quadratic` is f as a function of it."""

    def step(self) -> None:
        self.run.next.point[:] = self.run.here.point
        self.cycle()

    def cycle(self) -> None:
        """Updates each block of `run.next`. The last one's Gram matrices give f."""
        run, new = self.run, self.run.next
        for name, x in run.layout.blocks(new.point).items():
            quadratic = self.blocks.quadratic(name, new.point)
            self.update(name, quadratic, x)
        new.penalty = self.penalty()
        if (value := quadratic.value(x)) is None:
            run.evaluate(new, gradient=False)
        else:
            new.value, new.has_gradient = value, False

    def penalty(self) -> float:
        """R at `run.next`."""
        return self.run.geometry.regularizer(self.run.next.point)

    def prox_step(
        self, name: str, start: Array, gradient: Array, metric: float | Array, out: Array
    ) -> None:
        """out = argmin R(x) + <gradient, x> + sum(metric (x - start)^2) / 2."""
        # Where f is flat in an entry, any step is short enough.
        step = 1 / np.maximum(metric, self.run.eps * np.max(metric) or 1.0)
        self.proxes.prox(name, np.asarray(start - step * gradient, order="C"), step, out)

    def metric(self, name: str, quadratic: Quadratic, x: Array) -> float | Array:
        """A diagonal bound on the Hessian: entry by entry, if the prox allows that."""
        if x.ndim and self.proxes.SEPARABLE[name] == "entries":
            return quadratic.majorant(x)
        return quadratic.lipschitz()
