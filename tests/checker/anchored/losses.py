"""Losses of `U @ Z`, and the shapes and orders of their majorants."""

from bregsym import Problem
from bregsym.language.builtin import beta_divergence

R, M = "(A - U @ Z)", "(U @ Z)"
SQUARE = [("square", "0")]


def factorization(loss, domain=(), **data):
    smooth = loss if loss.startswith(("sum", "norm")) else f"sum({loss})"
    keys = {"kernel": "anchored", "update": "blocks", "domain": list(domain)}
    variables = {"U": "matrix", "Z": "matrix"}
    return Problem(smooth=smooth, variables=variables, data={"A": "matrix", **data}, **keys)


def counts(loss, **data):
    return factorization(loss, ["U > 0", "Z > 0"], **{"A": "nonnegative matrix", **data})


def beta(value):
    return Problem(**beta_divergence(value), kernel="anchored", update="entries")


LOSSES = {
    "squares": (factorization(f"norm({R})**2 / 2"), SQUARE),
    "weighted": (factorization(f"W * {R}**2", W="nonnegative matrix"), SQUARE),
    "signed weights": (factorization(f"W * {R}**2", W="matrix"), SQUARE),
    "huber": (
        factorization(f"where(abs({R}) <= d, {R}**2 / 2, d * (abs({R}) - d / 2))", d="positive"),
        SQUARE,
    ),
    "huber by min": (
        factorization(f"min(abs({R}), d) * (abs({R}) - min(abs({R}), d) / 2)", d="positive"),
        SQUARE,
    ),
    "huber by max": (factorization(f"{R}**2 - max(abs({R}) - d, 0)**2", d="positive"), SQUARE),
    "pseudo-huber": (factorization(f"d**2 * (sqrt(1 + ({R} / d)**2) - 1)", d="positive"), SQUARE),
    "cauchy": (factorization(f"log(1 + ({R} / d)**2)", A="incomplete matrix", d="scalar"), SQUARE),
    "welsch": (factorization(f"1 - exp(-{R}**2 / (2 * d**2))", d="positive"), SQUARE),
    "tukey": (factorization(f"1 - max(1 - ({R} / d)**2, 0)**3", d="positive"), SQUARE),
    "log-cosh": (factorization(f"log(cosh({R}))"), SQUARE),
    "logistic": (factorization(f"log(1 + exp(-A * {M}))", A="incomplete matrix"), SQUARE),
    "logistic 0/1": (factorization(f"softplus({M}) - A * {M}"), SQUARE),
    "cross-entropy": (
        factorization(f"-A * log(1 / (1 + exp(-{M}))) - (1 - A) * log(1 - 1 / (1 + exp(-{M})))"),
        SQUARE,
    ),
    "squared hinge": (factorization(f"max(1 - A * {M}, 0)**2"), SQUARE),
    "expectile": (factorization(f"where({R} > 0, 3, 1) * {R}**2"), SQUARE),
    "fair": (factorization(f"abs({R}) - log(1 + abs({R}))"), SQUARE),
    "arctangent": (factorization(f"W * atan({R}**2)", W="positive matrix"), SQUARE),
    "two centres": (factorization(f"log(1 + {R}**2) + sqrt(1 + {M}**2) + {M}**2"), SQUARE),
    "huber of positive factors": (
        counts(f"{R}**2 - max(abs({R}) - d, 0)**2", d="positive"),
        SQUARE,
    ),
    "negative binomial with a log link": (
        factorization(
            f"(A + r) * log(r + exp({M})) - A * {M}", A="nonnegative matrix", r="positive"
        ),
        SQUARE,
    ),
    "cosine": (factorization(f"-cos({R})"), SQUARE),
    "kl": (beta(1), [("power", "-2")]),
    "poisson": (counts(f"{M} - A * log({M})"), [("power", "-2")]),
    "background": (counts(f"{M} - A * log(b + 3 * {M})", b="positive"), [("power", "-2")]),
    "itakura-saito": (beta(0), [("power", "-3")]),
    "beta 1/2": (beta(0.5), [("power", "-5 / 2")]),
    "beta 0.37": (beta(0.37), [("power", "-263 / 100")]),
    "beta 3/2": (beta(1.5), [("power", "-1 / 2"), ("power", "-3 / 2")]),
    "hellinger": (counts(f"(sqrt(A) - sqrt({M}))**2"), [("power", "-3 / 2")]),
    "negative binomial": (counts(f"(A + 2) * log(2 + {M}) - A * log({M})"), [("power", "-2")]),
    "exp link": (factorization(f"exp({M}) - A * {M}"), [("exp", "1")]),
    "exponential": (factorization(f"exp(-A * {M})"), [("exp", "-A")]),
    "gamma": (factorization(f"A * exp(-{M}) + {M}", A="positive matrix"), [("exp", "-1")]),
    "phase retrieval": (factorization(f"({M}**2 - A)**2 / 4"), [*SQUARE, ("monomial", "2")]),
    "sextic": (factorization(f"{R}**6"), [*SQUARE, ("monomial", "2"), ("monomial", "4")]),
    "concave": (counts(f"sqrt({M}) + A * {M}"), []),
}
