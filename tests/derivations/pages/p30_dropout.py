"""Symbols of the lesson on Dropout, from quadrature and one step of `dropout_sgd`."""

import numpy as np

import blr_ref as blr
from tests.derivations.pages.common import standard_normal


def _loss(theta):
    return np.exp(0.8 * np.sum(theta)) + np.sum(theta**2)


def _gradient(theta):
    return 0.8 * np.exp(0.8 * np.sum(theta)) + 2 * theta


def spike_and_slab(rng):
    def mixture(m):
        points, weights = blr.Gaussian([m], precision=150.0).quadrature(8)
        draws = [dict(z=1.0, theta=theta) for theta in points[:, 0]]
        return dict(law_q=([*draws, dict(z=0.0, theta=0.0)], np.r_[0.7 * weights, 0.3]))

    return mixture(0.9) | dict(
        ell=_loss, m=0.9, s=150.0, pi=0.7, law_epsilon=standard_normal("epsilon", 8),
        mu=0.63, vary_mu=lambda mu: mixture(mu / 0.7),
    )  # fmt: skip


def _one_step(m, delta, rng):
    """The slab's mean after a step, and the mask, read from where the gradient was taken."""
    seen = []
    loss = blr.Loss(_loss, lambda t: seen.append(t.copy()) or _gradient(t), prior_precision=delta)
    options = dict(steps=1, rho=0.03, keep=0.7, precision=1.6, rng=rng)
    after = blr.algorithms.dropout_sgd(loss, 0.7 * m, **options).q.slab.mean
    z = 1.0 * (seen[-1] != 0)
    return dict(ell=_loss, m=m, z=z, pi=0.7, s=1.6, rho=0.03, delta=delta, after=dict(m=after))


def one_weight(rng):
    for _ in range(6):
        symbols = _one_step(np.array([0.9]), 0.0, rng)
        yield symbols | dict(m=0.9, z=symbols["z"][0])


def network(rng):
    for _ in range(3):
        yield _one_step(rng.normal(0, 0.5, 4), 0.4, rng)
