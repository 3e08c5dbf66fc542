"""Symbols of lesson 47: dense matrices, and the library's own step."""

import numpy as np

from blr_ref._base.types import Derivatives
from blr_ref.algorithms.optimisers.slang import SLANG
from blr_ref.families.low_rank import LowRankGaussian


def _solved(U, s, g):
    """The dense precision, and what the library's solve makes of g."""
    return dict(S=U @ U.T + np.diag(s), g=g, z=LowRankGaussian(0 * g, U, s).solve(g))


def one(rng):
    a, g = rng.normal(size=(2, 3))
    return dict(a=a) | _solved(a[:, None], np.ones(3), g)


def woodbury(rng):
    U, s = rng.normal(size=(4, 2)), rng.uniform(0.5, 2, 4)
    return dict(U=U, D=np.diag(s), Id=np.eye(2)) | _solved(U, s, rng.normal(size=4))


def cut(rng):
    (U, C), (m, g), s = rng.normal(size=(2, 5, 2)), rng.normal(size=(2, 5)), rng.uniform(1, 2, 5)
    new = SLANG(2, 1).step(LowRankGaussian(m, U, s), g, C, Derivatives(0.6 * m, 0.6), 0.3)
    Y = np.hstack([0.7**0.5 * U, 0.3**0.5 * C])
    E = Y @ np.linalg.eigh(Y.T @ Y)[1][:, :2]
    before = dict(U=U, C=C, m=m, g_hat=g, s=s, rho=0.3, delta=0.6)
    return before | dict(Y=Y, V=new.factor, E=E, after=dict(m=new.mean, s=new.diagonal))
