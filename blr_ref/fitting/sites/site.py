"""At the rule's fixed point a posterior is its prior plus one site for each row: λ = λ₀ + Σ ηᵢ.

A site is a Gaussian-shaped approximation t(θ) of a likelihood, with ηᵢ = −∇_μ E_q[ℓᵢ]. Its constant
makes E_q[log t] the expected log likelihood, so that log ∫ prior · t is the evidence bound. Sites
multiply by adding. Constants are of y in the data's units, as `Posterior.elbo` is.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..._base.types import Array
from ...families.gaussian import LOG_2PI, GaussianFamily
from ...problems.prior import Prior
from ...rule.iterate import factorise
from ..units import Units, recoding, same_units


@dataclass(frozen=True)
class Site:
    """log t(θ) = constant + linear·θ − θᵀ precision θ/2. The precision need not be positive."""

    constant: float
    linear: Array
    precision: Array  # a matrix, or its diagonal

    @classmethod
    def of_gaussian(cls, q: GaussianFamily | Prior) -> Site:
        """The density of q."""
        linear = _times(q.precision, q.mean)
        log_det = factorise(q.precision).log_det()
        constant = float(log_det - q.mean.size * LOG_2PI - q.mean @ linear) / 2
        return cls(constant, linear, q.precision)

    @classmethod
    def of_posterior(cls, q: GaussianFamily, prior: Prior, bound: float) -> Site:
        """The sum of the sites of all the rows fitted: q/prior, times the evidence."""
        return (cls.of_gaussian(q) - cls.of_gaussian(prior)).plus(bound)

    @classmethod
    def around(cls, m: Array, value: float, g: Array, G: Array) -> Site:
        """For a loss with this value, slope and curvature at m: precision G, linear term Gm − g."""
        return cls(float(g @ m - m @ _times(G, m) / 2 - value), _times(G, m) - g, G)

    def log(self, theta: Array) -> float:
        return self.constant + float(theta @ (self.linear - _times(self.precision, theta) / 2))

    def slope(self, theta: Array) -> Array:
        """Of the loss, −log t."""
        return _times(self.precision, theta) - self.linear

    def spread(self, q: GaussianFamily) -> float:
        """tr(GΣ), which is twice what q's spread adds to the expected loss."""
        if self.precision.ndim == q.curvature_ndim == 2:
            return float(np.vdot(self.precision, q.covariance))
        return float(self.diagonal @ q.factorised.variances())

    def __add__(self, other: Site) -> Site:
        same = self.precision.ndim == other.precision.ndim
        precision = self.precision + other.precision if same else self.matrix + other.matrix
        return Site(self.constant + other.constant, self.linear + other.linear, precision)

    def __mul__(self, factor: float) -> Site:
        return Site(factor * self.constant, factor * self.linear, factor * self.precision)

    def __sub__(self, other: Site) -> Site:
        return self + other * -1.0

    def plus(self, constant: float) -> Site:
        return Site(self.constant + constant, self.linear, self.precision)

    @property
    def matrix(self) -> Array:
        return self.precision if self.precision.ndim == 2 else np.diag(self.precision)

    @property
    def diagonal(self) -> Array:
        return self.precision.diagonal() if self.precision.ndim == 2 else self.precision

    def normalised(self) -> tuple[Prior, float]:
        """t/∫t and log ∫t. A DomainError if the precision is not positive."""
        gaussian = Prior(factorise(self.precision).solve(self.linear), self.precision)
        return gaussian, float(self.constant - Site.of_gaussian(gaussian).constant)

    def best(self, family: type[GaussianFamily]) -> tuple[GaussianFamily, float]:
        """The family's closest q to t, and its bound on log ∫t."""
        exact, log_total = self.normalised()
        best = family(exact.mean, precision=exact.curvature(exact.mean.size, family.curvature_ndim))
        return best, log_total + (
            factorise(self.precision).log_det() - best.factorised.log_det()
        ) / 2

    def flattened(self, m: Array) -> Site:
        """With no downward curvature, and the same value and slope at m."""
        if self.precision.ndim == 1:
            D = np.maximum(-self.precision, 0)
        else:
            values, V = np.linalg.eigh(-self.precision)
            D = V * np.maximum(values, 0) @ V.T
        return self + Site.around(m, 0.0, 0 * m, (D + D.T) / 2)

    def carried(self, old: Units, new: Units, outputs: int = 1) -> Site:
        """The same function of a linear model's outputs, in other units: t(Aθ + b)."""
        if same_units(old, new):
            return self
        T = recoding(old, new)
        M = np.zeros((len(T) + 1, T.shape[1]))  # (z_new, 1) = M (z_old, 1)
        M[:-1, :-1] = T[:, :-1] * old.x_scale / new.x_scale[:, None]
        M[:-1, -1], M[-1, -1] = (T @ np.append(old.x_center, 1) - new.x_center) / new.x_scale, 1
        A = np.kron(M.T * (new.y_scale / old.y_scale), np.eye(outputs))
        b = np.zeros(len(A))
        b[-outputs:] = (new.y_center - old.y_center) / old.y_scale
        pull, S = _times(self.precision, b), A.T @ self.matrix @ A
        constant = self.constant + float(b @ (self.linear - pull / 2))
        return Site(constant, (self.linear - pull) @ A, (S + S.T) / 2)


def _times(S: Array, x: Array) -> Array:
    return S @ x if S.ndim == 2 else S * x
