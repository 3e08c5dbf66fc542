import functools

import numpy as np

import blr_ref as blr
from blr_ref.algorithms import learn_mixture, mixture_objective, mixture_step
from blr_ref.equations import Derived

LOSS = blr.Loss(lambda t: np.cosh(t).sum(), np.sinh, lambda t: np.diag(np.cosh(t)))
LINE = blr.Mixture(
    [blr.Gaussian([0.3], precision=2.2), blr.Gaussian([0.9], precision=1.7)], [0.38, 0.62]
)


def _symbols(q, n, loss=LOSS):
    """Of the first component, k = 1. A derivative moves q, but not the q inside b."""

    @functools.cache
    def cost(*theta):
        return loss.value(np.array(theta)) + q.log_pdf(np.array(theta))

    def nodes(each):
        points, weights = each.quadrature(n)
        return [{"theta": point} for point in points], weights

    def with_first(first):
        return dict(q=blr.Mixture([first, q.components[1]], q.weights))

    first = q.components[0]
    return dict(
        q=q, k=1, K=2, range_j=2, rho=0.3, nodes=nodes, ell=lambda theta: loss.value(theta),
        q_=Derived(lambda q: lambda k: q.components[k - 1]), b=lambda theta: cost(*theta),
        pi=q.weights, pi_k=q.weights[0], lam_k=first.natural_params, mu_k=first.expectation_params,
        vary_lam_k=lambda lam_k: with_first(first.with_natural_params(lam_k)),
        vary_mu_k=lambda mu_k: with_first(first.with_expectation_params(mu_k)),
        vary_pi_k=lambda pi_k: dict(q=blr.Mixture(q.components, [pi_k, 1 - pi_k])),
    )  # fmt: skip


def objective(rng):
    L = Derived(lambda q: mixture_objective(q, LOSS, expectation=blr.gauss_hermite(14)))
    return _symbols(LINE, 14) | dict(L=L, theta=np.array([0.6]))


def distant(rng):
    wells = blr.Loss(
        lambda t: 3 * (abs(t) - 5) ** 2 + t / 9,
        lambda t: 6 * (t - 5 * np.sign(t)) + 1 / 9,
        lambda t: 6.0,
    )
    grid, start = blr.gauss_hermite(3), [blr.Gaussian([m], precision=4.0) for m in (-4.0, 4.0)]
    q = learn_mixture(wells, blr.Mixture(start), steps=9, rho=1.0, expectation=grid).q
    return _symbols(q, 3, wells) | dict(L=lambda q: blr.bayes_objective(q, wells, expectation=grid))


def natural(rng):
    new = mixture_step(LINE, LOSS, 0.3, expectation=blr.gauss_hermite(14), rule=blr.step)
    old_odds, new_odds = (np.log(q.weights[0] / q.weights[1]) for q in (LINE, new))
    after = dict(lam_k=new.components[0].natural_params, eta_k=new_odds)
    return _symbols(LINE, 14) | dict(eta_k=old_odds, after=after)


def update(rng):
    first = blr.Gaussian([0.3, -0.6], precision=[[2.2, 0.5], [0.5, 1.6]])
    q = blr.Mixture([first, blr.Gaussian([0.9, 0.4], precision=1.7)], [0.38, 0.62])
    new = mixture_step(q, LOSS, 0.3, expectation=blr.gauss_hermite(2), rule=blr.step)
    moved = new.components[0]
    after = dict(S_k=moved.precision, m_k=moved.mean, pi_k=new.weights[0])
    return _symbols(q, 2) | dict(S_k=first.precision, m_k=first.mean, after=after)
