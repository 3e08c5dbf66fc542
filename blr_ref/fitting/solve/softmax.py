"""The averages of a linear softmax, by draws of its logits.

A row needs only its K − 1 logits less the last, which are Gaussian. Sampling those is far less
noisy than sampling θ, and the inputs are touched once:

    E[∇ℓ] = Σ w x ⊗ (E[p] − y),    E[∇²ℓ] = Σ w xxᵀ ⊗ E[diag(p) − ppᵀ]
"""

from collections.abc import Iterator

import numpy as np
from scipy.special import gammaincinv

from ..._base.checks import DomainError
from ..._base.types import Array
from ...families.gaussian import GaussianFamily
from ...problems.examples import Examples
from ...problems.loss import Loss
from ...rule.estimators import FixedDraws, Moments
from .problem import examples_of


class LogitDraws(FixedDraws):
    """Its noise has K − 1 entries, and serves every row."""

    def draw(self, n: int) -> tuple[Array, Array]:
        """Where classes barely overlap, the loss comes from the tails.

        So take evenly spread radii of a wider Gaussian, and weigh them by the ratio of densities.
        """
        noise, variance = super().draw(n)[0], 1 + 3 / np.sqrt(self.size)
        squares = 2 * variance * gammaincinv(self.size / 2, (np.arange(n) + 0.5) / n)
        noise *= np.sqrt(squares / (noise**2).sum(axis=1))[:, None]
        return noise, np.exp(-(squares - squares[0]) * (1 - 1 / variance) / 2)

    def _softmax(
        self, q: GaussianFamily, examples: Examples
    ) -> Iterator[tuple[Array, Array, Array, Array, Array]]:
        """Blocks of X, Y and w, with the losses by (row, draw) and p by (row, class, draw)."""
        Y, w, offset, K = examples.y, examples.w, examples.offset, examples.n_outputs
        X, noise = np.column_stack([examples.X, np.ones(len(Y))]), self.noise
        n, less_last = X.shape[1], np.eye(K)[:-1] - np.eye(K)[-1]
        dense = q.precision.ndim == 2
        spread = (q.covariance if dense else q.std**2).reshape(n, -1)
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
            f = x @ q.mean.reshape(n, K) + (0.0 if offset is None else offset[rows])
            F = np.repeat(f[:, :, None], len(noise), axis=2)
            F[:, :-1] += root @ noise.T
            F -= F.max(axis=1, keepdims=True)
            odds = np.exp(F)
            total = odds.sum(axis=1)
            yield x, Y[rows], w[rows], np.log(total) - F[Y[rows] == 1], odds / total[:, None]

    def value(self, q: GaussianFamily, loss: Loss) -> float:
        blocks = self._softmax(q, examples_of(loss))
        return float(sum(w[:, 0] @ losses @ self.weights for _, _, w, losses, _ in blocks))

    def moments(self, q: GaussianFamily, loss: Loss) -> Moments:
        d, v, K = q.mean.size, self.weights, self.size + 1
        g, G = np.zeros(d), np.zeros((d,) * self.ndim(q))
        for X, Y, w, _, p in self._softmax(q, examples_of(loss)):
            g += (X.T @ (w * (p @ v - Y))).ravel()
            # p(1 − p) is summed from the other classes, as 1 − p would round to zero.
            pairs = (p * v) @ p.swapaxes(1, 2) * (1 - np.eye(K))
            bends = w[:, :, None] * (pairs.sum(axis=2, keepdims=True) * np.eye(K) - pairs)
            if G.ndim == 1:
                G += ((X**2).T @ np.einsum("ikk->ik", bends)).ravel()
                continue
            for k in range(K):
                G[k::K] += X.T @ (X[:, :, None] * bends[:, None, k]).reshape(len(X), -1)
        return Moments(g, G)
