"""Symbols of the lesson on the straight-through estimator, from the Bernoulli family."""

import numpy as np

import blr_ref as blr
from blr_ref.equations import law
from blr_ref.equations.algebra import differences


def loss(theta):
    return np.exp(0.6 * np.sum(theta)) + np.sum(np.sin(theta))


def gradient(theta):
    return 0.6 * np.exp(0.6 * np.sum(theta)) + np.cos(theta)


def bernoulli(lam_0=0.0, tau=1.0):
    """One weight, and the rule's step with the natural gradient taken as F⁻¹∇."""
    q = blr.Bernoulli(logits=[0.8], signed=True)

    def signs(q):
        return law("theta", [-1.0, 1.0], np.exp(q.log_pdf([[-1.0], [1.0]])))

    def expected(lam):
        return signs(q.with_natural_params(lam))[1] @ [loss(-1.0), loss(1.0)]

    g = np.linalg.solve(q.fisher(), differences(expected, q.natural_params, 1e-3))
    return dict(
        ell=loss, lam=q.natural_params[0], mu=q.mean[0], law_q=signs(q),
        vary_mu=lambda mu: dict(law_q=signs(q.with_expectation_params([mu]))),
        rho=0.3, tau=tau, lam_0=lam_0, g=g[0],
        after=dict(lam=blr.step(q, g - lam_0, 0.3, temperature=tau).natural_params[0]),
    )  # fmt: skip


def one_weight(rng):
    return bernoulli(tau=0.6)


def many_weights(rng):
    lam = np.array([0.4, -1.3, 0.7])
    q = blr.algorithms.straight_through(blr.Loss(loss, gradient), lam, steps=1, rho=0.3).q
    return dict(ell=loss, lam=lam, rho=0.3, after=dict(lam=q.natural_params))
