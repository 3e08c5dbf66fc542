from itertools import combinations

import numpy as np
import pytest
from scipy.linalg import solve_continuous_lyapunov, solve_discrete_lyapunov

import blr_ref as blr


def quadratic(seed):
    rng = np.random.default_rng(seed)
    root = rng.normal(size=(3, 3))
    return root @ root.T + 0.1 * np.eye(3), rng.normal(size=(7, 3)) @ rng.normal(size=(3, 3))


@pytest.mark.parametrize("beta1", [0.0, 0.5, 0.95])
@pytest.mark.parametrize("batch", [1, 3, 7])
def test_the_covariance_solves_the_lyapunov_equation_of_all_batches(beta1, batch):
    (H, gradients), one, zero = quadratic(batch), np.eye(3), np.zeros((3, 3))
    rate = 1.8 * (1 + beta1) / np.linalg.norm(H, 2)
    errors = np.mean(list(combinations(gradients, batch)), axis=1) - gradients.mean(axis=0)
    V = errors.T @ errors / len(errors)
    step = np.block([[(1 + beta1) * one - rate * H, -beta1 * one], [one, zero]])
    exact = solve_discrete_lyapunov(step, np.block([[rate**2 * V, zero], [zero, zero]]))[:3, :3]
    C = blr.sgd_covariance(H, gradients, rate, batch_size=batch, beta1=beta1)
    np.testing.assert_allclose(C, exact, rtol=1e-8, atol=1e-20)


def test_at_small_rates_only_the_noise_scale_matters():
    H, gradients = quadratic(0)
    g = blr.noise_scale(1e-9, n_examples=7, batch_size=2, beta1=0.9)
    limit = solve_continuous_lyapunov(H, g * np.cov(gradients, rowvar=False) / 7)
    C = blr.sgd_covariance(H, gradients, 1e-9, batch_size=2, beta1=0.9)
    np.testing.assert_allclose(C, limit, rtol=1e-5)


def least_squares(n):
    """A risk, its minimum, and there the mean Hessian and the covariance of the gradients."""
    rng = np.random.default_rng(n)
    X, y = rng.normal(size=(n, 2)) * [0.5, 2.0], rng.normal(size=n)
    risk = blr.Risk(blr.Linear(2), X, y, likelihood="squared", prior_precision=0.0)
    design = np.column_stack([X, np.ones(n)])
    best = np.linalg.lstsq(design, y)[0]
    gradients = design * (design @ best - y)[:, None]
    return risk, best, design.T @ design / n, np.cov(gradients, rowvar=False)


def assert_averages_to_one(series):
    blocks = series[1:].reshape(25, -1).mean(axis=1)
    error = blocks.std(ddof=1) / 5
    assert abs(blocks.mean() - 1) < 4 * error < 0.2


@pytest.mark.parametrize(
    ("n", "batch", "rate", "beta1"),
    [
        (200, 5, 0.004, 0.0),
        (200, 180, 0.01, 0.0),
        (800, 20, 0.01, 0.0),
        (200, 20, 0.001, 0.9),
        (800, 50, 0.004, 0.9),
    ],
)
def test_the_spread_of_sgd_follows_the_noise_scale(n, batch, rate, beta1):
    risk, best, H, sigma = least_squares(n)
    settings = {"batch_size": batch, "beta1": beta1}
    run = blr.algorithms.momentum(
        risk, best, steps=200_000, rho=rate, precision=n, rng=0, records=4000, **settings
    )
    x, g = run.history.means - best, blr.noise_scale(rate, n_examples=n, **settings)
    assert_averages_to_one(2 * n * np.sum(x @ H * x, axis=1) / (g * np.trace(sigma)))


def test_the_rules_precision_makes_half_the_noise_scale_a_temperature():
    # Orthogonal features make the rule's precision diagonal, as the optimisers need it to be.
    rng = np.random.default_rng(800)
    X, y = rng.normal(size=(800, 2)), rng.normal(size=800)
    X = np.linalg.qr(X - X.mean(axis=0))[0] * np.sqrt(800) * [0.5, 2.0]
    risk = blr.Risk(blr.Linear(2), X, y, likelihood="squared", prior_precision=0.0)
    q = blr.algorithms.newton(risk, np.zeros(3), steps=1).q
    s, g = np.diag(q.precision), blr.noise_scale(0.02, n_examples=800, batch_size=20)
    run = blr.algorithms.momentum(
        risk, q.mean, steps=200_000, rho=0.02, precision=s, batch_size=20, beta1=0.0, rng=0,
        records=4000,
    )  # fmt: skip
    misfit = risk.per_example_gradients(q.mean).var(axis=0, ddof=1) * 800 / s  # Σ/H, about 1
    for series in ((run.history.means - q.mean) ** 2 * s / (g / 2) / misfit).T:
        assert_averages_to_one(series)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"rate": 0.0}, "rate must be positive"),
        ({"rate": 2.0}, "unstable"),
        ({"batch_size": 3}, "only 2 examples"),
        ({"beta1": 1.0}, "beta1"),
        ({"hessian": [[0.0]]}, "not positive definite"),
        ({"hessian": np.eye(2)}, "shapes"),
        ({"gradients": [[1.0]]}, "two or more"),
        ({"gradients": [[1.0], [np.nan]]}, "gradients"),
    ],
)
def test_bad_input_is_explained(change, message):
    good = {"hessian": [[1.0]], "gradients": [[-1.0], [1.0]], "rate": 0.1, "batch_size": 1}
    with pytest.raises((ValueError, blr.DomainError), match=message):
        blr.sgd_covariance(**good | change)
