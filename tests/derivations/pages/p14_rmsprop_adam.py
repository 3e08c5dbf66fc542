"""Symbols of page 14: the states before and after the library's own updates."""

import numpy as np

import blr_ref as blr
from blr_ref._base.types import Derivatives
from blr_ref.algorithms.optimisers.adagrad import AdaGrad, AdaGradState
from blr_ref.algorithms.optimisers.adam import Adam, AdamState
from blr_ref.algorithms.optimisers.rmsprop import RMSprop, RMSpropState

RHO, BETA1, BETA2, EPS = 0.3, 0.7, 0.85, 0.2
SETTINGS = dict(rho=RHO, beta_1=BETA1, beta_2=BETA2, varepsilon=EPS)


def _update(optimiser, state, g):
    """The page's gradient is of the whole loss, so the prior gets a share of it."""
    return optimiser.update(state, Derivatives(0.6 * g, 0.0), Derivatives(0.4 * g, 0.0), RHO)


def _scaled(optimiser, State, rng):
    (m, g), v = rng.normal(size=(2, 3)), rng.uniform(0.5, 2, 3)
    new = _update(optimiser, State(m, None, v), g)
    return SETTINGS | dict(m=m, v=v, g_hat=g, after=dict(m=new.mean, v=new.squares))


def rule(rng):
    q = blr.DiagonalGaussian([0.4], precision=1.7)
    loss = blr.Loss(lambda t: np.cosh(t).sum(), np.sinh, np.cosh)
    new = blr.step(q, blr.natural_gradient(q, loss), RHO)
    after = dict(m=new.mean, s=new.precision)
    return dict(m=0.4, s=1.7, g=np.sinh(0.4), G=np.cosh(0.4), rho=RHO, after=after)


def rmsprop(rng):
    return _scaled(RMSprop(BETA2, EPS), RMSpropState, rng)


def adagrad(rng):
    return _scaled(AdaGrad(EPS), AdaGradState, rng)


def slope(rng):
    states = [AdaGrad(0.0).init(np.array([0.4]), None)]
    for _ in range(5):
        states.append(_update(AdaGrad(0.0), states[-1], 1.7))
    *_, old, new = states
    return dict(t=5, g=1.7, rho=RHO, v_t=new.squares, m_t=old.mean, m_next=new.mean)


def weights(rng):
    return dict(t=5, beta=0.7)


def adam(rng):
    (m, u, g), v = rng.normal(size=(3, 3)), rng.uniform(0.5, 2, 3)
    new = _update(Adam(BETA1, BETA2, EPS), AdamState(2, m, None, u, v), g)
    after = dict(m=new.mean, u=new.momentum, v=new.squares)
    return SETTINGS | dict(t=new.t, m=m, u=u, v=v, g_hat=g, after=after)


def ball(rng):
    optimiser, gradients = Adam(BETA1, BETA2, EPS), rng.normal(size=(4, 3))
    states = [optimiser.init(rng.normal(size=3), None)]
    for g in gradients:
        states.append(_update(optimiser, states[-1], g))
    *_, first, old, new = states
    c_prev, c_t = (state.precision * (1 - BETA1**state.t) for state in (old, new))
    means = dict(m_prev=first.mean, m_t=old.mean, m_next=new.mean)
    return SETTINGS | means | dict(u_prev=old.momentum, c_prev=c_prev, c_t=c_t, g_hat=gradients[-1])
