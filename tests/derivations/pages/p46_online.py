"""Symbols of lesson 46: one observation through the library's filter."""

import numpy as np

import blr_ref as blr


class Wave(blr.Model):
    def __init__(self, n_params):
        self.n_params = n_params

    def forward(self, theta, X):
        return np.sin(X @ theta), X

    def backward(self, theta, X, slopes):
        return (slopes * np.cos(X @ theta)) @ X


def _observe(q, x):
    data = Wave(len(x)), x[None], [1.9]
    options = dict(likelihood="squared", weight=1 / 0.3)
    new = blr.algorithms.extended_kalman_filter(blr.Risk(*data, prior=q, **options)).q
    alone = blr.Risk(*data, prior_precision=0, **options)
    return new, blr.natural_gradient(q, alone, curvature="gauss_newton")


def one(rng):
    new, _ = _observe(blr.Gaussian([0.4], precision=1.7), np.array([1.6]))
    return dict(
        m=0.4, s=1.7, r=0.3, y=1.9, f=lambda t: np.sin(1.6 * t), J=1.6 * np.cos(0.64),
        e=1.9 - np.sin(0.64), theta=-0.7, s_next=new.precision[0, 0], m_next=new.mean[0],
    )  # fmt: skip


def damped(rng):
    """A partial step of the rule, on the example's loss with q as its prior."""
    q, x = blr.Gaussian([0.4, -0.3], precision=[[1.7, 0.5], [0.5, 2.2]]), np.array([1.6, 0.7])
    loss = blr.Risk(Wave(2), x[None], [1.9], likelihood="squared", weight=1 / 0.3, prior=q)
    new = blr.step(q, blr.natural_gradient(q, loss, curvature="gauss_newton"), 0.35)
    return dict(lam=q.natural_params, lam_next=new.natural_params, n=_observe(q, x)[1], rho=0.35)


def general(rng):
    q, x = blr.Gaussian([0.4, -0.3], precision=[[1.7, 0.5], [0.5, 2.2]]), np.array([1.6, 0.7])
    new, n = _observe(q, x)
    options = dict(likelihood="squared", weight=1 / 0.3, prior_precision=0)
    g = blr.Risk(Wave(2), x[None], [1.9], **options).gradient(q.mean)
    G = np.array([[2 * n[2], n[3]], [n[3], 2 * n[4]]])  # the table of lesson 8
    return dict(
        lam=q.natural_params, lam_next=new.natural_params, n=n, g=g, G=G, r=0.3, y=1.9,
        m=q.mean, S=q.precision, Sigma=q.covariance, J=x * np.cos(x @ q.mean),
        m_next=new.mean, S_next=new.precision, Sigma_next=new.covariance,
        f=lambda t: np.sin(x @ t),
        K=(new.mean - q.mean) / (1.9 - np.sin(x @ q.mean)),
    )  # fmt: skip
