"""Under Gaussian noise, rows count only through their total weight, mean and covariance.

So a few made-up rows with the same three give the same posterior at every noise level, and say
nothing more of the real ones.
"""

from collections.abc import Iterable

import numpy as np

from ..._base.types import Array


def pseudo_observations(total: float, mean: Array, root: Array) -> tuple[Array, Array]:
    """Rows and their weights, with this mean and the covariance RᵀR: the mean ± each row of R."""
    arms = np.sqrt(len(root)) * root
    return mean + np.vstack([arms, -arms]), np.full(2 * len(arms), total / (2 * len(arms)))


def compressed(blocks: Iterable[tuple[Array, Array]]) -> tuple[Array, Array]:
    """Pseudo-observations for these blocks of rows and weights.

    The root comes from a QR factorisation, as forming the covariance would halve the digits. After
    a first column of ones, R's first row holds the mean, and the others the spread about it.
    """
    R, origin = None, None
    for rows, w in blocks:
        origin = rows[0].copy() if origin is None else origin  # A constant column stays exact.
        table = np.column_stack([np.ones(len(w)), rows - origin]) * np.sqrt(w)[:, None]
        R = np.asarray(np.linalg.qr(np.vstack([0 * table[:1] if R is None else R, table]), "r"))
    assert R is not None
    R = R * np.copysign(1, R.diagonal())[:, None]
    return pseudo_observations(R[0, 0] ** 2, origin + R[0, 1:] / R[0, 0], R[1:, 1:] / R[0, 0])
