"""Symbols of page 49: the library's Hessian, tangent, precision and intervals."""

import numpy as np
from scipy.special import ndtri

import blr_ref as blr
from blr_ref.equations import law

KNOWN = dict(standardize=False, method="laplace")


class Growth(blr.Model):
    n_params = 1

    def forward(self, theta, X):
        return np.sinh(theta[0] * X), X

    def backward(self, theta, X, slopes):
        return np.array([slopes @ (X * np.cosh(theta[0] * X))])


def one(rng):
    fit = blr.fit([1.3], [4], likelihood="poisson", model=Growth(), prior_precision=3.0, **KNOWN)
    m, (points, weights) = fit.q.mean[0], fit.q.quadrature(4)

    def f(theta):
        return np.sinh(1.3 * theta)

    def ell(output):
        return np.exp(output) - 4 * output

    return dict(
        m=m,
        s=fit.q.precision[0, 0],
        theta=0.2,
        f=f,
        ell_1=ell,
        delta=3.0,
        J=fit.model.jacobian(fit.q.mean, np.array([1.3])).item(),
        h=np.exp(f(m)),
        f_tilde=lambda theta: fit.predictor([float(theta)], [1.3])[0],
        law_q=law("theta", points[:, 0], weights),
        tolerance=1e-4,
    )


def precision(rng):
    """Counts, so that each example has a curvature of its own."""
    X, model = rng.normal(size=(8, 1)), blr.MLP([1, 2, 1])
    y = np.round(np.exp(1 + np.sin(2 * X[:, 0])))
    q = blr.fit(X, y, likelihood="poisson", model=model, prior_precision=0.6, **KNOWN).q
    J, h = model.jacobian(q.mean, X)[:, 0], np.exp(model(q.mean, X))
    return dict(S=q.precision, delta=0.6, Id=np.eye(7), J=J, h=h, range_i=8)


def many(rng):
    X, new, model = rng.normal(size=(8, 1)), np.array([[2.5]]), blr.MLP([1, 2, 1])
    given = dict(model=model, prior_precision=0.6, noise_precision=7.0)
    fit = blr.fit(X, np.sin(2 * X[:, 0]), likelihood="squared", **given, **KNOWN)
    mean, _, high = fit.predict(new, interval=0.9)
    points, weights = fit.q.quadrature(2)
    known = dict(S=fit.q.precision, m=fit.q.mean, J=model.jacobian(fit.q.mean, new)[0, 0], beta=7)
    return known | dict(sigma=(high - mean)[0] / ndtri(0.95), law_q=law("theta", points, weights))
