"""What a generated module offers: format 2.

Constants:

- `FORMAT`: 2. An edited module of format 1 runs too, and has only what that format had.
- `PROBLEM`: the keys of its problem file, with the kernel written out.
- `SHAPES`: for each block and datum, the names of its dimensions, as `Problem.shapes` has them.
- `BLOCKS`: the variables' names. A *point* is one flat array with the blocks in this order, each
  in C order.
- `STEP_DATA`: the data that `Geometry`, `Step` and `Proxes` read.

Classes: `Geometry`; `Objective`, if the problem has a smooth part; and those asked for as extras.
Each is made as `cls(data, sizes, dtype)`. `sizes` maps a dimension's name to its length. `dtype` is
float64 or float32, for points and data alike; sums are accumulated in float64. In `data` a scalar
is a float, a dense array is C-contiguous, a sparse matrix is a canonical `csr_array`, an incomplete
matrix is a canonical `csr_array` whose stored entries are the observed ones, and an incomplete
vector has NaN where it is missing. A matrix of which only products are taken may be an
`inputs.operator.Operator`. No method changes an argument other than `out`, and `out` is never one
of the others. A subproblem with no solution raises ArithmeticError with the reason. NaN passes
through, and never makes a loop endless.
"""

from collections.abc import Iterator
from typing import Any, Protocol

from numpy.typing import NDArray

FORMAT = 2
Array = NDArray[Any]


class Objective(Protocol):
    """The smooth part f.

    Its constructor takes a fourth argument, `threads=1`: the most that its own loops may use. It
    keeps buffers between calls, so one thread at a time may call it.
    """

    def value(self, point: Array) -> float: ...

    def gradient(self, point: Array, out: Array) -> float:
        """Fills `out` with the gradient, and returns the value."""


class Geometry(Protocol):
    """The kernel h, the regularizer R with the constraints, and their step.

    Its constructor takes a fourth argument, `tight=True`. With False, a spectral norm in the kernel
    may be a quick estimate, which serves methods that find their own constant.
    """

    def kernel(self, point: Array) -> float: ...

    def kernel_gradient(self, point: Array, out: Array) -> None: ...

    def distance(self, point: Array, anchor: Array) -> float:
        """D_h(point, anchor), without cancellation. Infinite outside the domain."""

    def regularizer(self, point: Array) -> float:
        """R(point). Infinite where a constraint is broken by more than rounding."""

    def step(self, linear: Array, tau: float, out: Array) -> float:
        """Fills `out` with a global minimizer of R(W) + <linear, W> + h(W) / tau; returns R."""

    def descend(self, point: Array, gradient: Array, tau: float, out: Array) -> tuple[float, float]:
        """`step` with linear = gradient - grad h(point) / tau. Returns R and D_h(out, point)."""

    def quadratic_weights(self) -> tuple[float, ...] | None:
        """The w with R = sum of w[b] / 2 |block b|^2, if R is that and nothing is constrained."""


class Update(Protocol):
    """The step of an anchored problem, whose `Geometry` is that of the Euclidean kernel.

    Its constructor also takes `threads`. `STAGES` names the blocks that move at once, in turn.
    """

    STAGES: tuple[tuple[str, ...], ...]
    effort: float
    """A method may set this from 0 to 1, to have a derived update repeat its cheap sweeps."""
    bold: bool
    """A method that will undo a rise of F may set this, to allow steps beyond the proved ones."""

    def move(self, stage: int, point: Array, tau: float) -> float | None:
        """Moves the blocks of a stage within `point`. Returns f there, if that costs nothing."""


class Step(Protocol):
    """Beside `Update`, if all blocks move at once."""

    def move(self, linear: Array, point: Array, tau: float) -> None:
        """Replaces the anchor in `point` by a minimizer of R(W) + <linear, W> + h(W) / tau."""


class Proxes(Protocol):
    """The extra "proxes": Euclidean proximal maps, block by block.

    `SEPARABLE[name]` is the finest split of a block's regularizer: "entries", "rows", "columns" or
    "block".
    """

    SEPARABLE: dict[str, str]

    def prox(self, name: str, v: Array, t: float | Array, out: Array) -> float:
        """Fills `out` with a minimizer of R_name(x) + |x - v|^2 / (2 t), and returns R_name(out).

        `v` and `out` are C-contiguous and shaped like the block, or like a part of it that the
        split allows. With a split into entries, `t` may be an array like `v`.
        """


class Quadratic(Protocol):
    """f as a function of one block `x`, while the other blocks stay as they are.

    The block falls into lines that f does not couple: its rows, its columns, or just itself.
    `width` is their length, and infinite if `lines` is not on offer.
    """

    width: float

    @property
    def reads(self) -> int:
        """How many entries of the data go into `lines`."""

    def gradient(self, x: Array) -> Array: ...

    def value(self, x: Array) -> float | None:
        """f, or None where `Objective.value` must be asked."""

    def lipschitz(self) -> float:
        """An upper bound on the Hessian's largest eigenvalue."""

    def majorant(self, x: Array) -> Array:
        """A diagonal, shaped like x, that exceeds the Hessian by a semidefinite matrix."""

    def lines(self, x: Array) -> Iterator[tuple[Array, Array, Array]]:
        """Views V of x with H and B: row i adds <V[i], H[i] V[i]> / 2 - <B[i], V[i]> to f.

        H may hold one matrix for all the rows.
        """

    def kronecker(self, x: Array) -> tuple[Array, Array, Array] | None:
        """P, Q and B, if f is <x, P x Q> / 2 - <B, x> and a constant."""


class Blocks(Protocol):
    """The extra "blocks", for an f that is a least squares problem in each block."""

    def quadratic(self, name: str, point: Array) -> Quadratic:
        """f in the block `name` of `point`. It serves until the next call."""


class Batches(Protocol):
    """The extra "batches": f as the mean of `count` functions, each of a part of the data.

    Its constructor also takes `threads`, the most parts wanted, and the generator that draws them.
    """

    count: int

    def gradient(self, index: int, point: Array, out: Array) -> None:
        """Fills `out` with the gradient of one of these functions."""
