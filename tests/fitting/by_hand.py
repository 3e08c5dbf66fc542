"""Posteriors with a chosen q, so that what they report can be tested apart from any solver."""

import numpy as np

import blr_ref as blr
from blr_ref.fitting._inputs import prepare
from blr_ref.fitting._problem import Solution
from blr_ref.fitting.posterior import Posterior

LIKELIHOODS = ["squared", "logistic", "smoothed_hinge", "poisson", "softmax"]
X = np.random.default_rng(0).normal([5.0, -300.0], [0.1, 40.0], (12, 2))


def posterior(likelihood, family="full", hidden=(), X=X, y=None, precision=8.0, converged=True):
    rng, outputs = np.random.default_rng(1), 3 if likelihood == "softmax" else 1
    y = np.arange(len(X)) % max(outputs, 2) * 7 if y is None else y
    encoding, *_ = prepare(X, y, None, likelihood, True)
    d = X.shape[1]
    model = blr.MLP([d, *hidden, outputs]) if hidden else blr.Linear(d, outputs)
    mean = rng.normal(size=model.n_params)
    if family == "full":
        A = rng.normal(size=(len(mean), 2 * len(mean)))
        q = blr.Gaussian(mean, precision=precision * A @ A.T / len(A.T))
    else:
        q = blr.DiagonalGaussian(mean, precision=precision * rng.uniform(0.5, 2, len(mean)))
    noise = 4.0 if likelihood == "squared" else 1.0
    solution = Solution(q, np.array([-9.0, -7.25]), converged, np.ones(len(mean)), noise)
    return Posterior(solution, encoding, model, likelihood)
