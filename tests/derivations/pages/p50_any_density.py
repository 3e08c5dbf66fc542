"""Symbols of page 50: SciPy's densities, and quadrature."""

import numpy as np
from scipy import stats

import blr_ref as blr
from blr_ref.equations import grid

M, SIGMA = 0.4, 0.7


def _nodes(mean, std, **functions):
    points, weights = blr.DiagonalGaussian([mean], precision=std**-2).quadrature(24)
    draws = [dict(theta=t) | {k: f(t) for k, f in functions.items()} for t in points[:, 0]]
    return draws, weights


def bounds(rng):
    return dict(
        p=lambda omega: 1.7 * omega**2 * np.exp(-omega) / 2,
        Z=1.7,
        grid_omega=grid(0, 30, 40),
        grid_theta=grid(-7, 4, 70),
    )


def weights(rng):
    for Z in (0.3, 1.7):
        p, q = stats.norm(0.5, 0.65), stats.norm(M, SIGMA)
        yield dict(
            Z=Z,
            f=lambda theta: 2 + np.sin(theta),
            ell=lambda theta, Z=Z, p=p: -np.log(Z) - p.logpdf(theta),
            law_q=_nodes(M, SIGMA, r=lambda t, Z=Z, p=p, q=q: Z * p.pdf(t) / q.pdf(t)),
            grid_theta=grid(-4, 5, 40),
        )


def moments(rng):
    q = stats.norm(0, 1.3**-0.5)
    nodes = _nodes(0.0, q.std(), r=lambda t: stats.norm.pdf(t) / q.pdf(t))
    return dict(s=1.3, law_q=nodes, grid_theta=grid(-8, 8, 40))
