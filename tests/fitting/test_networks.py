"""What a network's variational fit says of itself, against fresh samples."""

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.stats import nbinom, norm, t

import blr_ref as blr

MODEL, NOISE = blr.MLP([1, 8, 1]), 0.2
SETTINGS = {"method": "variational", "standardize": False}
X = np.linspace(-1.7, 1.7, 60)[:, None]
Y = np.random.default_rng(0).normal(np.sin(2 * X[:, 0]), NOISE)


@pytest.fixture(scope="module", params=["full", "diagonal"])
def posterior(request):
    options = {"family": request.param, "noise_precision": NOISE**-2}
    return blr.fit(X, Y, likelihood="squared", model=MODEL, **options, **SETTINGS)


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


def best_dispersion(log_density, posterior, X, start):
    """Maximise the expected log likelihood over fresh samples."""
    F = MODEL(posterior.q.sample(200, 1), X)
    best = minimize(lambda u: -log_density(F, *np.exp(u)).mean(), np.log(start))
    return np.exp(best.x)


def test_a_student_t_network_ignores_outliers_and_learns_its_noise():
    x = np.linspace(-1.7, 1.7, 200)
    y = np.sin(2 * x) + t.rvs(2, 0, 0.1, 200, random_state=0) + 5 * (np.arange(200) % 50 == 25)
    posterior = blr.fit(x, y, likelihood="student_t", model=MODEL, **SETTINGS)
    best = best_dispersion(lambda F, s, dof: t.logpdf(y, dof, F, s), posterior, x[:, None], [1, 4])
    assert posterior.converged
    assert np.sqrt(np.mean((posterior.predict(x) - np.sin(2 * x)) ** 2)) < 0.05
    assert [posterior.dispersion[k] for k in ("scale", "dof")] == pytest.approx(best, rel=0.1)


def test_a_negative_binomial_network_finds_a_rate_for_each_exposure():
    x, exposure = np.linspace(-1.7, 1.7, 300), 5.0 + 20 * (np.arange(300) % 3)
    y = nbinom.rvs(5, 5 / (5 + exposure * np.exp(np.sin(2 * x))), random_state=0)
    options = {"model": MODEL, "offset": np.log(exposure)}
    posterior = blr.fit(x, y, likelihood="negative_binomial", **options, **SETTINGS)

    def log_density(F, size):
        return nbinom.logpmf(y, size, size / (size + exposure * np.exp(F)))

    rates = posterior.predict(x, offset=np.zeros(300))
    assert posterior.converged
    assert np.sqrt(np.mean((np.log(rates) - np.sin(2 * x)) ** 2)) < 0.15
    (size,) = best_dispersion(log_density, posterior, x[:, None], [1.0])
    assert posterior.dispersion["size"] == pytest.approx(size, rel=0.1)
