import numpy as np

import blr_ref as blr
from blr_ref.equations import Derived, around

K, Q = 1.7, blr.FixedGaussian([0.7], precision=2.5)
WALL = blr.Loss(lambda t: np.sum(t + np.exp(-K * t) / K), lambda t: 1 - np.exp(-K * t))


def _skewed(theta):
    return np.exp(theta @ [0.7, -0.4]) + theta[1] ** 2


def one(rng):
    numbers = dict(theta=-0.4, a=1.3, omega=1.9, k=K, D=1.2, w=0.8)
    return around(Q, 30) | numbers | dict(ell=lambda theta: WALL.value(np.array([theta])))


def wall(rng):
    *_, end = blr.learn(Q, WALL, rho=1.0, steps=40, expectation=blr.gauss_hermite(20))
    return around(end) | dict(k=K)


def taylor(rng):
    return dict(ell=_skewed, m=np.array([0.3, -0.6]), r=1e-3 * np.array([0.8, -0.5]))


def general(rng):
    q = blr.Gaussian([0.3, -0.6], precision=1e3 * np.array([[2.0, 0.5], [0.5, 3.0]]))
    offset = Derived(lambda theta, m: theta - m)
    symbols = dict(ell=_skewed, r=offset, B=rng.normal(size=(2, 2)), range_i=2, range_j=2)
    return around(q, 4) | symbols
