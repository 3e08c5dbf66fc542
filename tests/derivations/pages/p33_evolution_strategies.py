import numpy as np

import blr_ref as blr
from blr_ref.equations import Derived, around, grid

QUARTIC = blr.Loss(
    lambda t: (t**4).sum() / 4 + t.sum() ** 2,
    lambda t: t**3 + 2 * t.sum(),
    lambda t: np.diag(3 * t**2) + 2,
)


def _from_derivatives(q):
    points, weights = q.quadrature(4)
    g = weights @ np.array([QUARTIC.gradient(t) for t in points])
    G = np.tensordot(weights, [QUARTIC.hessian(t) for t in points], 1)
    return dict(g=g.squeeze(), G=G.squeeze(), ell=lambda theta: QUARTIC.value(np.ravel(theta)))


def _score(q, theta):
    """A central difference is exact for the quadratic log q, which depends on θ − m alone."""
    return (q.log_pdf([theta - 0.5]) - q.log_pdf([theta + 0.5])).item()


def line(rng):
    q = blr.DiagonalGaussian([0.7], precision=2.6)
    extra = dict(theta=1.3, u=Derived(_score), grid_theta=grid(-4, 5.4, 36))
    return around(q, 4) | _from_derivatives(q) | extra


def general(rng):
    q = blr.Gaussian([0.7, -0.4], precision=[[2.6, 0.8], [0.8, 1.7]])
    gradient = blr.natural_gradient(q, QUARTIC, expectation=blr.gauss_hermite(4))
    new = blr.step(q, gradient, 0.3, temperature=0)
    return (
        around(q, 4) | _from_derivatives(q) | dict(rho=0.3, after=dict(S=new.precision, m=new.mean))
    )
