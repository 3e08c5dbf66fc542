"""Posteriors with a chosen q, so that what they report can be tested apart from any solver."""

import numpy as np

import blr_ref as blr
from blr_ref.fitting.fitted import Facts, Fitted
from blr_ref.fitting.posterior import Posterior
from blr_ref.fitting.reading import first_rows
from blr_ref.fitting.solve.problem import Solution
from blr_ref.problems.likelihoods import for_fit
from blr_ref.problems.prior import Prior

LIKELIHOODS = ["squared", "logistic", "smoothed_hinge", "poisson", "softmax"]
X = np.random.default_rng(0).normal([5.0, -300.0], [0.1, 40.0], (12, 2))


def posterior(likelihood, family="full", hidden=(), X=X, y=None, precision=8.0, converged=True):
    rng, outputs = np.random.default_rng(1), 3 if likelihood == "softmax" else 1
    y = np.arange(len(X)) % max(outputs, 2) * 7 if y is None else y
    formulas = for_fit(likelihood)
    units, *_ = first_rows(formulas, (X, y, None, None), True)
    d = X.shape[1]
    model = blr.MLP([d, *hidden, outputs]) if hidden else blr.Linear(d, outputs)
    mean = rng.normal(size=model.n_params)
    if family == "full":
        A = rng.normal(size=(len(mean), 2 * len(mean)))
        q = blr.Gaussian(mean, precision=precision * A @ A.T / len(A.T))
    else:
        q = blr.DiagonalGaussian(mean, precision=precision * rng.uniform(0.5, 2, len(mean)))
    formulas = formulas.with_dispersion(noise_precision=4.0) if formulas.dispersion else formulas
    prior = Prior(np.zeros(len(mean)), np.ones(len(mean)))
    solution = Solution(q, np.array([-9.0, -7.25]), converged, prior, formulas)
    return Posterior(Fitted(solution, units, model, Facts(len(X))))
