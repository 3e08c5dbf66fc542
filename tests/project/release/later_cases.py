"""Computations whose results from the second release, which wrote format 2, are in `later/`.

Like `cases`, they use public names and no random input. Every fit names its prior, so that these
numbers do not depend on a default.
"""

import re
from functools import partial
from itertools import product

import numpy as np
import pandas as pd

import blr_ref as blr
from blr_ref import algorithms
from tests.project.release import cases
from tests.project.release.cases import fields, member, scatter

LATER = cases.HERE / "later"
N = 90
FIRST, SECOND = slice(0, 60), slice(60, N)
X = [3.0, -1.0] + [1.5, 0.4] * scatter(N, 2, phase=5)
TABLE = pd.DataFrame(X, columns=["größe", "price ($)"]).assign(
    town=np.resize(["york", "bath", "ely", "bath", "york"], N), paid=scatter(N, phase=8) > 0
)
F = (X[:, 0] - 3) - 2 * (X[:, 1] + 1) + 1.5 * scatter(N, phase=6)
SUCCESSES = np.round(5 / (1 + np.exp(-F)))
TARGETS = {
    "squared": 10 + 3 * F,
    "student_t": 10 + 3 * F + 12 * scatter(N, phase=7) ** 15,
    "poisson": np.floor(2 * np.exp(F / 3)),
    "negative_binomial": np.floor(3 * np.exp(F / 3 + 1.5 * scatter(N, phase=7))),
    "binomial": np.column_stack([SUCCESSES, 5 - SUCCESSES]),
    "logistic": np.array(["no", "sí"])[1 * (F > 0)],
    "probit": F > 0,
    "smoothed_hinge": 2 * (F > 0) - 1,
    "softmax": np.array(["cat", "ant", "bee"])[np.digitize(F, [-0.7, 0.7])],
}
EXTRAS = {"sample_weight": np.resize([1.0, 0.5, 3.0, 0.0, 2.0, 1.0], N), "offset": scatter(N) / 3}
LOADED = dict(table=True, extras=("sample_weight", "offset"))


def _fits():
    """The name of each fit, and its arguments. `table` and `extras` choose its data."""
    for likelihood in TARGETS:
        for family in ("full", "diagonal"):
            yield f"{likelihood}-{family}", dict(likelihood=likelihood, family=family)
        yield f"{likelihood}-laplace", dict(likelihood=likelihood, method="laplace")
    for likelihood in ("squared", "logistic", "poisson"):
        how = dict(likelihood=likelihood)
        yield f"{likelihood}-auto", how | dict(prior_precision="auto")
        yield f"{likelihood}-table", how | LOADED
        yield f"{likelihood}-raw", how | dict(standardize=False, prior_precision=[0.5, 2.0, 0.1])
        prior = blr.Gaussian([0.5, -1.0, 0.0], precision=np.eye(3) + 0.3)
        yield f"{likelihood}-prior", how | dict(prior=prior, prior_precision=None)
    logistic = dict(likelihood="logistic")
    yield "logistic-wide", logistic | dict(wide_intercept=True)
    yield "logistic-auto-wide", logistic | dict(prior_precision="auto", wide_intercept=True)
    yield "logistic-auto-laplace", logistic | dict(prior_precision="auto", method="laplace")
    yield "logistic-diagonal-laplace", logistic | dict(family="diagonal", method="laplace")
    yield "squared-held", dict(likelihood="squared", noise_precision=0.2)
    yield "student_t-held", dict(likelihood="student_t", dispersion={"dof": 4})
    yield "softmax-table", dict(likelihood="softmax", table=True, extras=("sample_weight",))
    for family, method in product(("full", "diagonal"), ("variational", "laplace")):
        how = dict(family=family, method=method)
        tanh, relu = blr.MLP([2, 2, 1]), blr.MLP([2, 2, 1], activation="relu")
        yield f"network-logistic-{family}-{method}", how | logistic | dict(model=tanh)
        yield f"network-squared-{family}-{method}", how | dict(likelihood="squared", model=relu)
    yield "network-softmax", dict(likelihood="softmax", model=blr.MLP([2, 2, 3]))


FITS = dict(_fits())
SHARDED = [
    name
    for name, how in FITS.items()
    if not ({"method", "model"} & how.keys() or re.search("softmax|diagonal", name))
]


def is_sampled(name):
    """Whether the fit averages over random draws, or has several modes to end in."""
    return "network" in name or ("softmax" in name and "laplace" not in name)


def data(name, rows):
    """X and y, and the weights and offsets by name."""
    how = FITS[name]
    inputs = TABLE[rows] if how.get("table") else X[rows]
    extras = {key: EXTRAS[key][rows] for key in how.get("extras", ())}
    return (inputs, TARGETS[how["likelihood"]][rows]), extras


def settings(name):
    how = {"prior_precision": 2.0} | FITS[name]
    return {k: v for k, v in how.items() if k not in ("table", "extras") and v is not None}


def fit(name, rows=FIRST):
    pair, extras = data(name, rows)
    return blr.fit(*pair, **extras, **settings(name))


def fit_shards(name):
    parts = [data(name, rows) for rows in (FIRST, SECOND)]
    how = {key: value for key, value in settings(name).items() if key != "family"}
    return blr.fit_shards([(*pair, *extras.values()) for pair, extras in parts], **how)


def update(posterior, name, memory=False):
    (pair, extras), (old, old_extras) = data(name, SECOND), data(name, slice(0, 10))
    kept = (*old, *old_extras.values()) if memory else None
    return posterior.update(*pair, **extras, memory=kept)


def forget(posterior, name):
    pair, extras = data(name, slice(0, 6))
    return posterior.forget(*pair, **extras)


def leave_one_out(posterior, name):
    pair, extras = data(name, FIRST)
    return held_out(posterior.leave_one_out(*pair, **extras))


def held_out(result):
    found = fields(result, "prediction log_loss leverage influence")
    return {key: rows[:8] for key, rows in found.items()}


def gaussian(posterior):
    """What a solver found, apart from its path."""
    found = fields(posterior.q, "mean std") | fields(posterior, "elbo converged prior_precision")
    return found | {f"dispersion.{key}": x for key, x in posterior.dispersion.items()}


def attributes(posterior):
    found = cases.attributes(posterior) | fields(posterior, "method")
    return found | {f"dispersion.{key}": x for key, x in posterior.dispersion.items()}


def predictions(posterior, name):
    (inputs, _), extras = data(name, slice(N - 4, N))
    found = {"predict": posterior.predict(inputs, interval=0.8, offset=extras.get("offset"))}
    if posterior.classes is not None and not is_sampled(name):
        found["labels"] = posterior.predict_label(inputs, offset=extras.get("offset"))
    return found


def summary(posterior):
    """The numbers of each row of the summary's table, and of each of its numeric facts."""
    number = r"-?\d[\d.]*(?:e[-+]\d+)?"
    lines = re.findall(rf"(?m)^(\S.*?)((?: +(?:to )?{number})+)$", posterior.summary(0.9))
    return {label: [float(x) for x in re.findall(number, rest)] for label, rest in lines}


def load(file):
    return blr.load(LATER / "posteriors" / f"{file}.blr")


def reused(file):
    """What each method that takes rows gives from a stored posterior."""
    posterior, (name, _, made_by) = load(file), file.partition(".")

    def other():
        return load(f"{name}.second") if posterior.method == "variational" else posterior

    calls = {"update": lambda: gaussian(update(posterior, name))}
    if made_by:
        return calls
    return calls | {
        "memory": lambda: gaussian(update(posterior, name, memory=True)),
        "forget": lambda: gaussian(forget(posterior, name)),
        "merge": lambda: gaussian(blr.merge(posterior, other())),
        "leave_one_out": lambda: leave_one_out(posterior, name),
    }


def reused_format_1(name):
    """As `reused`, for the first release's files, which were fitted to `cases.X`."""
    X, posterior = cases.X, blr.load(cases.HERE / "posteriors" / f"{name}.blr")
    y = cases.targets(posterior.likelihood, 3 if posterior.likelihood == "softmax" else 1)
    y = y if posterior.classes is None else posterior.classes[y]
    return {
        "summary": lambda: summary(posterior),
        "update": lambda: gaussian(posterior.update(X[:8] + 0.1, y[:8])),
        "forget": lambda: gaussian(posterior.forget(X[:3], y[:3])),
        "leave_one_out": lambda: held_out(posterior.leave_one_out(X, y)),
    }


def fitted(how, name):
    posterior = how(name)
    return gaussian(posterior) | predictions(posterior, name)


def risk(likelihood, model, prior=None):
    net = cases.MODELS[model](1)
    y = 1 * (F > 0) if likelihood == "probit" else TARGETS[likelihood]
    how = dict(prior_precision=1.5) if prior is None else dict(prior=prior)
    loss = blr.Risk(net, X, y, likelihood=likelihood, weight=EXTRAS["sample_weight"], **how)
    theta = 0.6 * scatter(net.n_params, phase=4)
    names = "value gradient hessian gauss_newton empirical_fisher".split()
    found = {name: getattr(loss, name)(theta) for name in names}
    return found | {"jacobian": net.jacobian(theta, X[:2])}


def optimiser(name, model, **how):
    loss, theta = cases.problem(model)
    result = getattr(algorithms, name)(loss, theta, steps=12, records=3, rho=0.05, rng=0, **how)
    return fields(result.q, "mean") | fields(result.history, "steps means losses")


def extended_kalman_filter(model):
    loss, theta = cases.problem(model)
    return member(algorithms.extended_kalman_filter(loss, theta).q)


def score_function_gradient(family):
    q, loss = cases.gaussian(family, scatter(2)), blr.Loss(cases.BOWL["value"])
    gradient = algorithms.score_function_gradient(q, loss, expectation=blr.gauss_hermite(6))
    return {"gradient": gradient}


def product_of_families():
    q = blr.Product(blr.Gaussian([0.5], precision=3.0), blr.Gamma([3.0], [2.0]))
    gradient = blr.natural_gradient(q, blr.Loss(**cases.BOWL), expectation=blr.gauss_hermite(8))
    return {"gradient": gradient, "entropy": q.entropy(), **member(blr.step(q, gradient, 0.05))}


def approximate():
    """A Gaussian in log σ and μ, which is found whatever the draws."""

    def log_density(p):
        s = np.log(p["sigma"])
        return -2 * (p["mu"] - 3 - s) ** 2 - s**2 - s

    result = blr.approximate(log_density, {"mu": 0.0, "sigma": 1.0}, bounds={"sigma": (0, None)})
    return member(result.q) | fields(result, "names converged elbo log_evidence")


def estimator(name, likelihood, method, **how):
    from blr_ref import sklearn

    model = getattr(sklearn, name)(likelihood=likelihood, prior_precision=2.0, **how)
    model.fit(X, TARGETS[likelihood], sample_weight=EXTRAS["sample_weight"])
    return fields(model, "coef_ intercept_") | {method: getattr(model, method)(X[:3])}


def _cases():
    for name in FITS:
        if not is_sampled(name):
            yield f"fit-{name}", partial(fitted, fit, name)
    for name in SHARDED:
        yield f"fit_shards-{name}", partial(fitted, fit_shards, name)
    for model in ("linear", "tanh"):
        for likelihood in ("probit", "binomial", "negative_binomial", "student_t"):
            yield f"risk-{model}-{likelihood}", partial(risk, likelihood, model)
        yield f"adagrad-{model}", partial(optimiser, "adagrad", model)
        yield f"sam-{model}", partial(optimiser, "sam", model, radius=0.1, precision=4.0)
        whole = dict(batch_size=cases.N, precision=4.0)
        yield f"svrg-{model}", partial(optimiser, "svrg", model, **whole)
        yield f"slang-{model}", partial(optimiser, "slang", model, rank=2, n_samples=0)
        yield f"extended_kalman_filter-{model}", partial(extended_kalman_filter, model)
    for family in ("Gaussian", "DiagonalGaussian"):
        prior = cases.gaussian(family, scatter(3))
        yield f"risk-prior-{family}", partial(risk, "probit", "linear", prior)
        yield f"score_function_gradient-{family}", partial(score_function_gradient, family)
    yield "rule-Product", product_of_families
    yield "approximate", approximate
    probit = partial(estimator, "BLRClassifier", "probit", "predict_proba", wide_intercept=True)
    yield "sklearn-probit", probit
    yield "sklearn-poisson", partial(estimator, "BLRRegressor", "poisson", "predict_interval")


CASES = dict(_cases())
