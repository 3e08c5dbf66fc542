"""Symbols of the lesson on message passing. Coefficients are fitted to SciPy's log-densities."""

import itertools

import numpy as np
from scipy import special, stats

import blr_ref as blr
from blr_ref.equations import Derived
from tests.derivations.pages.p26_em import labelled

PRIOR = blr.NormalWishart([0.4], kappa=0.7, scale=0.6, dof=5.5)
DATA = np.array([0.3, 1.9, -0.8, 1.2, 2.4])
_Z, _W = np.polynomial.hermite_e.hermegauss(12)
LEVELS, WEIGHTS = stats.norm.cdf(_Z), _W / _W.sum()


def t(x):
    """What multiplies each statistic of the Normal-Wishart in log N(x | m, 1/Λ)."""
    points = np.random.default_rng(0).uniform(0.5, 2, (8, 2))
    design = np.c_[PRIOR.sufficient_statistics(points), np.ones(8)]
    values = stats.norm.logpdf(x, points[:, 0], points[:, 1] ** -0.5)
    return np.linalg.lstsq(design, values, rcond=None)[0][:-1]


def nodes(c):
    """Means, precisions and weights of a quadrature for a Normal-Wishart in one dimension."""
    Lambda = np.tile(stats.gamma.ppf(LEVELS, c.dof / 2, scale=2 * c.scale.item()), 2)
    m = c.location + np.repeat([-1, 1], len(LEVELS)) / np.sqrt(c.kappa * Lambda)
    return m, Lambda, np.tile(WEIGHTS, 2) / 2


def _p(m, Lambda):
    return stats.norm.pdf(DATA, m, Lambda**-0.5).prod()


def _independent(means, precisions=(0.4, 1.1)):
    draws = [dict(m=m, Lambda=Lambda) for m, Lambda in itertools.product(means, precisions)]
    return draws, np.full(4, 0.25)


def _in_m(Lambda):
    """The coefficients of 1, m and m² in log p."""
    return np.polyfit([-1, 0, 1], [np.log(_p(m, Lambda)) for m in (-1, 0, 1)], 2)[::-1]


def two_unknowns(rng):
    at, means = np.array([0.5, 1, 2]), (0.2, 1.5)
    values = [np.mean([np.log(_p(m, Lambda)) for m in means]) for Lambda in at]
    after = dict(
        lam_m=(_in_m(0.4) + _in_m(1.1))[1:] / 2,
        lam_Lambda=np.linalg.solve(np.c_[np.log(at), at, np.ones(3)], values)[:2],
    )
    symbols = dict(x=DATA, N=5, range_i=5, m=0.6, Lambda=1.7, const=5 * stats.norm.logpdf(0))
    return symbols | dict(p=_p, law_q=_independent(means), after=after)


def factor(rng):
    q = blr.Gaussian([0.7], precision=0.6)

    def vary(mu_j):
        moved = q.with_expectation_params(mu_j)
        return dict(law_q=_independent(moved.mean + moved.std * [-1, 1]))

    after = blr.step(q, -(_in_m(0.4) + _in_m(1.1))[1:] / 2, 0.3).natural_params
    return vary(q.expectation_params) | dict(
        p=_p, m=0.6, Lambda=1.7, T_j=q.sufficient_statistics([0.6]), rho=0.3,
        c_j=Derived(lambda Lambda: _in_m(Lambda)[1:]), b_j=_in_m(1.7)[0],
        mu_j=q.expectation_params, vary_mu_j=vary, lam_j=q.natural_params, after=dict(lam_j=after),
    )  # fmt: skip


def first_step(rng):
    x, r = labelled(rng, d=1)
    return x, r, blr.algorithms.vmp(x, r, steps=0, prior=PRIOR, concentration=1.6)


def parameters(rng):
    x, r, fit = first_step(rng)
    return dict(
        x=x, r=r, t=t, k=2, range_i=len(x), alpha_0=1.6, alpha=fit.q.factors[0].concentration,
        lam_0=PRIOR.natural_params, lam_k=fit.q.factors[2].natural_params,
    )  # fmt: skip


def labels(rng):
    x, _, fit = first_step(rng)
    (dirichlet, *components), joint = fit.q.factors, []
    for alpha, c in zip(dirichlet.concentration, components, strict=True):
        m, Lambda, weights = nodes(c)
        # No term holds both π and Λ, so their nodes may be paired in any way.
        pi = np.tile(stats.beta.ppf(LEVELS, alpha, dirichlet.concentration.sum() - alpha), 2)
        joint.append(weights @ (np.log(pi) + stats.norm.logpdf(x[1], m, Lambda**-0.5)))
    draws = [
        dict(m_k=np.array([a]), Lambda_k=np.array([[b]]), pi_k=p)
        for a, b, p in zip(m, Lambda, pi, strict=True)
    ]
    return dict(
        x=x, r=fit.responsibilities(x), i=2, k=3, d=1, law_q=(draws, weights),
        a_k=c.location, kappa_k=c.kappa, nu_k=c.dof, W_k=c.scale,
        const=stats.norm.logpdf(0) - special.logsumexp(joint),
    )  # fmt: skip
