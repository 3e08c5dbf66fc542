import numpy as np

import blr_ref as blr
from blr_ref.equations import around, grid


def _stepped(q, d):
    new = q.with_natural_params(q.natural_params + d)
    return around(q) | dict(d=d, q_p=new, lam_p=new.natural_params, mu_p=new.expectation_params)


def divergence(rng):
    q, p = blr.Gaussian([0.7], precision=2.5), blr.Gaussian([0.5], precision=3.0)
    return around(q, 30) | dict(p=p, grid_theta=grid(-5, 6, 60))


def one(rng):
    symbols = _stepped(blr.FixedGaussian([0.7], precision=2.5), 0.8)
    return symbols | dict(m_p=symbols["q_p"].mean.item())


def general(rng):
    return _stepped(blr.Gaussian([0.7], precision=2.5), np.array([0.3, -0.4])) | dict(theta=-0.4)


def small(rng):
    return _stepped(blr.Gaussian([0.7], precision=2.5), 1e-3 * np.array([0.8, 0.5]))
