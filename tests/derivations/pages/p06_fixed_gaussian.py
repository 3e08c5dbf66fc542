"""The symbols of page 6, and the setting that the other pages on Gaussians share."""

import numpy as np

import blr_ref as blr
from blr_ref.equations import around


def number(x):
    return np.ravel(x)[0] if np.size(x) == 1 else x


def setting(rng, family, d, rule=blr.step, rho=0.3, exact=True):
    """A Gaussian, a quartic loss that three nodes average exactly, and the library's step."""
    W, b, root = rng.normal(size=(3, d)), rng.normal(size=3), rng.normal(size=(d, d))
    loss = blr.Loss(
        lambda t: np.sum((W @ t + b) ** 4) / 4,
        lambda t: W.T @ (W @ t + b) ** 3,
        lambda t: 3 * (W.T * (W @ t + b) ** 2) @ W,
    )
    S = root @ root.T + 1.7 * np.eye(d)
    q = family(
        rng.uniform(0.4, 0.9, d), precision=np.diag(S) if family is blr.DiagonalGaussian else S
    )
    expectation = blr.gauss_hermite(3) if exact else blr.delta
    new = rule(q, blr.natural_gradient(q, loss, expectation=expectation), rho)
    points, weights = q.quadrature(3) if exact else ([q.mean], [1.0])
    symbols = around(q, 3) | dict(
        d=d,
        rho=rho,
        theta=number(rng.normal(size=d)),
        ell=lambda theta: np.sum((W @ np.ravel(theta) + b) ** 4) / 4,
        g=number(np.average([loss.gradient(t) for t in points], 0, weights)),
        G=number(np.average([loss.hessian(t) for t in points], 0, weights)),
        after=dict(m=new.mean, S=new.precision),
    )
    for time, at in [("t", q), ("next", new)]:
        values = dict(m=at.mean, s=at.precision, S=at.precision, lam=at.natural_params)
        symbols |= {f"{name}_{time}": number(value) for name, value in values.items()}
    return symbols


def one(rng):
    return setting(rng, blr.FixedGaussian, 1)


def general(rng):
    return setting(rng, blr.FixedGaussian, 3)
