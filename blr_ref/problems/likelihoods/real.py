"""Real targets: y is f plus noise."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betaln, ndtr, stdtr

from ..._base import checks
from ..._base.types import Array
from ..marginals import average
from .base import Likelihood, numbers


class _Real(Likelihood):
    in_units_of_y = True

    def targets(self, y: ArrayLike, shape: tuple[int, ...]) -> Array:
        return numbers(y, shape)


class Squared(_Real):
    """Gaussian noise, whose precision is the example's weight."""

    name, broadcasts, is_conjugate = "squared", True, True

    def value(self, f: Array, y: Array) -> Array:
        return (f - y) ** 2 / 2

    def slope(self, f: Array, y: Array) -> Array:
        return f - y

    def bend(self, f: Array, y: Array) -> Array:
        return 1.0 + 0.0 * f

    def log_constant(self, weights: Array, n_outputs: int) -> float:
        return n_outputs * float(np.log(weights[weights > 0] / (2 * np.pi)).sum()) / 2

    def expected(self, m: Array, v: Array, y: Array) -> Array:
        return np.array([self.value(m, y) + v / 2, self.slope(m, y), self.bend(m, y)])

    def variance(self, f: Array) -> Array:
        return np.ones_like(f)

    def cdf(self, f: Array, y: Array) -> Array:
        return ndtr(y - f)


class GaussianNoise(_Real):
    """Gaussian noise of precision β, with all its constants, so that β can be learned."""

    name, broadcasts, is_conjugate = "squared", True, True

    def __init__(self, noise_precision: float = 1.0) -> None:
        self.dispersion = {"noise_precision": checks.positive("noise_precision", noise_precision)}

    @property
    def beta(self) -> float:
        return self.dispersion["noise_precision"]

    def value(self, f: Array, y: Array) -> Array:
        return (self.beta * (f - y) ** 2 + np.log(2 * np.pi / self.beta)) / 2

    def slope(self, f: Array, y: Array) -> Array:
        return self.beta * (f - y)

    def bend(self, f: Array, y: Array) -> Array:
        return np.full(np.shape(f), self.beta)

    def as_weighted(self) -> tuple[Likelihood, float, float]:
        return Squared(), self.beta, float(np.log(2 * np.pi / self.beta)) / 2

    @property
    def dispersion_powers(self) -> dict[str, int]:
        return {"noise_precision": -2}

    @property
    def dispersion_bounds(self) -> dict[str, tuple[float, float]]:
        return {"noise_precision": (1e-6, 1e24)}

    def first_guess(self, y: Array, w: Array) -> tuple[float, Likelihood]:
        mean = float(np.average(y, weights=w))
        variance = np.average((y - mean) ** 2, weights=w)
        return mean, self.with_dispersion(noise_precision=1 / (variance or 1.0))

    def expected(self, m: Array, v: Array, y: Array) -> Array:
        return np.array([self.value(m, y) + self.beta * v / 2, self.slope(m, y), self.bend(m, y)])

    def expected_prediction(self, m: Array, v: Array) -> Array:
        return m

    def variance(self, f: Array) -> Array:
        return np.full(np.shape(f), 1 / self.beta)

    def cdf(self, f: Array, y: Array) -> Array:
        return ndtr((y - f) * self.beta**0.5)


class StudentT(_Real):
    """Noise with heavy tails: (y − f)/scale has Student's t distribution with ν = dof.

    The slope fades far from y, so an outlier pulls little. There the bend is negative.
    """

    name, broadcasts = "student_t", True

    def __init__(self, scale: float = 1.0, dof: float = 4.0) -> None:
        self.dispersion = dict(
            scale=checks.positive("scale", scale), dof=checks.positive("dof", dof)
        )

    @property
    def nu(self) -> float:
        return self.dispersion["dof"]

    @property
    def a(self) -> float:
        """scale · √ν. The density is proportional to (a² + (f − y)²)^(−(ν + 1)/2)."""
        return self.dispersion["scale"] * self.nu**0.5

    def value(self, f: Array, y: Array) -> Array:
        a, nu = self.a, self.nu
        return (nu + 1) / 2 * np.log1p(((f - y) / a) ** 2) + np.log(a) + betaln(nu / 2, 0.5)

    def slope(self, f: Array, y: Array) -> Array:
        return (self.nu + 1) * (f - y) / (self.a**2 + (f - y) ** 2)

    def bend(self, f: Array, y: Array) -> Array:
        a2, r2 = self.a**2, (f - y) ** 2
        return (self.nu + 1) * (a2 - r2) / (a2 + r2) / (a2 + r2)

    @property
    def dispersion_powers(self) -> dict[str, int]:
        return {"scale": 1, "dof": 0}

    @property
    def dispersion_bounds(self) -> dict[str, tuple[float, float]]:
        return {"scale": (1e-9, 1e3), "dof": (0.5, 1e3)}

    def first_guess(self, y: Array, w: Array) -> tuple[float, Likelihood]:
        def median(x: Array) -> float:
            order = np.argsort(x)
            return float(x[order[np.searchsorted(np.cumsum(w[order]), w.sum() / 2)]])

        centre = median(y)
        return centre, self.with_dispersion(scale=1.5 * median(abs(y - centre)) or 1.0)

    def expected(self, m: Array, v: Array, y: Array) -> Array:
        return average(self.terms, m, v, y, reach=self.a)

    def expected_prediction(self, m: Array, v: Array) -> Array:
        return m

    def variance(self, f: Array) -> Array:
        return np.full(np.shape(f), self.a**2 / (self.nu - 2) if self.nu > 2 else np.inf)

    def cdf(self, f: Array, y: Array) -> Array:
        return stdtr(self.nu, (y - f) / self.dispersion["scale"])
