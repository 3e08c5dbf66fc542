"""Symbols of lesson 48: a linear programme, a numerical minimum, and the library's own step."""

import numpy as np
from scipy.optimize import linprog, minimize

import blr_ref as blr
from blr_ref.equations import law


def _loss(theta):
    return np.sin(theta) + 0.3 * theta


def bound(rng):
    """The programme's dual is the best parabola, and its worst law makes the bound an equality."""
    t, m, sigma = np.linspace(-4, 4, 4001), -0.6, 0.7
    worst = linprog(-_loss(t), A_eq=[t**0, t, t**2], b_eq=[1, m, m**2 + sigma**2])
    parabola = -np.polynomial.Polynomial(worst.eqlin.marginals)
    (c,), kappa = parabola.deriv().roots(), 1 / parabola.deriv(2)(0)
    symbols = dict(ell_D=_loss, theta=0.5, c=c, kappa=kappa, W=parabola(c), m=m, sigma=sigma)
    points, weights = blr.DiagonalGaussian([m], precision=sigma**-2).quadrature(12)
    yield symbols | dict(law_q=law("theta", points[:, 0], weights), tolerance=1e-4)
    symbols = symbols | dict(theta=t[worst.x.argmax()])  # where the parabola touches the loss
    yield symbols | dict(law_q=law("theta", t[worst.x > 0], worst.x[worst.x > 0]), tolerance=1e-4)


def objective(rng):
    c, kappa, delta, W = rng.normal(size=3), 0.4, 0.7, 1.3
    p = blr.DiagonalGaussian(np.zeros(3), precision=delta)

    def gaussian(x):
        return blr.DiagonalGaussian(x[:3], precision=np.exp(x[3]))

    def averaged(x):
        points, weights = gaussian(x).quadrature(2)
        return weights @ (W + ((points - c) ** 2).sum(axis=1) / (2 * kappa)) + gaussian(x).kl(p)

    best = minimize(averaged, np.zeros(4), jac="3-point", tol=1e-9)
    q = gaussian(best.x)
    symbols = dict(c=c, kappa=kappa, delta=delta, W=W, d=3, U=best.fun)
    return symbols | dict(q=q, p=p, m=q.mean, sigma=q.std[0])


def update(rng):
    m, loss = rng.normal(size=3), blr.Loss(lambda t: np.cosh(t).sum(), np.sinh, prior_precision=0.6)
    q = blr.algorithms.sam(loss, m, steps=1, rho=0.3, radius=0.4, precision=1.7).q
    settings = dict(r=0.4, rho=0.3, s=1.7, delta=0.6)
    return settings | dict(m=m, ell_D=lambda theta: np.cosh(theta).sum(), after=dict(m=q.mean))
