"""Low rank plus diagonal."""

import numpy as np

import blr_ref as blr
from tests.algorithms.problem import DELTA, START, gradients, logistic
from tests.table.row import Row


def dense_error(rank=3):
    """With whole matrices. At rank 3 nothing is cut, which leaves the rule for a full Gaussian."""
    m, low, s = START, np.zeros((3, 3)), np.full(3, 2.0)
    for _ in range(20):
        each = gradients(m)
        W = 0.7 * low + 0.3 * each.T @ each
        values, vectors = np.linalg.eigh(W)
        low = W - (vectors * values)[:, : 3 - rank] @ vectors[:, : 3 - rank].T
        s = 0.7 * s + 0.3 * DELTA + np.diag(W - low)
        m = m - 0.3 * np.linalg.solve(low + np.diag(s), each.sum(axis=0) + DELTA * m)
    options = dict(steps=20, rho=0.3, rank=rank, precision=2.0, n_samples=0)
    q = blr.algorithms.slang(logistic(), START, **options).q
    std = np.sqrt(np.diag(np.linalg.inv(low + np.diag(s))))
    return max(abs(x).max() for x in (q.mean - m, q.std - std, q.factor @ q.factor.T - low))


ROWS = [
    Row(
        "SLANG",
        "Gaussian, low rank plus diagonal",
        "Squared per-example gradients; eigenvalues cut",
        "approximation",
        "algorithms.slang",
        "47-low-rank.md",
        "Dense matrices, at every rank",
        lambda: max(map(dense_error, range(4))),
    )
]
