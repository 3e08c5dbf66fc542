import numpy as np

import blr_ref as blr
from blr_ref.equations import Derived, around


def _averaging(ell, mean=0.7, precision=2.5):
    def f(q):
        points, weights = q.quadrature(12)
        return weights @ ell(points[:, 0])

    return around(blr.Gaussian([mean], precision=precision)) | dict(f=f, ell=ell)


def general(rng):
    for i in (1, 2):
        yield _averaging(lambda theta: np.cosh(theta)) | dict(i=i, range_j=2)


def steepest(rng):
    """A linear f keeps the search for the minimum cheap."""
    q, slope = blr.Gaussian([0.7], precision=2.5), rng.normal(size=2)
    symbols = dict(lam=q.natural_params, F=q.fisher(), f=lambda lam: slope @ lam)
    return symbols | dict(d=np.array([0.1, 0.2]), rho=0.3)


def one(rng):
    offset = Derived(lambda theta, m: theta - m)
    F = blr.Gaussian([0.7], precision=2.5).fisher()
    entries = dict(F_11=F[0, 0], F_12=F[0, 1], F_22=F[1, 1])
    return _averaging(lambda theta: theta**4) | entries | dict(r=offset)


def numbers(rng):
    return _averaging(lambda theta: theta**4, 1.0, 1.0)
