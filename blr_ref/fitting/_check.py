"""Weigh draws from a fit's q by p(y, θ)/q(θ), to see what q misses (lesson 50)."""

from typing import Any

import numpy as np

from .._base.importance import DRAWS, Importance, diagnose, doubt
from .._base.types import Seed
from .._base.warnings import warn
from ..families.named import FAMILIES
from ..rule.expectations import monte_carlo
from ._draws import Misfit
from ._problem import Problem
from ._updating import _read
from .posterior import Posterior


def check(p: Posterior, data: tuple[Any, ...], rng: Seed) -> Importance:
    """`data` is X, y, sample_weight and offset, as the caller gave them."""
    q, facts, prior, likelihood = p.q, p._facts, p._solution.prior, p._solution.likelihood
    X, y, weights, offset = _read(p, p._encoding, data)
    if abs(weights.sum() - facts.total_weight) > 1e-9 * facts.total_weight:
        raise ValueError(
            f"check needs all the rows that were fitted, which count {facts.total_weight:g}, but "
            f"these count {weights.sum():g}. Pass the same X, y and sample_weight."
        )
    X = X[:, 0] if facts.is_vector else X
    K = p.model.forward(q.mean, X[:1])[0].size
    problem = Problem(p.model, X, y, weights, offset, likelihood, (), "full", prior, None, K)
    misfit = Misfit(problem, likelihood)
    constant = misfit.constant + weights.sum() * np.log(p._encoding.y_scale)  # in y's own units
    p0 = FAMILIES["full" if prior.is_full else "diagonal"](prior.mean, precision=prior.precision)
    with np.errstate(over="ignore"):  # A loss that overflows is a weight of zero.
        logs = np.hstack(
            [
                p0.log_pdf(thetas) - misfit.examples.values(thetas) - constant - q.log_pdf(thetas)
                for thetas, _ in monte_carlo(DRAWS, rng)(q)
            ]
        )
    found = diagnose(logs)
    if p.method == "variational" and np.isfinite(logs).all():
        # On the fitted rows, the mean log weight is the evidence bound.
        slack = 6 * logs.std() / np.sqrt(DRAWS) + 0.05 + 0.02 * q.mean.size
        if abs(logs.mean() - p.elbo) > slack:
            warn(
                f"on these rows q's evidence bound is {logs.mean():.6g}, but the fit's was "
                f"{p.elbo:.6g}. Pass the X, y, sample_weight and offset that were fitted. If these "
                "are they, the fit's bound was approximate, as after update, forget or merge."
            )
    remedy = "Try family='full' first." if q.curvature_ndim == 1 else "Compare with MCMC."
    if message := doubt(found, remedy):
        warn(message)
    return found
