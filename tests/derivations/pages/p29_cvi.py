"""Symbols of the lesson on sites, from the general rule, a fitted classifier and quadrature."""

import numpy as np
from scipy import stats

import blr_ref as blr
from blr_ref.equations import around, grid, law
from blr_ref.equations.algebra import differences
from tests.derivations.pages.common import standard_normal


def one_site(rng):
    q, lam_0 = blr.Gaussian([0.7], precision=0.9), np.array([0.2, -0.15])

    def loss(theta):
        return np.exp(0.6 * theta) - 2 * theta

    def expected(lam):
        points, weights = q.with_natural_params(lam).quadrature(12)
        return weights @ loss(points[:, 0])

    gradient = np.linalg.solve(q.fisher(), differences(expected, q.natural_params, 1e-3))
    lam = blr.step(q, gradient - lam_0, 0.3).natural_params
    old, new = (
        {"eta": e, "a": e[0], "b": -2 * e[1]} for e in (q.natural_params - lam_0, lam - lam_0)
    )
    return around(q) | old | dict(ell_1=loss, lam_0=lam_0, rho=0.3, after=new | dict(lam=lam))


def many_sites(rng):
    def kernel(A, B):
        return 1.8 * np.exp(-((A - B.T) ** 2) / 2)

    x, y = np.array([[-1.0], [0.2], [0.9]]), np.array([-1, 1, 1])
    fit = blr.algorithms.gp_classification(x, y, kernel=kernel)
    q, K, ((m_star,), (v_star,)) = fit.posterior, kernel(x, x), fit.latent([0.6])
    a, b = q.sites[0], -2 * q.sites[1]
    Sigma = K - K @ np.linalg.solve(K + np.diag(1 / b), K)  # regression with noise 1/b
    draws, weights = standard_normal("z", 30)
    losses = [np.logaddexp(0, -y * (q.mean + np.sqrt(q.variance) * draw["z"])) for draw in draws]
    return dict(
        a=a, b=b, K=K, Id=np.eye(3), Sigma=Sigma, m=q.mean, L=-q.log_evidence, range_i=3,
        k=kernel(x, np.array([[0.6]]))[:, 0], kappa=1.8, m_star=m_star, v_star=v_star,
        law_q=law("ell", losses, weights),
    )  # fmt: skip


def hinges(rng):
    for y, f in [(1, 0.7), (-1, 1.3)]:
        points, weights = np.hstack([grid(-25, y * f, 40), grid(y * f, 25, 40)])
        yield dict(
            y=y, f=f, law_varepsilon=law("varepsilon", points, weights * stats.logistic.pdf(points))
        )
