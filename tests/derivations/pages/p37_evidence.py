import numpy as np
from scipy import stats

import blr_ref as blr
from blr_ref.equations import around, grid

X, Y, DELTA, WEIGHT = np.array([0.6, -1.1, 1.7]), np.array([1.2, -0.4, 2.3]), 0.7, 1.8


def _evidence(design):
    covariance = design @ design.T / DELTA + np.eye(3) / WEIGHT
    return stats.multivariate_normal.pdf(Y, cov=covariance)


def _likelihood(theta):
    return np.prod(np.exp(-WEIGHT * (Y - X * theta) ** 2 / 2) * np.sqrt(WEIGHT / (2 * np.pi)))


def _joint(theta):
    return _likelihood(theta) * np.exp(-DELTA * theta**2 / 2) * np.sqrt(DELTA / (2 * np.pi))


def _slope_only(given):
    """Regression through the origin. The reader cannot tell p(y | θ) from p(y, θ): `given` does."""
    evidence, h = _evidence(X[:, None]), WEIGHT * X @ X + DELTA
    return dict(
        y=Y, delta=DELTA, h=h, m=WEIGHT * X @ Y / h, grid_theta=grid(-1.5, 3.8, 40), roughly=1e-6,
        p=lambda y, theta=None: evidence if theta is None else given(theta),
    )  # fmt: skip


def line(rng):
    return _slope_only(_likelihood) | dict(theta=0.4)


def _regression():
    risk = blr.Risk(blr.Linear(1), X, Y, likelihood="squared", prior_precision=DELTA, weight=WEIGHT)
    return risk, blr.laplace_evidence(risk)


def general(rng):
    risk, fit = _regression()
    return dict(
        y=Y, p=lambda y: _evidence(np.c_[X, np.ones(3)]), m=fit.q.mean, C=lambda m: fit.cost,
        h=np.linalg.eigvalsh(risk.hessian(fit.q.mean)), range_i=2, delta=DELTA, roughly=1e-6,
    )  # fmt: skip


def bound(rng):
    symbols = _slope_only(_joint)
    loss = blr.Loss(lambda t: (WEIGHT * ((Y - X * t) ** 2).sum() + DELTA * t**2) / 2)
    return (
        around(blr.Gaussian([0.9], precision=6.0), 14)
        | symbols
        | dict(
            c=np.log(_joint(0.4)) + loss.value(np.array([0.4])),
            L=lambda q: blr.bayes_objective(q, loss, expectation=blr.gauss_hermite(3)),
            q_star=blr.Gaussian([symbols["m"]], precision=symbols["h"]),
        )
    )


def sampled(rng):
    risk, fit = _regression()
    q = blr.Gaussian(fit.q.mean + 0.2, precision=4.0)
    ((thetas, _),) = blr.monte_carlo(5, 0)(q)
    worth = blr.importance_evidence(q, risk, n_samples=5, rng=0).effective_sample_size
    return dict(r=np.exp(-risk.values(thetas) - q.log_pdf(thetas)), range_k=5, K_eff=worth)
