"""Symbols of the lesson on BayesBiNN, from the library's relaxation and SciPy's logistic."""

import numpy as np
from scipy import stats

import blr_ref as blr
from blr_ref.algorithms.discrete.binary import _relax
from blr_ref.equations import Derived, grid, law
from tests.derivations.pages.p31_straight_through import bernoulli, gradient, loss

NOISE = stats.logistic(scale=0.5)


def exact(rng):
    return bernoulli(lam_0=0.25)


def _relaxation(r):
    return bernoulli() | dict(
        r=r,
        p=NOISE.pdf,
        w=Derived(lambda lam, epsilon, r: _relax(lam, epsilon, r)[0]),
        c=Derived(lambda lam, epsilon, r: _relax(lam, epsilon, r)[1]),
        vary_mu=lambda mu: dict(lam=np.arctanh(mu)),
    )


def relaxed(rng):
    return _relaxation(0.7) | dict(epsilon=0.25)


def _over_the_noise(r):
    symbols = _relaxation(r)
    points, weights = grid(-symbols["lam"] - 8 * r, -symbols["lam"] + 8 * r, 80)  # c is 0 beyond
    return symbols | dict(law_epsilon=law("epsilon", points, weights * NOISE.pdf(points)))


def average(rng):
    # The printed integrand has infinite slope at ±1, which limits the quadrature.
    return _over_the_noise(0.7) | dict(tolerance=1e-5)


def limit(rng):
    estimate = Derived(lambda c, w: c * gradient(w))
    return _over_the_noise(0.002) | dict(g_hat=estimate)


def network(rng):
    lam, lam_0, seen = np.array([0.4, -1.3, 0.7]), rng.normal(size=3), []
    watched = blr.Loss(loss, lambda w: seen.append(w.copy()) or gradient(w))
    options = dict(steps=1, rho=0.3, softness=0.9, prior=lam_0, temperature=0.6, rng=rng)
    after = dict(lam=blr.algorithms.bayes_binn(watched, lam, **options).q.natural_params)
    w, c = _relax(lam, 0.9 * np.arctanh(seen[-1]) - lam, 0.9)
    return dict(ell=loss, lam=lam, lam_0=lam_0, w=w, c=c, rho=0.3, tau=0.6, after=after)
