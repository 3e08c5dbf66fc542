"""Symbols of the lesson on EM, from the library's fits and SciPy's densities."""

import numpy as np
from scipy import stats

import blr_ref as blr
from blr_ref.equations import around


def labelled(rng, d=2, n=8):
    """Points, and random responsibilities of three components."""
    return rng.normal(0.5, 1.5, (n, d)), rng.dirichlet([2, 3, 4], n)


def linear(rng):
    q, c = blr.Gaussian([0.7], precision=0.6), np.array([0.4, -1.3])
    return around(q, 3) | dict(c=c, rho=0.3, after=dict(lam=blr.step(q, -c, 0.3).natural_params))


def labels(rng):
    x, r = labelled(rng)
    fit = blr.algorithms.em(x, r, steps=0)
    pi, m, Sigma = fit.weights, fit.means, fit.covariances

    def loss(k):
        k = round(k) - 1
        return -np.log(pi[k] * stats.multivariate_normal(m[k], Sigma[k]).pdf(x[1]))

    symbols = dict(x=x, r=fit.responsibilities(x), pi=pi, m=m, Lambda=np.linalg.inv(Sigma))
    return symbols | dict(ell_i=loss, i=2, k=1, K=3, range_j=3)


def scalar(rng):
    return dict(x=1.7, m=0.6, Lambda=2.3, const=stats.norm.logpdf(0))


def statistics(rng):
    x, m, a = rng.normal(size=(3, 2))
    W, Lambda = stats.wishart(4, np.eye(2) / 3).rvs(2, random_state=rng)

    def q(m, Lambda):
        given = stats.multivariate_normal(a, np.linalg.inv(1.7 * Lambda))
        return given.pdf(m) * stats.wishart(4.5, W).pdf(Lambda)

    A = blr.NormalWishart(a, kappa=1.7, scale=W, dof=4.5).log_partition()
    symbols = dict(x=x, m=m, Lambda=Lambda, const=2 * stats.norm.logpdf(0))
    return symbols | dict(q=q, a=a, kappa=1.7, W=W, nu=4.5, d=2, A=A)


def parameters(rng):
    x, r = labelled(rng)
    fit = blr.algorithms.em(x, r, steps=0)  # one M-step
    c = fit.q.factors[2]
    return dict(
        x=x, r=r, k=2, d=2, N=len(x), N_k=c.kappa, range_i=len(x),
        alpha=fit.q.factors[0].concentration,
        kappa=c.kappa, nu=c.dof, a=c.location, W=c.scale,
        pi=fit.weights, m=fit.means, Lambda=np.linalg.inv(fit.covariances),
    )  # fmt: skip


def remaining(rng):
    J = np.array([[0.5, 0.2], [-0.1, 0.3]])  # Its 40th power is negligible.
    return dict(J=J, delta=rng.normal(size=2), Id=np.eye(2), infty=40)
