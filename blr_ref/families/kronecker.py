"""A Gaussian that is diagonal in a Kronecker eigenbasis, matrix by matrix (lesson 52).

A weight matrix W of shape a × b has orthogonal axes U and V, and the precision

    S = (U ⊗ V) diag(s) (U ⊗ V)ᵀ,    so that    W = M + U(Z/√s)Vᵀ  for standard normal Z.

It holds a² + b² + ab numbers, where S has a²b². A matrix normal is the case sᵢⱼ = αᵢβⱼ.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .._base import checks
from .._base.immutable import Immutable
from .._base.matrices import Shapes, join, split
from .._base.types import Array, Seed
from .diagonal import DiagonalGaussian
from .gaussian import LOG_2PI


class Basis(NamedTuple):
    """The axes U and V of each matrix. Its methods take a flat θ, or a stack of them."""

    axes: tuple[tuple[Array, Array], ...]

    @classmethod
    def standard(cls, shapes: Shapes) -> "Basis":
        return cls(tuple((np.eye(a), np.eye(b)) for a, b in shapes))

    @property
    def shapes(self) -> Shapes:
        return [(len(U), len(V)) for U, V in self.axes]

    def into(self, theta: Array) -> Array:
        """UᵀWV, which is (U ⊗ V)ᵀθ."""
        pairs = zip(self.axes, split(theta, self.shapes), strict=True)
        return join([U.T @ W @ V for (U, V), W in pairs])

    def back(self, z: Array) -> Array:
        """UZVᵀ."""
        pairs = zip(self.axes, split(z, self.shapes), strict=True)
        return join([U @ Z @ V.T for (U, V), Z in pairs])

    def squared(self) -> "Basis":
        """With each entry squared, `into` and `back` carry a diagonal matrix's diagonal."""
        return Basis(tuple((U * U, V * V) for U, V in self.axes))

    def diagonal(self, s: Array) -> Array:
        """The diagonal, in these axes, of the matrix diag(s)."""
        return s if s.min() == s.max() else self.squared().into(s)


class KroneckerGaussian(Immutable):
    """N(m, S⁻¹), given by its `mean`, the `basis` of S's eigenvectors, and their `eigenvalues`."""

    def __init__(self, mean: Array, basis: Basis, eigenvalues: Array) -> None:
        self.mean, self.basis = checks.frozen(mean), basis
        self.eigenvalues = checks.frozen(eigenvalues)

    def __repr__(self) -> str:
        return f"KroneckerGaussian({self.mean!r}, shapes={self.basis.shapes})"

    @property
    def std(self) -> Array:
        """The standard deviation of each coordinate."""
        return np.sqrt(self.basis.squared().back(1 / self.eigenvalues))

    def sample(self, n: int, rng: Seed) -> Array:
        """Draw n points, one a row."""
        noise = checks.generator(rng).standard_normal((checks.count("n", n, 0), self.mean.size))
        return self.mean + self.basis.back(noise / np.sqrt(self.eigenvalues))

    def solve(self, g: ArrayLike) -> Array:
        """S⁻¹g, for a vector or for each row of a matrix."""
        g = checks.points("g", g, self.mean.size)
        return self.basis.back(self.basis.into(g) / self.eigenvalues)

    def log_pdf(self, theta: ArrayLike) -> Array:
        """log q(θ), for one point or for each row of a stack."""
        z = self.basis.into(checks.points("theta", theta, self.mean.size) - self.mean)
        return np.asarray((self.mean.size - z**2 @ self.eigenvalues) / 2 - self.entropy())

    def entropy(self) -> float:
        """A rotation keeps volumes, so this is the entropy of a diagonal Gaussian."""
        return float(np.sum(1 + LOG_2PI - np.log(self.eigenvalues)) / 2)

    def kl(self, other: "KroneckerGaussian | DiagonalGaussian") -> float:
        """KL(self ‖ other), to a diagonal Gaussian or to one of these with the same matrices."""
        if isinstance(other, DiagonalGaussian) and other.mean.size == self.mean.size:
            other = KroneckerGaussian(
                other.mean, Basis.standard(self.basis.shapes), other.precision
            )
        if not isinstance(other, KroneckerGaussian) or other.basis.shapes != self.basis.shapes:
            raise ValueError(
                f"other must be a DiagonalGaussian of {self.mean.size} parameters, or have the "
                f"matrices {self.basis.shapes}. For any other, average log_pdf over samples."
            )
        pairs = zip(other.basis.axes, self.basis.axes, strict=True)
        turn = Basis(tuple((P.T @ U, Q.T @ V) for (P, Q), (U, V) in pairs))
        trace = turn.squared().into(other.eigenvalues) @ (1 / self.eigenvalues)  # tr(S_other Σ)
        return float(trace / 2 - other.log_pdf(self.mean) - self.entropy())
