"""A linear softmax's risk, averaged over q's spread.

A row needs only its K − 1 logits less the last, which are Gaussian. Sampling those is far less
noisy than sampling θ, and the inputs are touched once:

    E[∇ℓ] = Σ w x ⊗ (E[p] − y),    E[∇²ℓ] = Σ w xxᵀ ⊗ E[diag(p) − ppᵀ]
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from .._base.checks import DomainError
from .._base.types import Array, Derivatives
from ..families.gaussian import GaussianFamily
from ..problems.examples import Examples
from ..problems.risk import Risk


def blurred(risk: Risk, q: GaussianFamily, noise: Array, shares: Array) -> Risk:
    """A risk whose delta method at q's mean gives its expectation under q."""
    return risk.with_examples(
        BlurredSoftmax(**vars(risk.examples), q=q, noise=noise, shares=shares)
    )


@dataclass(eq=False)
class BlurredSoftmax(Examples):
    q: GaussianFamily
    noise: Array
    shares: Array

    def _softmax(self, theta: Array) -> Iterator[tuple[Array, Array, Array, Array, Array]]:
        """Blocks of X, Y and w, with the losses by (row, draw) and p by (row, class, draw)."""
        X, Y, w = np.column_stack([self.X, np.ones(len(self.X))]), self.y, self.w
        K, noise = self.n_outputs, self.noise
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
            F = np.repeat((x @ theta.reshape(n, K))[:, :, None], len(noise), axis=2)
            F[:, :-1] += root @ noise.T
            F -= F.max(axis=1, keepdims=True)
            odds = np.exp(F)
            total = odds.sum(axis=1)
            yield x, Y[rows], w[rows], np.log(total) - F[Y[rows] == 1], odds / total[:, None]

    def values(self, thetas: Array) -> Array:
        (theta,) = thetas
        each = sum(w.T @ losses for _, _, w, losses, _ in self._softmax(theta))
        return each @ self.shares

    def average(self, thetas: Array, weights: Array, kind: str, ndim: int) -> Derivatives:
        (theta,), v, K = thetas, self.shares, self.n_outputs
        g, G = np.zeros(theta.size), np.zeros(theta.shape * ndim)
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
        return Derivatives(g, G)
