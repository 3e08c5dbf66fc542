"""The Gaussian over a path x₁, …, xₙ whose precision S is block tridiagonal.

    T = (xₜ, the lower triangle of xₜxₜᵀ, xₜ₊₁xₜᵀ),    λ = (Sm, −Sₜₜ/2 as in `full`, −Sₜ₊₁,ₜ)

It is the full Gaussian less the products of distant states. All but `fisher` and `quadrature`
take time and memory linear in n.
"""

from __future__ import annotations

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import lapack

from .._base import checks
from .._base.types import Array, Indices, Seed
from .base import ExponentialFamily
from .full import Gaussian, _pairs, _symmetric
from .gaussian import LOG_2PI


class GaussianChain(ExponentialFamily):
    """The member at λ, for n states of dimension d. Points are flattened paths."""

    def __init__(self, lam: ArrayLike, n: int, d: int) -> None:
        self._n, self._d = n, d
        i, j = self._products = _products(n, d)
        self._lam = checks.frozen(checks.vector("lam", lam, n * d + i.size))
        band = np.zeros((2 * d, n * d))
        band[i - j, j] = -self._lam[n * d :] * np.where(i == j, 2.0, 1.0)
        self._root, failed = lapack.dpbtrf(band, lower=True)  # S = LLᵀ, and L is banded too.
        if failed:
            raise checks.DomainError("the precision of the path is not positive definite.")
        self._mean = checks.frozen(self.solve(self._lam[: n * d]))

    def solve(self, x: Array) -> Array:
        """S⁻¹x, for a path of any shape."""
        return lapack.dpbtrs(self._root, x.ravel(), lower=True)[0].reshape(x.shape)

    @staticmethod
    def pack(linear: Array, diagonal: Array, below: Array) -> Array:
        """λ from Sm, a row for each state, and from the blocks Sₜₜ and Sₜ₊₁,ₜ."""
        i, j, multiplicity = _pairs(linear.shape[1])
        parts = linear, -diagonal[:, i, j] * multiplicity / 2, -below
        return np.concatenate([part.ravel() for part in parts])

    def covariances(self) -> tuple[Array, Array]:
        """Cov(xₜ) and Cov(xₜ₊₁, xₜ), by the smoother's backward pass."""
        i, j = self._products
        diagonal, below = self._blocks(self._root[i - j, j])
        # Lᵀ(x − m) is white noise ε, so xₜ − mₜ = Gₜ(xₜ₊₁ − mₜ₊₁) + Lₜₜ⁻ᵀεₜ.
        color = np.linalg.inv(np.tril(diagonal).swapaxes(1, 2))
        gains = -color[:-1] @ below.swapaxes(1, 2)
        own = color @ color.swapaxes(1, 2)
        for t in reversed(range(self._n - 1)):
            own[t] += gains[t] @ own[t + 1] @ gains[t].T
        return (own + own.swapaxes(1, 2)) / 2, own[1:] @ gains.swapaxes(1, 2)

    @property
    def mean(self) -> Array:
        return self._mean

    @property
    def natural_params(self) -> Array:
        return self._lam

    @property
    def expectation_params(self) -> Array:
        (own, cross), (i, j, _) = self.covariances(), _pairs(self._d)
        central = np.concatenate([np.zeros(self.mean.size), own[:, i, j].ravel(), cross.ravel()])
        return self.sufficient_statistics(self.mean) + central

    def with_natural_params(self, lam: ArrayLike) -> Self:
        return type(self)(lam, self._n, self._d)

    def with_expectation_params(self, mu: ArrayLike) -> Self:
        """Rebuild q(x₁) ∏ q(xₜ₊₁ | xₜ) by regressing each state on the one before."""
        mu, size = checks.vector("mu", mu, self._lam.size), self.mean.size
        m = mu[:size].reshape(self._n, self._d)
        own, cross = self._blocks((mu - self.sufficient_statistics(mu[:size]))[size:])
        try:
            slopes = np.linalg.solve(own[:-1], cross.swapaxes(1, 2)).swapaxes(1, 2)
            own[1:] -= slopes @ cross.swapaxes(1, 2)
            np.linalg.cholesky(own)
        except np.linalg.LinAlgError:
            raise checks.DomainError("mu must give a positive definite covariance.") from None
        diagonal = np.linalg.inv(own)
        below = -diagonal[1:] @ slopes
        diagonal[:-1] -= slopes.swapaxes(1, 2) @ below
        linear = np.einsum("tij,tj->ti", diagonal, m)
        linear[1:] += np.einsum("tij,tj->ti", below, m[:-1])
        linear[:-1] += np.einsum("tji,tj->ti", below, m[1:])
        return self.with_natural_params(self.pack(linear, diagonal, below))

    def sufficient_statistics(self, theta: ArrayLike) -> Array:
        theta, (i, j) = checks.points("theta", theta, self.mean.size), self._products
        return np.concatenate([theta, theta[..., i] * theta[..., j]], axis=-1)

    def log_partition(self) -> float:
        size = self.mean.size
        return float(self._lam[:size] @ self.mean - size) / 2 + self.entropy()

    def entropy(self) -> float:
        return self.mean.size * (1 + LOG_2PI) / 2 - float(np.log(self._root[0]).sum())

    def sample(self, n: int, rng: Seed) -> Array:
        noise = checks.generator(rng).standard_normal((checks.count("n", n, 0), self.mean.size))
        if not len(noise):
            return noise
        return self.mean + lapack.dtbtrs(self._root, noise.T, uplo="L", trans="T")[0].T

    def fisher(self) -> Array:
        size, (i, j) = self.mean.size, self._products
        kept = np.concatenate([np.arange(size), size + i * (i + 1) // 2 + j])
        return self._dense().fisher()[np.ix_(kept, kept)]

    def quadrature(self, n_points: int) -> tuple[Array, Array]:
        return self._dense().quadrature(n_points)

    def _dense(self) -> Gaussian:
        half = np.zeros((self.mean.size, self.mean.size))
        half[self._products] = -self._lam[self.mean.size :]
        return Gaussian(self.mean, precision=half + half.T)

    def _blocks(self, flat: Array) -> tuple[Array, Array]:
        """The diagonal blocks, made symmetric, and those below, from a number for each product."""
        n, d = self._n, self._d
        triangles, below = np.split(flat, [n * d * (d + 1) // 2])
        return _symmetric(triangles.reshape(n, -1), d), below.reshape(n - 1, d, d)


def _products(n: int, d: int) -> tuple[Indices, Indices]:
    """The positions i ≥ j in the flattened path of each product in T."""
    first, (i, j, _) = d * np.arange(n)[:, None], _pairs(d)
    k, m = np.indices((d, d)).reshape(2, -1)
    return np.append(first + i, first[1:] + k), np.append(first + j, first[:-1] + m)
