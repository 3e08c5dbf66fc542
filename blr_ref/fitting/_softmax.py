"""A linear softmax's risk, averaged over q's spread.

A row needs only its K − 1 logits less the last, which are Gaussian. Sampling those is far less
noisy than sampling θ, and the inputs are touched once:

    E[∇ℓ] = Σ w x ⊗ (E[p] − y),    E[∇²ℓ] = Σ w xxᵀ ⊗ E[diag(p) − ppᵀ]
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .._base.checks import DomainError
from .._base.types import Array, Derivatives
from ..families.gaussian import GaussianFamily
from ._problem import Problem


class BlurredSoftmax(NamedTuple):
    problem: Problem
    q: GaussianFamily
    noise: Array
    shares: Array

    def _softmax(self) -> Iterator[tuple[Array, Array, Array, Array, Array]]:
        """Blocks of X, Y and w, with the losses by (row, draw) and p by (row, class, draw)."""
        (_, X, Y, w, offset), K, noise = self.problem[:5], self.problem.n_outputs, self.noise
        X, w = np.column_stack([X, np.ones(len(X))]), w[:, None]
        n, less_last = X.shape[1], np.eye(K)[:-1] - np.eye(K)[-1]
        dense = self.q.precision.ndim == 2
        spread = (self.q.covariance if dense else self.q.std**2).reshape(n, -1)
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
            f = x @ self.q.mean.reshape(n, K) + (0.0 if offset is None else offset[rows])
            F = np.repeat(f[:, :, None], len(noise), axis=2)
            F[:, :-1] += root @ noise.T
            F -= F.max(axis=1, keepdims=True)
            odds = np.exp(F)
            total = odds.sum(axis=1)
            yield x, Y[rows], w[rows], np.log(total) - F[Y[rows] == 1], odds / total[:, None]

    def value(self) -> float:
        return float(sum(w[:, 0] @ losses @ self.shares for _, _, w, losses, _ in self._softmax()))

    def derivatives(self, ndim: int) -> Derivatives:
        d, v, K = self.q.mean.size, self.shares, self.problem.n_outputs
        g, G = np.zeros(d), np.zeros((d,) * ndim)
        for X, Y, w, _, p in self._softmax():
            g += (X.T @ (w * (p @ v - Y))).ravel()
            # p(1 − p) is summed from the other classes, as 1 − p would round to zero.
            pairs = (p * v) @ p.swapaxes(1, 2) * (1 - np.eye(K))
            bends = w[:, :, None] * (pairs.sum(axis=2, keepdims=True) * np.eye(K) - pairs)
            if G.ndim == 1:
                G += ((X**2).T @ np.einsum("ikk->ik", bends)).ravel()
                continue
            for k in range(K):
                G[k::K] += X.T @ (X[:, :, None] * bends[:, None, k]).reshape(len(X), -1)
        return Derivatives(g, G)
