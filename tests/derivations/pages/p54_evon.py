"""Symbols of lesson 54: dense Gaussians, and the library's own step."""

from types import SimpleNamespace

import numpy as np
from scipy import optimize

import blr_ref as blr
from blr_ref._base.types import Derivatives
from blr_ref.algorithms.matrix.evon import EVON
from blr_ref.algorithms.optimisers.ivon import IVON


def _orthogonal(rng, n):
    return np.linalg.qr(rng.normal(size=(n, n)))[0]


def axes(rng):
    """The precisions are found by minimising the divergence."""
    root, U, m = rng.normal(size=(3, 3)), _orthogonal(rng, 3), rng.normal(size=3)
    p = blr.Gaussian(m, precision=root @ root.T + np.eye(3))

    def turned(log_s):
        return blr.Gaussian(m, precision=U * np.exp(log_s) @ U.T)

    log_s = optimize.minimize(lambda x: turned(x).kl(p), np.zeros(3), jac="3-point", tol=1e-9).x
    symbols = dict(s=np.exp(log_s), u=U.T, H=p.precision, d=3, i=2, range_i=3)
    return symbols | dict(q=turned(log_s), p=p, KL=lambda q, p: q.kl(p))


def rotated(rng):
    U, V, (Z, C) = _orthogonal(rng, 4), _orthogonal(rng, 3), rng.normal(size=(2, 4, 3))
    return dict(U=U, V=V, Z=Z, ell=lambda W: np.sum(C * np.sin(W)), G=C * np.cos(U @ Z @ V.T))


def step(rng):
    evon = EVON([(4, 3)], IVON(0.8, 0.7), 0.9, 10)
    new = evon.init(rng.normal(size=12), np.full(12, 2.5))
    for g, offset in rng.normal(size=(4, 2, 12)):
        prior = Derivatives(0.6 * new.q.mean, np.full(12, 0.6))
        old, new = new, evon.update(new, [SimpleNamespace(gradient=g, offset=offset)], prior, 0.3)

    def parts(state):
        M, u = state.q.mean, state.q.basis.back(state.inner.momentum)
        L, R = state.factors[0]
        return dict(M=M.reshape(4, 3), u=u.reshape(4, 3), L=L, R=R)

    U, V = old.q.basis.axes[0]
    flat = dict(G=g, W=old.q.mean + offset, s=old.q.eigenvalues, r=new.q.eigenvalues)
    symbols = parts(old) | {name: value.reshape(4, 3) for name, value in flat.items()}
    symbols |= dict(beta_1=0.8, beta_2=0.7, beta_3=0.9, delta=0.6, rho=0.3, t=3, i=2, j=3)
    return symbols | dict(U=U, V=V, divide=lambda a, b: a / b, after=parts(new))


def tilt(rng):
    X, y = rng.normal(size=(5, 3)), rng.normal(size=5)
    H = X.T @ X + 0.6 * np.eye(3)
    m = np.linalg.solve(H, X.T @ y)
    thetas, w = blr.Gaussian(m, precision=H).quadrature(2)
    G = (thetas @ X.T - y) @ X
    symbols = dict(H=H, m=m, delta=0.6, L=G.T * w @ G, theta=rng.normal(size=3))
    return symbols | dict(g=lambda theta: X.T @ (X @ theta - y))
