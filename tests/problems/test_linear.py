"""The tiled kernel against logistic regression by hand, across the edges of tiles and blocks."""

import numpy as np
import pytest
from scipy.special import expit

import blr_ref as blr


def problem(n):
    rng = np.random.default_rng(n)
    X, y, w = rng.normal(size=(n, 5)), rng.integers(2, size=n), rng.uniform(size=n)
    risk = blr.Risk(blr.Linear(5), X, y, likelihood="logistic", weight=w, prior_precision=0.5)
    return risk, np.c_[X, np.ones(n)], y, w


@pytest.mark.parametrize("n_thetas", [1, 32, 33, 70, 2500])
@pytest.mark.parametrize("n", [1, 8, 9, 288, 289, 1000, 10_657])
def test_expected_derivatives_are_the_textbook_sums(n, n_thetas):
    (risk, X, y, w), rng = problem(n), np.random.default_rng(0)
    thetas, shares = rng.normal(size=(n_thetas, 6)), rng.dirichlet(np.ones(n_thetas))
    p = expit(thetas @ X.T)
    g = shares @ (w * (p - y)) @ X + shares @ thetas / 2
    G = X.T * (w * (shares @ (p * (1 - p)))) @ X + np.eye(6) / 2
    for family, second in (
        (blr.FixedGaussian, []),
        (blr.DiagonalGaussian, np.diag(G) / 2),
        (blr.Gaussian, (G - np.diag(np.diag(G)) / 2)[np.tril_indices(6)]),
    ):
        q = family(np.zeros(6), precision=1.0)
        found = blr.natural_gradient(q, risk, expectation=lambda q: [(thetas, shares)])
        np.testing.assert_allclose(found, np.r_[g, second], rtol=1e-10, atol=1e-12)


@pytest.mark.parametrize("n", [1, 289])
def test_a_full_batch_step_is_the_textbook_step(n):
    (risk, X, y, w), m = problem(n), np.linspace(-1, 1, 6)
    p = expit(X @ m)
    s = 0.9 * 4 + 0.1 * (w * p * (1 - p) @ X**2 + 0.5)
    q = blr.algorithms.von(risk, m, steps=1, rho=0.1, precision=4.0, n_samples=0).q
    np.testing.assert_allclose(q.precision, s, rtol=1e-12)
    np.testing.assert_allclose(q.mean, m - 0.1 * (w * (p - y) @ X + m / 2) / s, rtol=1e-12)


def test_a_minibatch_does_not_inherit_the_tiles_of_the_whole():
    risk, q = problem(50)[0], blr.FixedGaussian(np.ones(6), precision=1.0)
    blr.natural_gradient(q, risk)
    batch = next(blr.minibatches(risk, 7, rng=0))
    np.testing.assert_allclose(blr.natural_gradient(q, batch), batch.gradient(q.mean), rtol=1e-12)
