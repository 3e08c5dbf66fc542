"""The probit: a label that tells on which side of zero f falls, after Gaussian noise."""

import numpy as np
from scipy.special import erfcx, log_ndtr, ndtr, ndtri

from ..._base.types import Array
from ..marginals import average
from ._label_targets import Binary, odds
from .base import Likelihood


class Probit(Binary):
    """A label y = ±1, with p(y | f) = Φ(yf), the standard normal distribution function."""

    name, broadcasts = "probit", True

    def value(self, f: Array, y: Array) -> Array:
        return -log_ndtr(y * f)

    def slope(self, f: Array, y: Array) -> Array:
        return -y * np.sqrt(2 / np.pi) / erfcx(-y * f / np.sqrt(2))  # φ/Φ, with no 0/0

    def bend(self, f: Array, y: Array) -> Array:
        slope, z = self.slope(f, y), y * f
        u = np.minimum(z, -200.0) ** -2.0  # Below −200, slope − f cancels, and a series is exact.
        return np.where(z < -200, 1 - u + 6 * u * u, slope * (slope - f))

    def first_guess(self, y: Array, w: Array) -> tuple[float, Likelihood]:
        return float(ndtri(1 / (1 + 1 / odds(y, w)))), self

    def expected(self, m: Array, v: Array, y: Array) -> Array:
        return average(self.terms, m, v, y, reach=2.8)  # Φ's nearest zeros are 1.9 ± 2.8i.

    def expected_prediction(self, m: Array, v: Array) -> Array:
        return ndtr(m / np.sqrt(1 + v))

    def variance(self, f: Array) -> Array:
        return 4 * ndtr(f) * ndtr(-f)
