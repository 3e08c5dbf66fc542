from itertools import combinations

import numpy as np

import blr_ref as blr
from blr_ref.equations import around, law


def taylor(rng):
    q = blr.FixedGaussian([0.7], precision=900.0)
    return around(q, 4) | dict(theta=0.71, r=0.01, ell=lambda theta: np.exp(1.2 * theta), step=1e-2)


def narrow(rng):
    q = blr.FixedGaussian([0.7, 0.4], precision=900.0)
    return around(q, 3) | dict(s=900.0, ell=lambda theta: np.exp(theta @ [0.8, 1.1]), step=2e-2)


def descent(rng):
    m, loss = rng.normal(size=2), blr.Loss(lambda t: np.cosh(t).sum(), np.sinh)
    (new,) = blr.learn(blr.FixedGaussian(m, precision=2.3), loss, rho=0.4, steps=1)
    return dict(m=m, s=2.3, rho=0.4, ell=lambda t: np.cosh(t).sum(), after=dict(m=new.mean))


def batches(rng):
    """Five examples of a ridge regression, and every batch of two."""
    X, y = rng.normal(size=(5, 2)), rng.normal(size=5)
    return dict(
        X=X,
        y=y,
        N=5,
        M=2,
        range_i=5,
        m=rng.normal(size=2),
        theta=rng.normal(size=2),
        ell=lambda t: np.sum((X @ t - y) ** 2) / 2 + 0.8 * t @ t,
        ell_=lambda i: lambda t: (X[i - 1] @ t - y[i - 1]) ** 2 / 2,
        R=lambda t: 0.8 * t @ t,
        law_B=law("B", list(combinations(range(1, 6), 2))),
    )
