import numpy as np
from scipy.optimize import minimize, minimize_scalar
from scipy.stats import norm

import blr_ref as blr
from blr_ref.equations import grid, law
from blr_ref.problems.likelihoods.labels import SmoothedHinge

HINGE, DELTA = SmoothedHinge(), 0.7


def _h(z):
    return float(HINGE.value(z, 1.0))


def hinge(rng):
    for z in (-0.7, 0.3, 0.8, 1.4):  # The tolerance is for quadrature across a kink.
        yield dict(z=z, h=_h, alpha=-HINGE.slope(z, 1.0), tolerance=2e-3)


def line(rng):
    def loss(theta):
        x, y = np.array([1.3, -1.3]), np.array([1.0, -1.0])
        return HINGE.value(theta * x, y).sum() + DELTA * theta**2 / 2

    return dict(x=1.3, delta=DELTA, theta=0.4, ell=loss, theta_star=minimize_scalar(loss).x)


def _data(rng):
    X, y = rng.normal(size=(8, 2)), np.tile([1.0, -1.0], 4)
    return blr.Risk(blr.Linear(2), X, y, likelihood="smoothed_hinge", prior_precision=DELTA), X, y


def _at(theta, risk, X, y):
    f = risk.model(theta, X)
    return dict(
        theta=theta, ell=lambda theta: risk.value(theta), h=_h, x=np.c_[X, np.ones(8)], y=y,
        z=y * f, alpha=-y * HINGE.slope(f, y), delta=DELTA, range_i=8, Id=np.eye(3), step=1e-3,
    )  # fmt: skip


def general(rng):
    return _at(np.array([0.9, -0.6, 0.3]), *_data(rng))


def minimum(rng):
    risk, X, y = _data(rng)
    return _at(minimize(risk.value, np.zeros(3), jac=risk.gradient, tol=1e-10).x, risk, X, y)


def gaussian(rng):
    pieces = [grid(low, high, 16) for low, high in [(-4, 0), (0, 1), (1, 5)]]
    z, w = np.hstack(pieces)
    nodes = law("z", z, w * norm.pdf(z, 0.4, 0.7))
    return dict(h=_h, a=0.4, sigma=0.7, Phi=lambda x: norm.cdf(x), law_q=nodes, step=5e-4)
