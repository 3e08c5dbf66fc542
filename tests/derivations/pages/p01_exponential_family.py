import numpy as np
from scipy import stats

import blr_ref as blr
from blr_ref.equations import around, grid


def one(rng):
    return around(blr.Gaussian([0.7], precision=2.5)) | dict(theta=-0.4)


def general(rng):
    """A family with two statistics and h = 1, and one whose base measure is not constant."""
    common = dict(theta=-0.4, grid_theta=grid(-5, 6, 60))
    full, fixed = blr.Gaussian([0.7], precision=2.5), blr.FixedGaussian([0.7], precision=2.5)
    yield around(full) | common | dict(h=lambda theta: 1.0, a=rng.normal(size=2))
    base = stats.norm(0, 2.5**-0.5)
    scalars = dict(h=lambda theta: np.exp(base.logpdf(theta)), a=1.3)
    yield around(fixed) | common | scalars
