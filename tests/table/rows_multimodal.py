"""Mixtures of Gaussians."""

import numpy as np
from scipy.special import softmax
from scipy.stats import multivariate_normal

import blr_ref as blr
from tests.table.row import Row

WEIGHTS = np.array([0.5, 0.3, 0.2])
MEANS = np.array([[-3.0, 0.0], [2.0, 2.0], [2.0, -3.0]])
PRECISIONS = np.array([[[2, 0.6], [0.6, 1]], [[1.5, -0.5], [-0.5, 3]], [[1, 0], [0, 2.0]]])


def three_modes():
    """A loss whose exp(−ℓ) is e⁻⁷ times a known mixture."""
    peaks = np.log(WEIGHTS) + [
        multivariate_normal(cov=np.linalg.inv(S)).logpdf([0, 0]) for S in PRECISIONS
    ]

    def parts(t):
        u = np.einsum("kij,kj->ki", PRECISIONS, t - MEANS)
        return peaks - (u * (t - MEANS)).sum(axis=1) / 2, u

    def gradient(t):
        logs, u = parts(t)
        return softmax(logs) @ u

    def hessian(t):
        logs, u = parts(t)
        r = softmax(logs)
        return np.einsum("k,kij->ij", r, PRECISIONS) - (r * u.T) @ u + np.outer(r @ u, r @ u)

    return blr.Loss(lambda t: 7 - np.logaddexp.reduce(parts(t)[0]), gradient, hessian)


def recovery_error():
    start = blr.Mixture([blr.Gaussian(m, precision=1.0) for m in ([-1, 0], [1, 1], [1, -1])])
    q = blr.algorithms.learn_mixture(
        three_modes(), start, steps=60, rho=0.5, expectation=blr.gauss_hermite(5)
    ).q
    return max(
        np.abs(q.weights - WEIGHTS).max(),
        np.abs([each.mean for each in q.components] - MEANS).max(),
        np.abs([each.precision for each in q.components] - PRECISIONS).max(),
    )


ROWS = [
    Row(
        "Multimodal optimisation",
        "Mixture of Gaussians",
        "Quadrature; the Fisher matrix of q(θ, k)",
        "another rule",
        "algorithms.learn_mixture",
        "35-mixtures.md",
        "A known mixture with three modes",
        recovery_error,
    )
]
