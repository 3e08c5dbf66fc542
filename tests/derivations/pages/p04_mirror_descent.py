from types import SimpleNamespace

import numpy as np
from scipy.integrate import quad

import blr_ref as blr
from blr_ref.equations import Derived, around, grid

LOSS = blr.Loss(lambda t: np.sum(t**4 / 4 - t), lambda t: t**3 - 1, lambda t: np.diag(3 * t**2))
EXACT, RHO = blr.gauss_hermite(4), 0.3
FULL, FIXED = blr.Gaussian([0.7], precision=2.5), blr.FixedGaussian([0.7], precision=2.5)


def _symbols(q):
    return around(q, 4) | dict(
        ell=lambda theta: theta**4 / 4 - theta,
        L=lambda q: blr.bayes_objective(q, LOSS, expectation=EXACT),
    )


def _step(q):
    """The library's step from q."""
    gradient = blr.natural_gradient(q, LOSS, expectation=EXACT)
    new = blr.step(q, gradient, RHO)
    values = dict(
        gamma=gradient - q.entropy_gradient(),
        lam_t=q.natural_params,
        lam_next=new.natural_params,
        mu_next=new.expectation_params,
        m_t=q.mean,
        m_next=new.mean,
    )
    return {name: x.squeeze()[()] for name, x in values.items()} | dict(q_t=q, rho=RHO)


def objective(rng):
    symbols = _symbols(FULL)
    Z = quad(lambda t: np.exp(-symbols["ell"](t)), -6, 6)[0]

    p = SimpleNamespace(log_pdf=lambda theta: -LOSS.value(np.ravel(theta)) - np.log(Z))

    def kl(a, b):
        return quad(lambda t: np.exp(x := a.log_pdf([t])) * (x - b.log_pdf([t])), -6, 6)[0]

    posterior = dict(Z=Z, p=p, KL=kl)
    return symbols | posterior | dict(theta=-0.4, grid_theta=grid(-5, 5, 80))


def one(rng):
    return _step(FIXED) | dict(m=0.2, s=2.5)


def mirror(rng):
    elsewhere = blr.Gaussian([0.5], precision=3.1)
    return around(elsewhere) | _step(FULL) | dict(q_mu=Derived(lambda q: q))


def rule(rng):
    yield constant(rng) | dict(h=lambda theta: 1.0)
    base = FIXED.with_natural_params([0.0])
    yield _symbols(FIXED) | _step(FIXED) | dict(h=base)


def constant(rng):
    return _symbols(FULL) | _step(FULL)


def quartic(rng):
    loss = blr.Loss(lambda t: np.sum(t**4) / 4)
    return around(FULL) | dict(L=lambda q: blr.bayes_objective(q, loss, expectation=EXACT))


def optimum(rng):
    *_, best = blr.learn(FULL, LOSS, rho=RHO, steps=100, expectation=EXACT)
    return _symbols(best)
