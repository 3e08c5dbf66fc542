"""Symbols of page 13: the library's heavy ball, and the minimum of two KL terms."""

import numpy as np
from scipy.optimize import root

import blr_ref as blr
from blr_ref._base.types import Derivatives
from blr_ref.algorithms.optimisers.descent import Momentum, MomentumState
from blr_ref.equations import around
from blr_ref.equations.algebra import differences

RHO, BETA, S = 0.3, 0.7, 1.8


def _moved(m, previous, g):
    state = MomentumState(m, S, m - previous)
    new = Momentum(BETA).update(state, Derivatives(g, 0.0), Derivatives(0.0, 0.0), RHO)
    return dict(m_t=m, m_prev=previous, m_next=new.mean, s=S, rho=RHO, beta_1=BETA)


def one(rng):
    m, now, previous, g = rng.normal(size=4)
    q, q_t = (blr.FixedGaussian([x], precision=S) for x in (m, now))
    return _moved(now, previous, g) | dict(m=m, g=g, q=q, q_t=q_t, KL=lambda a, b: a.kl(b))


def general(rng):
    q, now, previous = (
        blr.DiagonalGaussian([m], precision=s) for m, s in [(0.4, 1.3), (0.7, 1.6), (0.9, 1.4)]
    )
    gamma = rng.normal(size=2)

    def objective(mu):
        r = q.with_expectation_params(mu)
        return gamma @ mu + ((1 + BETA) * r.kl(now) - BETA * r.kl(previous)) / RHO

    best = root(lambda mu: differences(objective, mu, 1e-3), now.expectation_params).x
    return around(q) | dict(
        q_t=now,
        q_prev=previous,
        lam_t=now.natural_params,
        lam_prev=previous.natural_params,
        lam_next=q.with_expectation_params(best).natural_params,
        gamma=gamma,
        rho=RHO,
        beta_1=BETA,
    )


def result(rng):
    m, previous = rng.normal(size=(2, 3))
    return _moved(m, previous, np.sinh(m)) | dict(ell=lambda theta: np.cosh(theta).sum())
