"""Symbols of page 17: quadrature, and the library's own estimates and update."""

import numpy as np
from scipy.optimize import brentq

import blr_ref as blr
from blr_ref._base.types import Derivatives
from blr_ref.algorithms.optimisers.estimates import Sample
from blr_ref.algorithms.optimisers.ivon import IVON, IVONState
from blr_ref.equations import grid, law

M, DELTA = 0.4, 0.6
LOSS = blr.Loss(lambda t: np.cosh(t).sum(), np.sinh)


def _step(state, offset, beta2):
    data = Sample(LOSS, LOSS.data_term, None, state, offset, "reparameterization")
    prior = Derivatives(DELTA * state.mean, DELTA)
    return data, IVON(0.7, beta2).update(state, data, prior, 0.3)


def _averaged(s, r):
    """One step from each node of a quadrature, and the curvature that it aims at."""
    points, weights = blr.DiagonalGaussian([M], precision=s).quadrature(14)
    state = IVONState(0, np.full(14, M), np.full(14, s), np.zeros(14))
    data, new = _step(state, points[:, 0] - M, 1 - r)
    draws = [dict(h_hat=h, s_new=x) for h, x in zip(data.curvature, new.precision, strict=True)]
    G = weights @ np.cosh(points[:, 0]) + DELTA
    return dict(s=s, r=r, G=G, law_q=(draws, weights)), weights @ new.precision - s


def stein(rng):
    s = 1.7
    points, weights = blr.DiagonalGaussian([M], precision=s).quadrature(12)
    return dict(
        m=M,
        s=s,
        theta=0.9,
        q=lambda theta: np.sqrt(s / (2 * np.pi)) * np.exp(-s * (theta - M) ** 2 / 2),
        ell=lambda theta: np.cosh(theta),
        law_q=law("theta", points[:, 0], weights),
        grid_theta=grid(-6, 7, 50),
    )


def positive(rng):
    s = rng.uniform(0.5, 2, 3)
    data, new = _step(IVONState(0, rng.normal(size=3), s, np.zeros(3)), rng.normal(size=3), 0.7)
    return dict(s=s, r=0.3, delta=DELTA, h_hat=data.curvature, s_new=new.precision)


def cost(rng):
    return _averaged(1.3, 0.3)[0]


def rest(rng):
    return _averaged(brentq(lambda s: _averaged(s, 1e-3)[1], 1, 4), 1e-3)[0]


def update(rng):
    (m, u, offset), s = rng.normal(size=(3, 3)), rng.uniform(0.5, 2, 3)
    data, new = _step(IVONState(2, m, s, u), offset, 0.85)
    settings = dict(rho=0.3, beta_1=0.7, beta_2=0.85, delta=DELTA, t=new.t)
    after = dict(m=new.mean, s=new.precision, u=new.momentum)
    sample = dict(theta=m + offset, g_hat=data.gradient, h_hat=data.curvature)
    return settings | sample | dict(m=m, s=s, u=u, after=after)
