"""Symbols of lesson 42: fits to counts, and a ridge regression fitted again without a row."""

import numpy as np

import blr_ref as blr
from blr_ref.equations import around, grid

DELTA = 0.7
SETTINGS = dict(prior_precision=DELTA, standardize=False)


def one(rng):
    """Bayes' rule on a grid, with and without the first reading."""
    (theta, w), y, beta = grid(-6, 7), np.array([1.9, -0.4, 0.8]), 2.3
    symbols = dict(y=y, beta=beta, delta=DELTA, N=3, range_i=3)
    for tag, seen in ("", y), ("_c", y[1:]):
        p = w * np.exp(-DELTA * theta**2 / 2 - beta * sum((each - theta) ** 2 for each in seen) / 2)
        m = np.average(theta, weights=p)
        symbols |= {f"m{tag}": m, f"s{tag}": 1 / np.average((theta - m) ** 2, weights=p)}
    return symbols


def rest(rng):
    """Counts of rate exp(θ), learned by the rule until it rests."""
    counts = [2.0, 5.0, 3.0]
    prior = blr.Gaussian([0.4], precision=DELTA)
    loss = blr.Loss(
        lambda t: 3 * np.exp(t[0]) - sum(counts) * t[0] + DELTA * (t[0] - 0.4) ** 2 / 2,
        lambda t: 3 * np.exp(t) - sum(counts) + DELTA * (t - 0.4),
        lambda t: np.diag(3 * np.exp(t) + DELTA),
    )
    q = blr.Gaussian([1.0], precision=10.0)
    *_, q = blr.learn(q, loss, rho=1.0, steps=15, expectation=blr.gauss_hermite(12))
    ell = [lambda theta, y=y: np.exp(theta) - y * theta for y in counts]
    known = dict(lam_0=prior.natural_params, R=lambda theta: DELTA * (theta - 0.4) ** 2 / 2)
    return around(q) | known | dict(ell=ell, range_i=3, tolerance=1e-4)


def linear(rng):
    X, y = rng.normal(size=(4, 1)), np.array([2, 5, 3, 0])
    q = blr.fit(X, y, likelihood="poisson", **SETTINGS).q
    x, (points, weights) = np.c_[X, np.ones(4)], q.quadrature(12)
    h = weights @ np.exp(points @ x.T)
    known = dict(S=q.precision, m=q.mean, delta=DELTA, Id=np.eye(2), range_i=4)
    return known | dict(x=x, a=x @ q.mean, g=h - y, h=h)


def cavity(rng):
    X, y, beta = rng.normal(size=(5, 2)), rng.normal(size=5), 1.7
    q, without = (
        blr.fit(X[i:], y[i:], likelihood="squared", noise_precision=beta, **SETTINGS).q
        for i in (0, 1)
    )
    x = np.append(X[0], 1.0)
    f, v = x @ q.mean, x @ q.covariance @ x
    before = dict(m=q.mean, S=q.precision, Sigma=q.covariance, a=f, sigma=v**0.5, x=x, d=3)
    after = dict(m_c=without.mean, S_c=without.precision, a_c=x @ without.mean)
    after["sigma_c"] = (x @ without.covariance @ x) ** 0.5
    posterior = blr.fit(X, y, likelihood="squared", noise_precision=beta, **SETTINGS)
    held_out = posterior.leave_one_out(X, y)
    site = dict(g=beta * (f - y[0]), h=beta, w=held_out.leverage[0], D=held_out.influence[0])
    return before | after | site
