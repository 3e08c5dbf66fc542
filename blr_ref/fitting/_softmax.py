"""A linear softmax's risk, averaged over q's spread.

A row needs only its K − 1 logits less the last, which are Gaussian. Sampling those is far less
noisy than sampling θ, and the inputs are touched once:

    E[∇ℓ] = Σ w x ⊗ (E[p] − y),    E[∇²ℓ] = Σ w xxᵀ ⊗ E[diag(p) − ppᵀ]
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from .._checks import DomainError
from .._types import Array
from ..families._gaussian import GaussianFamily
from ..risk import Risk
from ._problem import Problem


class BlurredSoftmax(Risk):
    """A risk whose delta method at q's mean gives its expectation under q."""

    def __init__(
        self, problem: Problem, prior: Array | float, q: GaussianFamily, noise: Array, shares: Array
    ) -> None:
        model, X, y, weights = problem[:4]
        super().__init__(model, X, y, likelihood="softmax", prior_precision=prior, weight=weights)
        self._q, self._noise, self._shares = q, noise, shares

    def _softmax(self, theta: Array) -> Iterator[tuple[Array, Array, Array, Array, Array]]:
        """Blocks of X, Y and w, with the losses by (row, draw) and p by (row, class, draw)."""
        (X, Y, w), K, noise = self._data, self.model.sizes[-1], self._noise
        n, less_last = X.shape[1], np.eye(K)[:-1] - np.eye(K)[-1]
        dense = self._q.precision.ndim == 2
        spread = (self._q.covariance if dense else self._q.std**2).reshape(n, -1)
        size = max(32, 2**16 // (K * max(len(noise), n * K)))
        for rows in (slice(start, start + size) for start in range(0, len(X), size)):
            x = X[rows]
            if dense:
                C = np.einsum("ikal,ia->ikl", (x @ spread).reshape(-1, K, n, K), x)
            else:
                C = (x**2 @ spread)[:, None] * np.eye(K)
            try:
                root = np.linalg.cholesky(less_last @ C @ less_last.T)
            except np.linalg.LinAlgError:
                raise DomainError("the logits' covariance is lost in rounding.") from None
            F = np.repeat((x @ theta.reshape(n, K))[:, :, None], len(noise), axis=2)
            F[:, :-1] += root @ noise.T
            F -= F.max(axis=1, keepdims=True)
            odds = np.exp(F)
            total = odds.sum(axis=1)
            yield x, Y[rows], w[rows], np.log(total) - F[Y[rows] == 1], odds / total[:, None]

    def _data_values(self, thetas: Array) -> Array:
        (theta,) = thetas
        each = sum(w.T @ losses for _, _, w, losses, _ in self._softmax(theta))
        return each @ self._shares

    def _data_average(self, thetas: Array, weights: Array, curvature: str, G: Any) -> Array:
        (theta,), v, K = thetas, self._shares, self.model.sizes[-1]
        g = np.zeros(theta.size)
        for X, Y, w, _, p in self._softmax(theta):
            g += (X.T @ (w * (p @ v - Y))).ravel()
            # p(1 − p) is summed from the other classes, as 1 − p would round to zero.
            pairs = (p * v) @ p.swapaxes(1, 2) * (1 - np.eye(K))
            bends = w[:, :, None] * (pairs.sum(axis=2, keepdims=True) * np.eye(K) - pairs)
            if G.ndim == 1:
                G += ((X**2).T @ np.einsum("ikk->ik", bends)).ravel()
                continue
            for k in range(K):
                G[k::K] += X.T @ (X[:, :, None] * bends[:, None, k]).reshape(len(X), -1)
        return g
