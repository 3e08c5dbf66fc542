import numpy as np

import blr_ref as blr
from blr_ref.equations import around


def rule(rng):
    q, rho = blr.Gaussian([0.4], precision=2.5), 0.3
    loss = blr.Loss(lambda t: np.cosh(t).sum(), np.sinh, np.cosh)
    new = blr.step(q, blr.natural_gradient(q, loss, expectation=blr.gauss_hermite(12)), rho)
    after = dict(lam=new.natural_params)
    return around(q) | dict(ell=lambda theta: np.cosh(theta), rho=rho, after=after)
