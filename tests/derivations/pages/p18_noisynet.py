"""Symbols of page 18: quadrature, the library's rule, and its factorised noise."""

from types import SimpleNamespace

import numpy as np

import blr_ref as blr
from blr_ref.equations import Derived, around
from blr_ref.equations.algebra import differences
from blr_ref.rl import agents
from tests.derivations.pages.common import standard_normal

M, SIGMA, TAU = 0.4, 0.7, 0.35
LOSS = blr.Loss(lambda t: np.cosh(t).sum(), np.sinh, lambda t: np.diag(np.cosh(t)))
NODES = blr.gauss_hermite(10)


def _gaussian(m, sigma):
    return blr.DiagonalGaussian(np.atleast_1d(m), precision=sigma**-2)


def _noisy(m, sigma):
    """The averages of sinh and cosh under a Gaussian have closed forms."""
    g, G = np.exp(sigma**2 / 2) * np.array([np.sinh(m), np.cosh(m)])
    return dict(m=m, sigma=sigma, s=sigma**-2, g=g, G=G, tau=TAU) | dict(
        theta=Derived(lambda m, sigma, epsilon: m + sigma * epsilon),
        ell=lambda theta: np.cosh(theta).sum(),
    )


def gradient(rng):
    return _noisy(M, SIGMA) | dict(law_q=standard_normal("epsilon", 10))


def scores(rng):
    epsilon = Derived(lambda theta: (theta - M) / SIGMA)
    return around(_gaussian(M, SIGMA), 4) | dict(theta=1.5, epsilon=epsilon)


def natural(rng):
    """The Fisher matrix in (m, σ) is the curvature of the KL divergence."""
    x, rho = np.array([M, SIGMA]), 1e-3

    def objective(y):
        return blr.bayes_objective(_gaussian(*y), LOSS, expectation=NODES, temperature=TAU)

    def pull(y):
        return differences(lambda y: _gaussian(*y).kl(_gaussian(*x)), y, 1e-3)

    m, sigma = x - rho * np.linalg.solve(
        differences(pull, x, 1e-3), differences(objective, x, 1e-3)
    )
    return _noisy(M, SIGMA) | dict(rho=rho, after=dict(m=m, sigma=sigma))


def result(rng):
    m, sigma = np.array([M, -0.9]), np.array([SIGMA, 0.5])
    q = _gaussian(m, sigma)
    new = blr.step(q, blr.natural_gradient(q, LOSS, expectation=NODES), 0.3, temperature=TAU)
    points, weights = _gaussian(np.zeros(2), 1.0).quadrature(7)
    noise = [dict(epsilon=point) for point in points], weights
    return _noisy(m, sigma) | dict(rho=0.3, law_q=noise, after=dict(m=new.mean, s=new.precision))


def factorised(rng):
    x = np.array([0.6, -1.7, 0.3, 2.1, -0.4])
    noise = agents.factorised(SimpleNamespace(normal=lambda n: x), [2, 3])[:6].reshape(2, 3)
    for i, j in [(1, 3), (2, 2)]:
        yield dict(a=x[:2], b=x[2:], epsilon=noise, i=i, j=j)
