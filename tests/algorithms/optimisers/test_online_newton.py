"""VON, VOGN and OGN: against the textbook, against `learn`, and by where they end."""

import numpy as np
import pytest
from scipy.stats import sem

import blr_ref as blr
from blr_ref.algorithms import ogn, vogn, von
from tests import oracles
from tests.algorithms.problem import DELTA, START, STEPS, N, draws, gradients, hessian, logistic
from tests.oracles import assert_close


def textbook(curvature, size, n_samples, beta2):
    """In the papers' units: mean gradients, and a precision of Nh + δ."""
    path, h, rate = [m := START], np.ones(3), 0.05 if beta2 is None else 1 - beta2
    for rows, noise in draws(3, size, n_samples):
        thetas = m + noise / np.sqrt(N * h + DELTA)
        g = np.mean([gradients(theta)[rows] for theta in thetas], axis=(0, 1))
        h = (1 - rate) * h + rate * np.mean([curvature(theta, rows) for theta in thetas], axis=0)
        path.append(m := m - 0.05 * (g + DELTA / N * m) / (h + DELTA / N))
    return path, N * h + DELTA


def mean_hessian(theta, rows):
    return np.diag(hessian(theta)) / N


def mean_square(theta, rows):
    return np.mean(gradients(theta)[rows] ** 2, axis=0)


@pytest.mark.parametrize("beta2", [None, 0.9])
@pytest.mark.parametrize(
    ("algorithm", "curvature", "size", "n_samples"),
    [
        (von, mean_hessian, N, 1),
        (von, mean_hessian, 6, 3),
        (vogn, mean_square, N, 1),
        (vogn, mean_square, 6, 3),
        (ogn, mean_square, N, 0),
        (ogn, mean_square, 6, 0),
    ],
)
def test_online_newton_matches_the_textbook(algorithm, curvature, size, n_samples, beta2):
    path, precision = textbook(curvature, size, n_samples, beta2)
    samples = {"n_samples": n_samples} if n_samples > 1 else {}  # 0 and 1 are the defaults
    options = dict(steps=STEPS, rho=0.05, batch_size=size, rng=3, beta2=beta2, **samples)
    result = algorithm(logistic(), START, **options)
    assert_close(result.history.means, path, 1e-10)
    assert_close(result.q.precision, precision, 1e-10)


@pytest.mark.parametrize(
    ("algorithm", "curvature"),
    [(von, "hessian"), (vogn, "empirical_fisher")],
)
def test_von_and_vogn_equal_learn(algorithm, curvature):
    """Without a prior, whose gradient the loop takes exactly and `learn` samples."""
    loss, rng = logistic(0.0), np.random.default_rng(0)
    oracles.Stream(rng)  # The loop's first stream is for minibatches.
    options = dict(steps=STEPS, rho=0.05, curvature=curvature)
    q = blr.DiagonalGaussian(START, precision=9.0)
    path = list(blr.learn(q, loss, expectation=oracles.loops_samples(3, rng), **options))
    result = algorithm(loss, START, precision=9.0, n_samples=3, rng=0, **options)
    assert_close(result.history.means[1:], [p.mean for p in path], 1e-10)
    assert_close(result.q.precision, path[-1].precision, 1e-10)


def test_von_by_steins_identity_matches_the_textbook():
    path, s = [m := START], np.full(3, N + DELTA)
    for rows, noise in draws(3, 6, 3):
        g = np.array([N * gradients(theta)[rows].mean(axis=0) for theta in m + noise / np.sqrt(s)])
        s = 0.95 * s + 0.05 * (np.mean(g * noise, axis=0) * np.sqrt(s) + DELTA)
        path.append(m := m - 0.01 * (g.mean(axis=0) + DELTA * m) / s)
    options = dict(steps=STEPS, rho=0.01, beta2=0.95, batch_size=6, n_samples=3, rng=3)
    result = von(logistic(), START, curvature="reparameterization", **options)
    assert_close(result.history.means, path, 1e-10)


def test_von_finds_the_best_gaussian_and_not_laplaces():
    """For ℓ = exp θ − 3θ that has s = 3 and m = log 3 − 1/6. Each coordinate is a replicate."""
    loss = blr.Loss(
        lambda t: np.sum(np.exp(t) - 3 * t), lambda t: np.exp(t) - 3, lambda t: np.diag(np.exp(t))
    )
    q = von(loss, np.zeros(50), steps=1000, rho=lambda t: 2 / (t + 20), rng=0).q
    assert abs(q.mean.mean() - (np.log(3) - 1 / 6)) < 4 * sem(q.mean) < 0.02
    assert abs(q.precision.mean() - 3) < 4 * sem(q.precision) < 0.1


def test_vogn_with_the_gauss_newton_matrix_is_von_on_logistic_regression():
    loss = oracles.as_plain_loss(oracles.random_risk(blr.Linear(2), "logistic"))
    options = dict(steps=20, rho=0.1, rng=0)
    exact = von(loss, START, **options).q.natural_params
    proper = vogn(loss, START, curvature="gauss_newton", **options).q.natural_params
    assert_close(proper, exact, 1e-10)
    assert np.abs(vogn(loss, START, **options).q.natural_params - exact).max() > 1e-2


def test_ogn_reaches_the_mode_but_not_the_hessian():
    q = ogn(logistic(), START, steps=200, rho=0.3).q
    assert np.abs(gradients(q.mean).sum(axis=0) + DELTA * q.mean).max() < 1e-10
    assert_close(q.precision, np.sum(gradients(q.mean) ** 2, axis=0) + DELTA, 1e-10)
    assert np.abs(q.precision - np.diag(hessian(q.mean)) - DELTA).max() > 1e-2
