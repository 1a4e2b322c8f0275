"""The step of one entry under a majorant that is no square, as SymPy expressions.

Let an entry move by t, and let u = rho * |t|. A part of the majorant has a second derivative in t
of at most H * profile(u). For the Kullback-Leibler loss the profile is (1 - u)**-2.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import sympy
from sympy import Expr
from sympy.solvers.solveset import invert_real

from bregsym.language.tree import Node
from bregsym.model.majorants import Majorant
from bregsym.model.spelling import ONE, added

U, V = sympy.symbols("u v", real=True)


@dataclass(frozen=True)
class Profile:
    """Parts of one shape. When the model changes by d, u is at most `rate * d`."""

    shape: str
    order: Expr
    weight: Node
    rate: Node
    merged: bool = False

    @property
    def formula(self) -> Expr:
        powers = {"power": (1 - U) ** self.order, "monomial": U**self.order}
        return powers.get(self.shape, sympy.exp(U))

    @cached_property
    def reach(self) -> Expr | None:
        """The u of the minimizer, given v = rho * |g| / H: the profile's integral to u is v."""
        if self.shape == "monomial":  # It is 0 at 0, so it cannot take a square in.
            return None
        # A power of 1 - u is an exponential in q, which has one real inverse.
        q, s = sympy.symbols("q s", real=True)
        u = 1 - sympy.exp(-s) if self.shape == "power" else s
        integral = sympy.integrate(sympy.powsimp(self.formula.subs(U, u) * u.diff(s)), (s, 0, q))
        _, roots = invert_real(integral, V, q)
        [root] = next(iter(roots.atoms(sympy.FiniteSet)))
        return u.subs(s, root)

    @property
    def least(self) -> Expr:
        """The v below which a profile that flattens has no minimizer."""
        return 1 / (self.order + 1) if self.shape == "power" and self.order < -1 else -sympy.oo


def read_profiles(majorant: Majorant, variable: str) -> tuple[Profile, ...]:
    """The parts that are no squares. Powers merge into the steepest, which covers u > 0."""
    profiles, powers = [], [part for part in majorant if part.shape == "power"]
    if powers:
        order = min(sympy.Rational(part.order.rational) for part in powers)
        rate = Node("neg", (Node("/", (ONE, Node("name", name=variable))),))
        weight = added(*(part.weight for part in powers))
        profiles.append(Profile("power", order, weight, rate, merged=len(powers) > 1))
    for part in majorant:
        if part.shape == "exp":
            profiles.append(Profile("exp", sympy.S.One, part.weight, part.order))
        elif part.shape == "monomial":
            profiles.append(
                Profile("monomial", sympy.Rational(part.order.rational), part.weight, ONE)
            )
    return tuple(profiles)


def mean_curvature(profile: Profile) -> Expr:
    """A bound on twice the Bregman distance of the move, over H t^2. A profile is convex."""
    return (2 * profile.formula.subs(U, 0) + profile.formula) / 3


def closed_step(profiles: Sequence[Profile], g: Expr, H: Expr, rho: Expr) -> Expr | None:
    """The move that minimizes the bound, where there is one profile with a closed form."""
    if len(profiles) != 1 or (reach := profiles[0].reach) is None:
        return None
    return sympy.simplify(-sympy.sign(g) * reach.subs(V, rho * abs(g) / H) / rho)
