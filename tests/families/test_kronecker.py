"""The Kronecker Gaussian beside the dense one that it stands for."""

import numpy as np
import pytest
from scipy import linalg, stats

import blr_ref as blr
from blr_ref.families.kronecker import Basis, KroneckerGaussian
from tests.oracles import assert_close

SHAPES, D = [(3, 2), (1, 4), (2, 1)], 12


def example(seed, shapes=SHAPES):
    """A random q, and its dense precision."""
    rng = np.random.default_rng(seed)
    axes = tuple(tuple(linalg.qr(rng.normal(size=(n, n)))[0] for n in pair) for pair in shapes)
    Q, s = linalg.block_diag(*(np.kron(U, V) for U, V in axes)), rng.uniform(0.2, 9, D)
    return KroneckerGaussian(rng.normal(size=D), Basis(axes), s), (Q * s) @ Q.T


def test_its_spread_density_and_solve_are_the_dense_gaussians():
    (q, S), points = example(0), np.random.default_rng(1).normal(size=(5, D))
    dense = stats.multivariate_normal(q.mean, np.linalg.inv(S))
    assert_close(q.std, np.sqrt(np.diag(dense.cov)), 1e-12)
    assert_close(q.entropy(), dense.entropy(), 1e-12)
    for theta in points, points[0]:
        assert_close(q.log_pdf(theta), dense.logpdf(theta), 1e-12)
        assert_close(q.solve(theta), theta @ dense.cov, 1e-12)


def test_its_samples_have_the_dense_mean_and_covariance():
    (q, S), n = example(0), 40_000
    white = (q.sample(n, 0) - q.mean) @ np.linalg.cholesky(S)
    assert abs(white.mean(axis=0)).max() < 4 / np.sqrt(n)
    assert abs(white.T @ white / n - np.eye(D)).max() < 4 * np.sqrt(2 / n)
    assert q.sample(0, 0).shape == (0, D)


def test_its_kl_is_the_dense_formula():
    (q, S), s = example(0), np.linspace(0.5, 4, D)
    diagonal = blr.DiagonalGaussian(np.ones(D), precision=s), np.diag(s)
    for other, P in example(1), diagonal:
        gap, ratio = q.mean - other.mean, np.linalg.solve(S, P)
        expected = (np.trace(ratio) + gap @ P @ gap - D - np.linalg.slogdet(ratio)[1]) / 2
        assert_close(q.kl(other), expected, 1e-12)
    assert abs(q.kl(q)) < 1e-12


def test_what_does_not_fit_it_is_refused():
    q = example(0)[0]
    for other in example(0, [(4, 3)])[0], blr.DiagonalGaussian(np.zeros(3), precision=1.0), 1.0:
        with pytest.raises(ValueError, match="other must be"):
            q.kl(other)
    with pytest.raises(ValueError, match="theta"):
        q.log_pdf(np.zeros(D + 1))
