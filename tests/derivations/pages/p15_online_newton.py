"""Symbols of page 15: every minibatch, the library's update, and SciPy's softmax."""

from itertools import combinations

import numpy as np
from scipy import special

from blr_ref._base.types import Derivatives
from blr_ref.algorithms.optimisers.base import PlainState
from blr_ref.algorithms.optimisers.online_newton import OnlineNewton
from blr_ref.equations import Derived, grid, law


def batch(rng):
    losses = [lambda theta, x=x: np.exp(x * theta) for x in rng.normal(size=5)]
    batches = law("B", list(combinations(range(1, 6), 2)))
    return dict(N=5, M=2, range_i=5, ell=losses, theta=0.4, law_B=batches)


def update(rng):
    (m, g), (s, h), delta = rng.normal(size=(2, 3)), rng.uniform(0.5, 2, (2, 3)), 0.6
    prior = Derivatives(delta * m, delta)
    new = OnlineNewton().update(PlainState(m, s), Derivatives(g, h), prior, 0.3)
    after = dict(m=new.mean, s=new.precision)
    return dict(m=m, s=s, g_hat=g, h_hat=h, delta=delta, rho=0.3, after=after)


def identity(rng):
    def p(y, theta):
        """A Gaussian whose mean and spread both depend on θ."""
        return np.exp(-(((y - np.sin(theta)) / theta) ** 2) / 2) / (theta * np.sqrt(2 * np.pi))

    loss = Derived(lambda y: lambda theta: -np.log(p(y, theta)))
    return dict(p=p, ell_i=loss, y=0.3, theta=0.8, grid_y=grid(-6, 7.5, 50))


def softmax(rng):
    f, loss = rng.normal(size=3), Derived(lambda f: -special.log_softmax(f)[1])
    return dict(f=f, p=special.softmax(f), y=np.eye(3)[1], ell_i=loss, c=3, range_k=3)
