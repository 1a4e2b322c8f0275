"""Anchored claims that hold with L = 1, beyond the shared cases."""

from bregsym import Problem

X, UZ = {"x": "vector"}, {"U": "matrix", "Z": "matrix"}
LINEAR = {"A": "matrix", "b": "vector"}
COUNTS = {"A": "nonnegative matrix", "b": "nonnegative vector"}
R, E = "(A @ x - b)", "(A - U @ Z)"
HUBER = "sum(where(abs({0}) <= d, {0}**2 / 2, d * abs({0}) - d**2 / 2))"


def linear(smooth, kernel, domain=None, data=LINEAR, **keys):
    return Problem(smooth=smooth, kernel=kernel, variables=X, data=data, domain=domain, **keys)


def counts(smooth, kernel, **data):
    return linear(smooth, kernel, ["x > 0"], COUNTS | data)


def factors(smooth, kernel, update, A="matrix", domain=None, **data):
    keys = {"variables": UZ, "data": {"A": A, **data}, "update": update, "domain": domain}
    return Problem(smooth=smooth, kernel=kernel, **keys)


def positive(smooth, kernel, A="nonnegative matrix", update="blocks", **data):
    return factors(smooth, kernel, update, A, ["U > 0", "Z > 0"], **data)


def scalar(smooth, kernel):
    return Problem(smooth=smooth, kernel=kernel, variables={"x": "scalar"})


WRITTEN = {
    "richardson-lucy respelled": counts(
        "sum(A @ x) - b @ log(A @ x)", "-(at(x) * ((b / (A @ at(x))) @ A)) @ log(x)"
    ),
    "with a background": counts(
        "sum(b * log(b / (A @ x + c)) + A @ x)",
        "-sum(at(x * (A.T @ (b / (A @ x + c)))) * log(x))",
        c="positive vector",
    ),
    "smart": counts("sum((A @ x) * log(A @ x) - b * (A @ x))", "sum(at(colsums(A)) * x * log(x))"),
    "de pierro": linear(f"norm({R})**2", "sum(at(abs(A).T @ rowsums(abs(A))) * x**2)"),
    "ridge": linear(
        f"sum(log(1 + {R}**2)) + lam * norm(x)**2",
        f"sum(at(1 / (1 + {R}**2)) * (A @ x)**2) + lam * norm(x)**2",
        data=LINEAR | {"lam": "positive"},
    ),
    "huber": linear(
        HUBER.format(R),
        f"sum(at(d / max(d, abs(b - A @ x))) * {R}**2) / 2",
        data=LINEAR | {"d": "positive"},
    ),
    "pseudo-huber": linear(
        f"sum(sqrt(1 + {R}**2))", f"x @ (A.T @ ((A @ x) / at(sqrt(1 + {R}**2)))) / 2"
    ),
    "welsch by its largest weight": linear(
        f"-sum(exp(-{R}**2))", f"at(max(exp(-{R}**2))) * opnorm(A)**2 * norm(x)**2"
    ),
    "jaakkola-jordan": linear(
        "sum(softplus(A @ x) - b * (A @ x))",
        "sum(at(where(A @ x == 0, 1 / 8, tanh(A @ x / 2) / (4 * (A @ x)))) * (A @ x)**2)",
    ),
    "coordinates": linear(
        "sum(log(1 + exp(A @ x)))", "sum(colnorms(A)**2 * x**2) / 8", update="entries"
    ),
    "a quadratic form": linear(
        "x @ Q @ x / 2 - b @ x",
        "sum(at(Q @ x / x) * x**2) / 2",
        ["x > 0"],
        {"Q": "nonnegative symmetric matrix", "b": "vector"},
    ),
    "gershgorin": linear(f"norm({R})**2", "sum(at(abs(A.T @ A) @ x / x) * x**2)", ["x > 0"]),
    "group norms": factors(
        f"sum(sqrt(rownorms({E})**2 + 1))",
        "sum(at(1 / sqrt(rownorms(A - U @ Z)**2 + 1)) * rownorms(U @ Z)**2) / 2",
        "blocks",
    ),
    "rows by blocks": factors(
        f"norm({E})**2",
        "at(observed(A) @ colnorms(Z)**2) @ rownorms(U)**2"
        "+ at(rownorms(U)**2 @ observed(A)) @ colnorms(Z)**2",
        "blocks",
        "incomplete matrix",
    ),
    "recentred": scalar("x**4", "at(7 * x**2) * x**2 + 5 * (x - at(x))**4"),
    "sextic": scalar("x**6", "at(50 * x**4) * x**2 + 50 * (x - at(x))**6"),
    "separable": linear("sum(x**4)", "sum(at(7 * x**2) * x**2 + 5 * (x - at(x))**4)", data={}),
    "cauchy": scalar("log(1 + x**2)", "x**2 / at(1 + x**2)"),
    "lee-seung for squares": positive(
        f"norm({E})**2", "sum(at(U @ Z @ Z.T / U) * U**2) + sum(at(U.T @ U @ Z / Z) * Z * Z)"
    ),
    "lee-seung with a mask, transposed": positive(
        "sum(Z.T @ U.T - A * log(Z.T @ U.T))",
        "-sum(at(U * ((A.T / (U @ Z)) @ Z.T)) * log(U))"
        "- sum(at(Z * (U.T @ (A.T / (U @ Z)))) * log(Z))",
        "nonnegative incomplete matrix",
    ),
    "itakura-saito": positive(
        "sum(A / (U @ Z) + log(U @ Z))",
        "sum(at(U**2 * ((A / (U @ Z)**2) @ Z.T)) / U)"
        "+ sum(at(Z**2 * (U.T @ (A / (U @ Z)**2))) / Z)",
    ),
    "palm with a mask": factors(
        f"norm({E})**2 / 2",
        "at(opnorm(Z @ Z.T)) * norm(U)**2 / 2 + at(norm(U)**2) * norm(Z)**2 / 2",
        "blocks",
        "incomplete matrix",
    ),
    "palm for cauchy": factors(
        f"sum(log(1 + {E}**2))",
        "at(opnorm(Z)**2) * norm(U)**2 + at(opnorm(U)**2) * norm(Z)**2",
        "blocks",
    ),
    "bpalm": factors(
        f"norm({E})**2 / 2 + norm(eye(Z @ Z.T) - Z @ Z.T)**2 / 2",
        "6 * (norm(U)**2 / 2 + 1) * (norm(Z)**4 / 4 + norm(Z)**2 / 2 + 1)",
        "blocks",
    ),
    "als": factors(f"norm({E})**2", "norm(U @ at(Z))**2 + norm(at(U) @ Z)**2", "blocks"),
    "hals with a mask": factors(
        f"norm({E})**2",
        "sum(at(observed(A) @ (Z.T**2)) * U**2) + sum(at(U.T**2 @ observed(A)) * Z**2)",
        "entries",
        "incomplete matrix",
    ),
    "rows with another split": factors(
        f"norm({E})**2 / 2",
        f"sum(at(3 * norm(Z)**2 + rowsums(abs({E}))) * rownorms(U - at(U))**2) / 2"
        f"+ sum(at(3 * norm(U)**2 + colsums(abs({E}))) * colnorms(Z - at(Z))**2) / 2"
        "+ 3 / 4 * ncols(A) * sum(rownorms(U - at(U))**4)"
        "+ 3 / 4 * nrows(A) * sum(colnorms(Z - at(Z))**4)",
        "joint",
    ),
}

BIASED = Problem(
    smooth="norm(A - U @ Z - outer(p, ones(q)) - outer(ones(p), q) - mu)**2",
    kernel="anchored",
    variables=UZ | {"p": "vector", "q": "vector", "mu": "scalar"},
    data={"A": "incomplete matrix"},
)
DERIVED = {
    "nonnegative squares": counts(f"norm({R})**2", "anchored"),
    "itakura-saito": counts("sum(b / (A @ x) + log(A @ x))", "anchored"),
    "beta": counts("sum((A @ x)**1.5 - 3 * b * sqrt(A @ x))", "anchored"),
    "poisson with a smoothed variation": counts(
        "sum(A @ x - b * log(A @ x)) + sum(sqrt(1 + (D @ x)**2))", "anchored", D="matrix"
    ),
    "cauchy regression": linear(f"sum(log(1 + {R}**2))", "anchored"),
    "phase retrieval": linear("sum(((A @ x)**2 - b)**2)", "anchored"),
    "cauchy": factors(f"sum(log(1 + {E}**2))", "anchored", "joint"),
    "huber": factors(HUBER.format(E), "anchored", "joint", "incomplete matrix", d="positive"),
    "logistic": factors(
        "sum(softplus(U @ Z) - A * (U @ Z))", "anchored", "joint", "incomplete matrix"
    ),
    "squared hinge": factors("sum(max(1 - A * (U @ Z), 0)**2)", "anchored", "joint"),
    "weighted": factors(
        f"sum(W * {E}**2) + norm(U)**2", "anchored", "joint", W="nonnegative matrix"
    ),
    "biases": BIASED,
    "symmetric": Problem.load("symmetric").replace(kernel="anchored"),
    "orthogonal": factors(
        f"norm({E})**2 + norm(eye(Z @ Z.T) - Z @ Z.T)**2 + trace(U.T @ G @ U)",
        "anchored",
        "joint",
        G="psd matrix",
    ),
    "a network with biases": Problem(
        smooth="sum(log(1 + (Y - V @ (W @ X + outer(p, ones(colsums(X)))))**2))",
        kernel="anchored",
        variables={"V": "matrix", "W": "matrix", "p": "vector"},
        data={"X": "matrix", "Y": "matrix"},
    ),
    "deep-completion-4": Problem.load("deep-completion-4").replace(kernel="anchored"),
}
