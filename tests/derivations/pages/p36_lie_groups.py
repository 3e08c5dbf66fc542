import numpy as np
from scipy import integrate, stats

import blr_ref as blr
from blr_ref.algorithms import uniform_step
from blr_ref.equations import law

LOSS, GRID = blr.Loss(lambda t: np.cosh(t).sum(), np.sinh), blr.gauss_hermite(6)


def _objective(b):
    q = stats.uniform(0, b)
    return integrate.quad(np.cosh, 0, b)[0] / b - q.entropy()


def line(rng):
    return dict(b=1.3, u=0.4, L=_objective, ell=lambda theta: np.cosh(theta))


def slope(rng):
    q = blr.Uniform(1.3)
    points, weights = q.quadrature(6)
    after = dict(b=uniform_step(q, LOSS, 0.3, expectation=GRID).upper)
    return line(rng) | dict(u=0.0, rho=0.3, law_q=law("theta", points[:, 0], weights), after=after)


def box(rng):
    q = blr.Uniform([1.3, 0.6])
    after = dict(b=uniform_step(q, LOSS, 0.3, expectation=GRID, temperature=0.7).upper)
    nodes = law("theta", *q.quadrature(6))
    return dict(b=q.upper, rho=0.3, tau=0.7, ell=LOSS.value, law_q=nodes, after=after)


def divergence(rng):
    for u in (0.4, -0.3):
        yield dict(b=1.3, u=u, q_=blr.Uniform, KL=lambda p, q: p.kl(q))
