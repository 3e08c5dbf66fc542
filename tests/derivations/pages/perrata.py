import numpy as np

import blr_ref as blr
from blr_ref.equations import Derived, around
from tests.derivations.pages.p04_mirror_descent import mirror

__all__ = ["mirror"]


def equation_3(rng):
    """The loss is gentle, so that the printed objective has a minimum to compare with."""
    q, exact = blr.Gaussian([0.7], precision=2.5), blr.gauss_hermite(4)
    loss = blr.Loss(lambda t: 1.3 * t @ t - 1.5 * t[0], lambda t: 2.6 * t - 1.5, lambda t: [[2.6]])
    gradient = blr.natural_gradient(q, loss, expectation=exact)
    # L is linearised at q_t, wherever the search has taken λ.
    slope = q.fisher() @ gradient
    return around(q) | dict(
        L=lambda lam: slope @ lam,
        q_t=q,
        q_lam=Derived(lambda q: q),
        lam_next=blr.step(q, gradient, 0.3).natural_params,
    )


def nearby(rng):
    q = blr.Gaussian([0.7], precision=2.5)
    at = q.with_natural_params
    lam = q.natural_params + 1e-3 * rng.normal(size=2)
    return dict(q_=at, lam=lam, lam_t=q.natural_params, F=lambda lam: at(lam).fisher())


def sample(rng):
    q = blr.DiagonalGaussian([0.7, -0.2], precision=[4.0, 2.5])
    (theta,) = q.sample(1, np.random.default_rng(1))
    epsilon = np.random.default_rng(1).standard_normal(2)
    return dict(theta=theta, m=q.mean, S=q.precision, epsilon=epsilon)


def precision(rng):
    """In one dimension the printed update has a value, and it is the wrong one."""
    q = blr.Gaussian([0.7], precision=2.5)
    loss = blr.Loss(lambda t: np.cosh(t).sum(), np.sinh, np.cosh)
    new = blr.step(q, blr.natural_gradient(q, loss, expectation=blr.gauss_hermite(12)), 0.3)
    return around(q) | dict(ell=lambda theta: np.cosh(theta), rho=0.3, after={"S": new.precision})


def sag(rng):
    """The step along the sum of every example's latest gradient, which is what SAG means."""
    x, theta, m_t, m_prev = rng.normal(size=4), rng.normal(size=4), 0.4, 0.9
    latest = np.where([False, True, True, False], m_t, theta)
    ell = [lambda theta, x=x_i: np.cosh(theta - x) for x_i in x]
    values = dict(
        g_prev=np.sinh(theta - x).sum(), m_next=m_t - 0.3 * np.sinh(latest - x).sum() / 2.5
    )
    return values | dict(
        ell=ell, theta=theta, m_t=m_t, m_prev=m_prev, B=[2, 3], N=4, M=2, rho=0.3, S=2.5
    )
