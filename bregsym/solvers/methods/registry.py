"""The methods by name."""

from typing import Any

from bregsym.errors import InputError
from bregsym.language.problem import Problem
from bregsym.language.source import suggestion
from bregsym.solvers.methods.anchored.inertial import AnchoredInertial, Hals
from bregsym.solvers.methods.anchored.plain import Am, AnchoredBpg
from bregsym.solvers.methods.anchored.quasi_newton import (
    AnchoredLbfgs,
    AnchoredSecant,
    SweepsThenLbfgs,
)
from bregsym.solvers.methods.auto import has_cheap_sweeps, is_smooth
from bregsym.solvers.methods.bc_vmfb import BcVmfb
from bregsym.solvers.methods.bcd import Bcd
from bregsym.solvers.methods.bpg import Bpg
from bregsym.solvers.methods.bpg_backtracking import BpgBacktracking
from bregsym.solvers.methods.bpg_inertial import BpgInertial
from bregsym.solvers.methods.bpg_lbfgs import BpgLbfgs
from bregsym.solvers.methods.bpg_saga import BpgSaga
from bregsym.solvers.methods.bpg_sarah import BpgSarah
from bregsym.solvers.methods.bpg_sgd import BpgSgd
from bregsym.solvers.methods.cocain import Cocain
from bregsym.solvers.methods.ipalm import Ipalm
from bregsym.solvers.methods.method import Method
from bregsym.solvers.methods.palm import Palm
from bregsym.solvers.methods.pgd import Pgd
from bregsym.solvers.quasi_newton.directions import is_positive

_CLASSES: tuple[type[Method], ...] = (
    Bpg,
    BpgBacktracking,
    Cocain,
    BpgInertial,
    BpgLbfgs,
    BpgSgd,
    BpgSaga,
    BpgSarah,
    Pgd,
    Am,
    Hals,
    Palm,
    Ipalm,
    Bcd,
    BcVmfb,
)
METHODS = {method.name: method for method in _CLASSES}


def find_method(name: Any) -> type[Method]:
    if not isinstance(name, str) or name not in METHODS:
        names = ["auto", *METHODS]
        mend = suggestion(str(name), names) or f" The methods are {', '.join(names)}."
        raise InputError(f"there is no method {name!r:.80}.{mend}")
    return METHODS[name]


def anchored_form(method: type[Method], problem: Problem) -> type[Method] | None:
    """The method as it runs on the problem's anchored kernel or block updates, if it does."""
    quasi_newton: type[Method] = AnchoredSecant
    if is_smooth(problem) or is_positive(problem):
        quasi_newton = SweepsThenLbfgs if has_cheap_sweeps(problem) else AnchoredLbfgs
    forms = {form.name: form for form in (AnchoredBpg, AnchoredInertial, quasi_newton, Am, Hals)}
    return forms.get(method.name)
