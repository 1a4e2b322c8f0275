"""Hierarchical alternating least squares, with repeated sweeps and extrapolation."""

from bregsym.language.problem import Problem
from bregsym.solvers.blocks.balance import balance, find_pairs
from bregsym.solvers.blocks.mixing import can_mix, mix
from bregsym.solvers.blocks.sweeps import push, sweep
from bregsym.solvers.blocks.thresholds import read_thresholds, thresholds_on
from bregsym.solvers.contract import Array, Quadratic
from bregsym.solvers.methods.alternating import Alternating
from bregsym.solvers.run import Run

_WIDEST = 2048  # The most coordinates of one Gram matrix.
_SETTLED = 0.1  # Sweeps end when one moves this share as far as the first.
_GENTLE = 3  # Iterations with fewer sweeps. Fitting a random block well leads to poorer minima.
_WORTHWHILE = 1e-4  # Mixing that wins a smaller share of R is tried half as often.


class Hals(Alternating):
    """Minimizes F over one component of one block at a time: a column of U, or a row of Z.

    The products with the data cost most, so each serves several sweeps (Gillis and Glineur). Each
    block sees the others extrapolated, by a weight that grows while F falls (Ang and Gillis). If F
    would rise, the iteration is taken again without that, and without mixing the components.
    """

    name = "hals"
    summary = "coordinate descent on Gram matrices, with extrapolation"
    state = ("before", "inertia", "ceiling", "mix_at", "pause")

    def __init__(self, run: Run) -> None:
        super().__init__(run)
        self.thresholds = thresholds_on(run.problem, run.data)
        self.pairs = find_pairs(run.problem, self.thresholds)
        blocks = run.layout.blocks(run.here.point)
        self.mixed = [pair for pair in self.pairs if can_mix(pair, self.thresholds, blocks)]
        self.before = run.here.point.copy()
        self.inertia, self.ceiling, self.weight = 0.3, 1.0, 0.0
        self.mix_at, self.pause = 0, 1
        *_, self.last = run.layout.parts
        self.penalties: dict[str, float] = {}

    @classmethod
    def objection(cls, problem: Problem) -> str | None:
        known = read_thresholds(problem)
        if others := [name for name in problem.variables if name not in known]:
            return (
                "it takes l1 and l2 terms and bounds with scalar weights, and the regularizer of "
                f"{others[0]} is something else. Try bcd."
            )
        return super().objection(problem)

    def step(self) -> None:
        run = self.run
        self._attempt(self.inertia if run.iteration >= _GENTLE else 0.0)
        if run.next.objective <= run.here.objective:
            self.inertia = min(1.05 * self.inertia, self.ceiling)
            self.ceiling = min(1.01 * self.ceiling, 1.0)
        elif self.weight:
            self.inertia, self.ceiling = max(self.inertia / 1.5, 0.1), max(self.inertia, 0.1)
            self._attempt(0.0)

    def _attempt(self, weight: float) -> None:
        self.weight, run = weight, self.run
        run.next.point[:] = run.here.point
        points = run.layout.blocks(run.next.point), run.layout.blocks(self.before)
        for pair in self.pairs:
            balance(pair, self.thresholds, *points)
        if weight and self.mixed and run.iteration >= self.mix_at:
            won = sum(mix(pair, self.thresholds, *points) for pair in self.mixed)
            self.pause = 1 if won > _WORTHWHILE else 2 * self.pause
            self.mix_at = run.iteration + self.pause
        self._push(self.last, weight)
        self.cycle()

    def update(self, name: str, quadratic: Quadratic, x: Array) -> None:
        if quadratic.width <= _WIDEST:
            # The sweeps may cost about as much as the products that they reuse.
            extra = (1 + quadratic.reads / (2 * x.size)) * min(1, self.run.iteration / _GENTLE)
            for lines in quadratic.lines(x):
                sweep(*lines, self.thresholds[name], 1 + round(extra), _SETTLED)
        else:  # This is exact too where the Hessian is diagonal.
            self.prox_step(name, x, quadratic.gradient(x), self.metric(name, quadratic, x), x)
        if name != self.last:  # The last block waits, so that its Gram matrices give f.
            self.penalties[name] = self._push(name, self.weight)

    def _push(self, name: str, weight: float) -> float:
        part, threshold = self.run.layout.parts[name], tuple(self.thresholds[name])
        return push(self.run.next.point[part], self.before[part], weight, threshold)

    def penalty(self) -> float:
        x = self.run.next.point[self.run.layout.parts[self.last]]
        return sum(self.penalties.values()) + push(x, x, 0.0, tuple(self.thresholds[self.last]))
