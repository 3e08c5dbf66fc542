"""Symbols of lesson 43: Bayes' rule on a grid, and the rule at rest on one skewed loss."""

import numpy as np

import blr_ref as blr
from blr_ref.equations import around, grid


def measure(rng):
    (theta, w), m, s, beta, y = grid(-6, 7), 0.4, 1.7, 2.3, 1.9
    w = w * np.exp(-s * (theta - m) ** 2 / 2 - beta * (y - theta) ** 2 / 2)
    mean = np.average(theta, weights=w)
    variance = np.average((theta - mean) ** 2, weights=w)
    return dict(m=m, s=s, beta=beta, y=y, m_p=mean, s_p=1 / variance)


def stale(rng):
    prior = blr.Gaussian([0.0], precision=1.6)
    loss = blr.Loss(
        lambda t: np.exp(t[0]) - 4 * t[0],
        lambda t: np.exp(t) - 4,
        lambda t: np.diag(np.exp(t)),
        prior_precision=1.6,
    )
    start = blr.Gaussian([0.8], precision=4.0)
    *_, old = blr.learn(start, loss, rho=0.8, steps=25, expectation=blr.gauss_hermite(12))
    points, weights = old.quadrature(12)
    h = weights @ np.exp(points[:, 0])
    # The parabola is zero at the old mean, so there the two densities differ by Z alone.
    Z = np.exp(prior.log_pdf(old.mean) - old.log_pdf(old.mean))
    known = dict(q_0=prior, q_1=old, m=old.mean[0], g=h - 4, h=h, Z=float(Z), tolerance=1e-4)
    new = around(blr.Gaussian([1.7], precision=2.9))
    return new | known | dict(ell_1=lambda theta: np.exp(theta) - 4 * theta)


def cubic(rng):
    def ell(theta):
        return 0.7 * theta - 1.3 * theta**2 + 0.45 * theta**3

    (m, v), (moved, wider) = (0.8, 0.3), (1.9, 0.7)
    points, weights = blr.Gaussian([m], precision=1 / v).quadrature(8)
    f = np.polynomial.Polynomial([0, 0.7, -1.3, 0.45])
    g, h, t = (weights @ f.deriv(k)(points[:, 0]) for k in (1, 2, 3))
    known = dict(
        ell_1=ell, g=g, h=h, c=t, m=m, sigma=v**0.5, Delta=moved - m, w=wider - v, theta=-0.6
    )
    return around(blr.Gaussian([moved], precision=1 / wider)) | known
