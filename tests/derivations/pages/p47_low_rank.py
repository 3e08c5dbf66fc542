"""Symbols of lesson 47: dense matrices, and the library's own step."""

import numpy as np

from blr_ref._base.types import Derivatives
from blr_ref.algorithms.optimisers.slang import SLANG
from blr_ref.families.low_rank import LowRankGaussian


def _precision(U, s):
    """The inverse of the library's covariance."""
    return np.linalg.inv(LowRankGaussian(np.zeros(len(s)), U, s).solve(np.eye(len(s))))


def one(rng):
    u, g = rng.normal(size=(2, 3))
    return dict(u=u, g=g, S=_precision(u[:, None], np.ones(3)))


def woodbury(rng):
    U, s = rng.normal(size=(4, 2)), rng.uniform(0.5, 2, 4)
    return dict(U=U, D=np.diag(s), S=_precision(U, s), Id=np.eye(2))


def cut(rng):
    (U, F), (m, g), s = rng.normal(size=(2, 5, 2)), rng.normal(size=(2, 5)), rng.uniform(1, 2, 5)
    new = SLANG(2, 1).step(LowRankGaussian(m, U, s), g, F, Derivatives(0.6 * m, 0.6), 0.3)
    A = np.hstack([0.7**0.5 * U, 0.3**0.5 * F])
    R = A @ np.linalg.eigh(A.T @ A)[1][:, :2]
    before = dict(U=U, F=F, m=m, g=g, s=s, rho=0.3, delta=0.6)
    return before | dict(A=A, V=new.factor, R=R, after=dict(m=new.mean, s=new.diagonal))
