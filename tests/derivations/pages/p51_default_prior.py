"""Symbols of page 51: the library's posteriors and hyperprior, least squares, and SciPy."""

import numpy as np
from scipy import optimize, stats

import blr_ref as blr
from blr_ref.equations import grid
from blr_ref.fitting.priors.learned import LearnedPrior

N, BETA, DIFFERENCE = 12, 1.7, np.array([1, -1]) / np.sqrt(2)


def _data(rng, columns):
    """Close columns, whose differences matter, so that the default takes the g-prior."""
    own = rng.normal(size=(N, columns))
    Z = stats.zscore(rng.normal(size=(N, 1)) + 0.1 * own)
    return Z, stats.zscore(own[:, 0] - own[:, 1] + 0.3 * rng.normal(size=N))


def _outputs(Z, theta):
    return dict(f=blr.Linear(len(theta))(np.append(theta, 0), Z), theta=theta, N=N, range_i=N)


def _fitted(Z, y, **prior):
    posterior = blr.fit(Z, y, likelihood="squared", noise_precision=BETA, **prior)
    shape, delta = ("", prior["prior_precision"]) if prior else posterior.fitted.solution.choice
    assert prior or shape == "g-prior"
    return posterior.coefficients[:-1], np.linalg.lstsq(Z, y, rcond=None)[0], delta


def _difference(rng, **prior):
    Z, y = _data(rng, 2)
    m, estimate, delta = _fitted(Z, y, **prior)
    r = stats.pearsonr(*Z.T).statistic
    return dict(m=m @ DIFFERENCE, b_hat=estimate @ DIFFERENCE, delta=delta, beta=BETA, N=N, r=r)


def two(rng):
    Z, _ = _data(rng, 2)
    return _outputs(Z, np.array([1.9, -1.2])) | dict(r=stats.pearsonr(*Z.T).statistic)


def ridge(rng):
    return _difference(rng, prior_precision=0.6)


def zellner(rng):
    return _difference(rng)


def general(rng):
    Z, y = _data(rng, 3)
    m, estimate, delta = _fitted(Z, y)
    known = dict(Z=Z, y=y, C=np.corrcoef(Z.T), beta=BETA, delta=delta, m=m, theta_hat=estimate)
    return _outputs(Z, rng.normal(size=3)) | known


def evidence(rng):
    return dict(b_hat=1.3, h=2.2, delta=0.7, grid_b=grid(-5, 7, 80))


def best(rng):
    found = optimize.minimize_scalar(
        lambda delta: -stats.norm.logpdf(1.3, scale=np.hypot(delta**-0.5, 2.2**-0.5)),
        bounds=(0.01, 100),
        options=dict(xatol=1e-10),
    )
    return dict(b_hat=1.3, h=2.2, delta=found.x)


def hyperprior(rng):
    """The library's density, normalised by SciPy's half-Cauchy at δ = 1."""
    prior = LearnedPrior("ridge", *np.ones((3, 1)), rank=1, limits=(0.1, 10))
    at_one = (stats.halfcauchy.cdf(np.exp(5e-6)) - stats.halfcauchy.cdf(np.exp(-5e-6))) / 2e-5
    return dict(
        p=lambda t: at_one * np.exp(prior.log_density(t) - prior.log_density(0.0)),
        t=np.log(2.6),
        delta=2.6,
        sigma=2.6**-0.5,
    )
