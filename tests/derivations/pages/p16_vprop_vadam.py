"""Symbols of page 16: every minibatch, and the library's own updates."""

from itertools import combinations

from blr_ref._base.types import Derivatives
from blr_ref.algorithms.optimisers.adam import AdamState
from blr_ref.algorithms.optimisers.vadam import Vadam, Vprop, VpropState
from blr_ref.equations import law

RHO, BETA1, BETA2, DELTA, N = 0.3, 0.7, 0.85, 0.6, 7
SETTINGS = dict(rho=RHO, beta_1=BETA1, beta_2=BETA2, delta=DELTA, N=N)


def _update(optimiser, state, g):
    return optimiser.update(
        state, Derivatives(g, g**2), Derivatives(DELTA * state.mean, DELTA), RHO
    )


def squares(rng):
    batches = law("B", list(combinations(range(1, N + 1), 3)))
    return dict(g=rng.normal(0.5, 1, N), N=N, M=3, range_i=N, range_j=N, law_B=batches)


def vprop(rng):
    (m, g), v = rng.normal(size=(2, 3)), rng.uniform(0.5, 2, 3)
    new = _update(Vprop(BETA2, N, 0.0), VpropState(m, None, v), g)
    after = dict(m=new.mean, s=new.precision, v=new.squares)
    return SETTINGS | dict(m=m, v=v, g_hat=g, after=after)


def vadam(rng):
    (m, u, g), v = rng.normal(size=(3, 3)), rng.uniform(0.5, 2, 3)
    new = _update(Vadam(BETA1, BETA2, N, 0.0), AdamState(2, m, None, u, v), g)
    after = dict(m=new.mean, u=new.momentum)
    return SETTINGS | dict(t=new.t, m=m, u=u, v=new.squares, g_hat=g, after=after)
