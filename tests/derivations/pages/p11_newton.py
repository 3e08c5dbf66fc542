import numpy as np

import blr_ref as blr
from tests.derivations.pages.p06_fixed_gaussian import setting


def one(rng):
    return setting(rng, blr.Gaussian, 1, rho=1.0, exact=False)


def parabola(rng):
    loss = blr.Loss(
        lambda t: np.sum(np.exp(t) + t), lambda t: np.exp(t) + 1, lambda t: np.diag(np.exp(t))
    )
    (new,) = blr.learn(blr.Gaussian([0.9], precision=1.7), loss, rho=1.0, steps=1)
    return dict(m_t=0.9, m_next=new.mean[0], theta=0.91, ell=lambda t: np.exp(t) + t, step=1e-2)


def general(rng):
    return setting(rng, blr.Gaussian, 2, exact=False)


def full_step(rng):
    return setting(rng, blr.Gaussian, 2, rho=1.0, exact=False)


def rest(rng):
    W = rng.normal(size=(3, 2))

    def ell(t):
        return np.cosh(W @ t - 1).sum()

    loss = blr.Loss(
        ell, lambda t: W.T @ np.sinh(W @ t - 1), lambda t: (W.T * np.cosh(W @ t - 1)) @ W
    )
    *_, q = blr.learn(blr.Gaussian([0.0, 0.0], precision=2.0), loss, rho=0.6, steps=50)
    return dict(ell=ell, m=q.mean, S=q.precision)
