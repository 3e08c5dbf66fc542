"""Symbols of page 44: separate fits, beside one fit to all of the rows."""

import numpy as np
from scipy.stats import norm

import blr_ref as blr
from blr_ref.equations import Derived, around


def _ridge(X, y, prior):
    S = prior.precision + X.T @ X
    return blr.Gaussian(np.linalg.solve(S, prior.precision @ prior.mean + X.T @ y), precision=S)


def _fits(rng, d, shards):
    """The prior, each shard's posterior, and the pooled one."""
    X, y = rng.normal(size=(shards, 3, d)), rng.normal(size=(shards, 3))
    prior = blr.Gaussian(rng.normal(size=d), precision=1.4 * np.eye(d) + 0.3)
    each = [_ridge(*pair, prior) for pair in zip(X, y, strict=True)]
    return prior, each, _ridge(X.reshape(-1, d), y.ravel(), prior)


def product(rng):
    prior, each, pooled = _fits(rng, 1, 2)
    symbols = dict(theta=np.array([-0.4, 0.2, 0.7]))
    for tag, q in zip(["_0", "_1", "_2", ""], [prior, *each, pooled], strict=True):
        symbols |= {f"m{tag}": q.mean[0], f"s{tag}": q.precision[0, 0]}
        symbols[f"q{tag}"] = lambda theta, q=q: norm.pdf(theta, q.mean[0], q.std[0])
    return symbols


def merging(rng):
    prior, each, pooled = _fits(rng, 2, 3)
    symbols = dict(
        range_k=3,
        m_k=Derived(lambda k: each[k - 1].mean),
        S_k=Derived(lambda k: each[k - 1].precision),
        lam_k=Derived(lambda k: each[k - 1].natural_params),
    )
    for tag, q in ("_0", prior), ("", pooled):
        symbols |= {f"m{tag}": q.mean, f"S{tag}": q.precision, f"lam{tag}": q.natural_params}
    return symbols


def rest(rng):
    """Two shards of one count each, whose loss is not quadratic."""
    x, y, prior = np.array([0.6, -0.9]), [3, 1], blr.Gaussian([0.3, -0.2], precision=4.0)
    q = blr.fit(x, y, likelihood="poisson", prior=prior, standardize=False).q

    def loss(k):
        return lambda theta: np.exp(f := theta[0] * x[k] + theta[1]) - y[k] * f

    return around(q) | dict(lam_0=prior.natural_params, range_k=2, ell=[loss(0), loss(1)])
