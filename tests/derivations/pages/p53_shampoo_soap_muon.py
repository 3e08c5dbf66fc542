"""Symbols of lesson 53: dense matrices, and the library's own steps."""

import numpy as np

import blr_ref as blr
from blr_ref._base.types import Derivatives
from blr_ref.algorithms.matrix.shampoo import Shampoo
from blr_ref.algorithms.matrix.soap import SOAP
from blr_ref.algorithms.optimisers.adam import Adam

NO_PRIOR = Derivatives(np.zeros(6), np.zeros(6))


def _definite(rng, n):
    root = rng.normal(size=(n, n))
    return root @ root.T + np.eye(n)


def _last_step(optimiser, rng, steps):
    """The states before and after the last of some steps, and its symbols."""
    new = optimiser.init(rng.normal(size=6), np.ones(6))
    for G in rng.normal(size=(steps, 2, 3)):
        old, new = new, optimiser.update(new, Derivatives(G.ravel(), np.zeros(6)), NO_PRIOR, 0.3)
    return old, new, dict(G=G, M=old.q.mean.reshape(2, 3), rho=0.3)


def one(rng):
    for g in -1.7, 0.4:
        yield dict(g=g, L=g * g, R=g * g)


def target(rng):
    G, B = rng.normal(size=(2, 3)), _definite(rng, 3)
    blocks = np.outer(G, G).reshape(2, 3, 2, 3).swapaxes(1, 2)
    return dict(G=G, B=B, b=3, T=np.trace(blocks @ np.linalg.inv(B), axis1=2, axis2=3) / 3)


def moments(rng):
    A, B = _definite(rng, 2), _definite(rng, 3)
    g, w = blr.Gaussian(np.zeros(6), precision=np.linalg.inv(np.kron(A, B))).quadrature(2)
    G = g.reshape(-1, 2, 3)
    L, R = np.tensordot(w, G @ G.mT, 1), np.tensordot(w, G.mT @ G, 1)
    return dict(A=A, B=B, L=L, R=R, C=g.T * w @ g, kron=np.kron)


def shampoo(rng):
    old, new, symbols = _last_step(Shampoo([(2, 3)], 0.2), rng, 3)
    after = dict(zip("LR", new.factors[0], strict=True), M=new.q.mean.reshape(2, 3))
    return symbols | dict(zip("LR", old.factors[0], strict=True), after=after)


def soap(rng):
    """So late that Adam's bias correction has gone."""
    old, new, symbols = _last_step(SOAP([(2, 3)], Adam(0.0, 0.7, 1e-12), 0.9, 10), rng, 65)
    (U, V), v = old.q.basis.axes[0], old.inner.squares.reshape(2, 3)
    after = dict(v=new.inner.squares.reshape(2, 3), M=new.q.mean.reshape(2, 3))
    return symbols | dict(U=U, V=V, v=v, beta_2=0.7, scaled=lambda Z, v: Z / v**0.5, after=after)


def polar(rng):
    P, sigma, Qt = np.linalg.svd(G := rng.normal(size=(3, 3)))
    return dict(G=G, P=P, D=np.diag(sigma), Q=Qt.T, c_1=3.4445, c_2=-4.775, c_3=2.0315)
