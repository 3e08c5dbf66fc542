"""Computations whose results from release 0.1.0 are stored beside this file.

They use public names only, and no input depends on a random stream: not ours, nor NumPy's.
"""

from functools import partial
from itertools import product
from pathlib import Path

import numpy as np

import blr_ref as blr
from blr_ref import algorithms

HERE = Path(__file__).parent
N = 24
LIKELIHOODS = ("squared", "logistic", "smoothed_hinge", "poisson", "softmax")


def scatter(*shape, phase=0.0):
    """Irregular numbers in [−1, 1]."""
    k = np.arange(1, np.prod(shape) + 1)
    return np.sin(0.7 * k * k + phase).round(6).reshape(shape)


X = 1.5 * scatter(N, 2)
WEIGHT = np.resize([1.0, 0.5, 3.0, 0.0, 2.0], N)


def targets(likelihood, n_outputs=1):
    f = X @ scatter(2, n_outputs, phase=1) + scatter(N, n_outputs, phase=2)
    if likelihood == "softmax":
        return f.argmax(axis=1)
    y = {"squared": f + 2, "poisson": np.floor(2 * np.exp(f / 2))}.get(likelihood, 1 * (f > 0))
    return y[:, 0] if n_outputs == 1 else y


MODELS = {
    "linear": lambda k: blr.Linear(2, k),
    "tanh": lambda k: blr.MLP([2, 2, k]),
    "relu": lambda k: blr.MLP([2, 2, k], activation="relu"),
    "deep_tanh": lambda k: blr.MLP([2, 3, 2, k]),
    "deep_relu": lambda k: blr.MLP([2, 3, 2, k], activation="relu"),
}


def problem(model="linear", likelihood="logistic", k=1):
    net = MODELS[model](k)
    delta = 1.5 + scatter(net.n_params, phase=3)
    y = targets(likelihood, k)
    risk = blr.Risk(net, X, y, likelihood=likelihood, prior_precision=delta, weight=WEIGHT)
    return risk, 0.6 * scatter(net.n_params, phase=4) + 0.2


def fields(value, names):
    return {name: getattr(value, name) for name in names.split()}


def member(q):
    names = "mean precision" if hasattr(q, "precision") else "natural_params"
    return {"type": type(q).__name__, **fields(q, names)}


def derivatives(*which):
    risk, theta = problem(*which)
    found = {name: getattr(risk, name)(theta) for name in ("value", "gradient")}
    found["output"] = risk.model(theta, X[:3])
    for name in ("hessian", "gauss_newton", "empirical_fisher", "per_example_gradients"):
        # Every entry of the matrix enters these two products, which are far smaller to store.
        matrix = getattr(risk, name)(theta)
        found[f"{name}.shape"] = matrix.shape
        found[f"{name}.right"] = matrix @ (2 + scatter(matrix.shape[1]))
        if name == "per_example_gradients":
            found[f"{name}.left"] = (2 + scatter(len(matrix))) @ matrix
    return found


def gaussian(family, mean):
    diagonal = 20 + 5 * scatter(len(mean))
    precision = np.diag(diagonal) + 2 if family == "Gaussian" else diagonal
    return getattr(blr, family)(mean, precision=precision)


def rule(family, curvature, model):
    risk, theta = problem(model)
    q = gaussian(family, theta)
    expectation = blr.gauss_hermite(5 if model == "linear" else 2)
    how = dict(expectation=expectation, curvature=curvature)
    gradient = blr.natural_gradient(q, risk, **how)
    *_, last = blr.learn(q, risk, rho=0.1, steps=3, **how)
    return {
        "gradient": gradient,
        "delta": blr.natural_gradient(q, risk),
        "objective": blr.bayes_objective(q, risk, expectation=expectation, temperature=0.7),
        "step": blr.step(q, gradient, 0.2, temperature=0.7).natural_params,
        "positive_step": blr.positive_step(q, gradient, 0.2, temperature=0.7).natural_params,
        "learn": last.natural_params,
    }


FAMILIES = {
    "Bernoulli": lambda: blr.Bernoulli([0.3, 0.6]),
    "Beta": lambda: blr.Beta([3.0], [4.0]),
    "Categorical": lambda: blr.Categorical([0.2, 0.5, 0.3]),
    "Dirichlet": lambda: blr.Dirichlet([3.0, 4.0, 5.0]),
    "Gamma": lambda: blr.Gamma([3.0, 5.0], [2.0, 4.0]),
}
BOWL = dict(
    value=lambda t: np.sum((t - 0.4) ** 4 + t**2),
    gradient=lambda t: 4 * (t - 0.4) ** 3 + 2 * t,
    hessian=lambda t: np.diag(12 * (t - 0.4) ** 2 + 2),
)


def other_family(name):
    q = FAMILIES[name]()
    gradient = blr.natural_gradient(q, blr.Loss(**BOWL), expectation=blr.gauss_hermite(8))
    return {"gradient": gradient, "entropy": q.entropy(), **member(blr.step(q, gradient, 0.05))}


# Each optimiser's settings for a run that draws nothing.
MEAN = dict(n_samples=0)
OPTIMISERS = {
    "gradient_descent": dict(precision=4.0),
    "momentum": dict(precision=4.0),
    "newton": dict(curvature="gauss_newton"),
    "sgd": dict(batch_size=N, precision=4.0),
    "sag": dict(batch_size=N, precision=4.0),
    "saga": dict(batch_size=N, precision=4.0),
    "adam": {},
    "rmsprop": {},
    "ogn": {},
    "vogn": MEAN,
    "von": MEAN,
    "vprop": MEAN,
    "vadam": MEAN,
    # IVON must sample, but from so narrow a q that the draws move only the twelfth digit.
    "ivon": dict(precision=1e24, rho=1e22, beta2=0.9),
    "dropout_sgd": dict(keep=1.0, precision=4.0),
    "bayes_binn": MEAN,
    "straight_through": {},
}


def optimiser(name, model, rng=0):
    risk, theta = problem(model) if model != "plain" else (blr.Loss(**BOWL), scatter(3))
    run = getattr(algorithms, name)
    result = run(risk, theta, steps=12, records=3, rng=rng, **{"rho": 0.05} | OPTIMISERS[name])
    q = {"mean": result.q.mean} if name == "dropout_sgd" else member(result.q)
    return q | fields(result.history, "steps means losses")


def kalman(name, names):
    y = scatter(6, 2)
    y[2, 0] = np.nan
    result = getattr(algorithms, name)(
        y,
        blr.Gaussian([0.5, -0.5], precision=2.0),
        transition=[[0.9, 0.2], [0.0, 0.8]],
        transition_covariance=0.3,
        observation=[[1.0, 0.5], [0.0, 1.0]],
        observation_covariance=0.5,
    )
    return fields(result, names)


def hidden_markov():
    result = algorithms.forward_backward(
        scatter(6, 2), initial=[0.3, 0.7], transition=[[0.9, 0.1], [0.4, 0.6]]
    )
    return fields(result, "probs filtered transition_counts log_evidence")


def clusters(name, **settings):
    start = 0.1 + 0.8 * np.eye(2)[1 * (X[:, 0] > 0)]
    result = getattr(algorithms, name)(X, start, steps=5, **settings)
    return fields(result, "weights means covariances objectives")


def conjugate():
    result = algorithms.bayes_rule(blr.Gamma([2.0], [3.0]), [[4.0, -1.0], [1.0, -1.0]])
    return member(result.q) | fields(result, "log_evidence")


def gp(delta_method):
    def kernel(A, B):
        return 2 * np.exp(-((A[:, None] - B) ** 2).sum(axis=-1) / 2)

    result = algorithms.gp_classification(
        X[:8], targets("logistic")[:8], kernel=kernel, delta_method=delta_method, tolerance=1e-11
    )
    found = fields(result.posterior, "mean variance log_evidence")
    return found | {"predict": result.predict(X[8:11])}


def sites():
    def poisson(m, v):
        rate = np.exp(m + v / 2)
        return rate - [1, 4] * m, rate - [1, 4], rate

    q = algorithms.conjugate_computation_vi([[1.0, 0.5], [0.5, 2.0]], poisson, tolerance=1e-11)
    return fields(q, "mean variance log_evidence")


def mixture():
    start = blr.Mixture([blr.Gaussian([m, 0.0], precision=3.0) for m in (-1.0, 1.0)])
    how = dict(steps=4, rho=0.1, expectation=blr.gauss_hermite(5))
    q = algorithms.learn_mixture(blr.Loss(**BOWL), start, **how).q
    return fields(q, "weights mean covariance")


def uniform():
    how = dict(steps=4, rho=0.1, expectation=blr.gauss_hermite(5))
    q = algorithms.learn_uniform(blr.Loss(**BOWL), blr.Uniform([1.0, 0.5]), **how).q
    return fields(q, "upper")


def laplace(likelihood):
    risk, theta = problem("linear", likelihood, 3 if likelihood == "softmax" else 1)
    q = algorithms.laplace_approximation(risk, theta, tolerance=1e-11).q
    evidence = blr.laplace_evidence(risk, tolerance=1e-11)
    found = member(q) | fields(evidence, "log_evidence log_occam_factor")
    if likelihood != "softmax":
        found["bound"] = blr.evidence_bound(q, risk, expectation=blr.gauss_hermite(5))
    return found


def fitted(likelihood, family):
    noise = {"noise_precision": 3.0} if likelihood == "squared" else {}
    how = dict(family=family, prior_precision=2.0, sample_weight=WEIGHT, **noise)
    posterior = blr.fit(X, targets(likelihood), likelihood=likelihood, **how)
    found = member(posterior.q) | fields(posterior, "elbo coefficients")
    return found | {"predict": posterior.predict(X[:3])}


def estimator(name, likelihood, method, **settings):
    from blr_ref import sklearn

    model = getattr(sklearn, name)(prior_precision=1.0, **settings).fit(X, targets(likelihood))
    return fields(model, "coef_ intercept_") | {method: getattr(model, method)(X[:3])}


def _cases():
    for model, likelihood, k in product(MODELS, LIKELIHOODS, (1, 3)):
        if (likelihood, k) != ("softmax", 1):
            yield f"risk-{model}-{likelihood}-{k}", partial(derivatives, model, likelihood, k)
    curvatures = ("hessian", "gauss_newton", "empirical_fisher", "reparameterization")
    for family, curvature in product(("Gaussian", "DiagonalGaussian"), curvatures):
        for model in ("linear", "tanh"):
            yield f"rule-{family}-{curvature}-{model}", partial(rule, family, curvature, model)
    yield "rule-FixedGaussian", partial(rule, "FixedGaussian", "hessian", "linear")
    for name in FAMILIES:
        yield f"rule-{name}", partial(other_family, name)
    for name, model in product(OPTIMISERS, ("linear", "tanh")):
        yield f"optimiser-{name}-{model}", partial(optimiser, name, model)
    for name in ("gradient_descent", "momentum", "adam", "rmsprop", "von"):
        yield f"optimiser-{name}-plain", partial(optimiser, name, "plain")
    moments = "means covariances log_evidence"
    yield "kalman_filter", partial(kalman, "kalman_filter", moments)
    yield "kalman_smoother", partial(kalman, "kalman_smoother", moments + " cross_covariances")
    yield "forward_backward", hidden_markov
    yield "em", partial(clusters, "em")
    yield "vmp", partial(clusters, "vmp")
    yield "svi", partial(clusters, "svi", batch_size=N)
    yield "bayes_rule", conjugate
    yield "gp_classification", partial(gp, False)
    yield "gp_classification-delta", partial(gp, True)
    yield "conjugate_computation_vi", sites
    yield "learn_mixture", mixture
    yield "learn_uniform", uniform
    for likelihood in ("squared", "logistic", "poisson", "softmax"):
        yield f"laplace-{likelihood}", partial(laplace, likelihood)
    for likelihood, family in product(LIKELIHOODS[:4], ("full", "diagonal")):
        yield f"fit-{likelihood}-{family}", partial(fitted, likelihood, family)
    yield "sklearn-classifier", partial(estimator, "BLRClassifier", "logistic", "predict_proba")
    regressor = partial(estimator, "BLRRegressor", "squared", "predict", noise_precision=3.0)
    yield "sklearn-regressor", regressor


CASES = dict(_cases())


def attributes(posterior):
    """What a loaded posterior holds."""
    names = "elbo converged history likelihood classes feature_names prior_precision"
    found = member(posterior.q) | fields(posterior, names + " noise_precision")
    found |= {"model": type(posterior.model).__name__} | fields(posterior.model, "sizes activation")
    if found["model"] == "Linear":
        found |= fields(posterior, "coefficients coefficient_covariance")
        found["intervals"] = posterior.intervals(0.9)
    return found
