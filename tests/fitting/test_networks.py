"""What a network's fit says of itself, against fresh samples."""

import numpy as np
import pytest
from scipy.stats import norm

import blr_ref as blr

MODEL, NOISE = blr.MLP([1, 8, 1]), 0.2
X = np.linspace(-1.7, 1.7, 60)[:, None]
Y = np.random.default_rng(0).normal(np.sin(2 * X[:, 0]), NOISE)


@pytest.fixture(scope="module", params=["full", "diagonal"])
def posterior(request):
    options = {"family": request.param, "noise_precision": NOISE**-2, "standardize": False}
    return blr.fit(X, Y, likelihood="squared", model=MODEL, **options)


def test_after_convergence_a_whole_step_on_fresh_samples_barely_moves_q(posterior):
    q, risk = posterior.q, blr.Risk(MODEL, X, Y, likelihood="squared", weight=NOISE**-2)
    fresh = blr.monte_carlo(10_000, 1, antithetic=True)
    gradient = blr.natural_gradient(q, risk, expectation=fresh, curvature="gauss_newton")
    assert posterior.converged
    # The solver's 0.01 nat a parameter, and as much again for the noise in its own estimate.
    assert q.kl(blr.step(q, gradient, 1.0)) < 0.02 * MODEL.n_params


def test_the_bound_is_the_mean_log_joint_plus_the_entropy(posterior):
    thetas = posterior.q.sample(4000, 1)
    log_joint = norm.logpdf(Y, MODEL(thetas, X), NOISE).sum(axis=1) + norm.logpdf(thetas).sum(1)
    error = log_joint.std() * np.sqrt(1 / 4000 + 1 / 1024)  # The solver has 1,024 mirrored pairs.
    assert posterior.elbo == pytest.approx(log_joint.mean() + posterior.q.entropy(), abs=4 * error)
