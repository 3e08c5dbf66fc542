"""Labels: one of two classes, which the formulas read as y = ±1, or one of K."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import erfcx, expit, log_ndtr, log_softmax, ndtr, ndtri, softmax

from ..._base.types import Array
from ..marginals import average
from ._logistic_averages import expected_logistic, ramp
from .base import Likelihood, numbers


class _Binary(Likelihood):
    n_classes = 2

    def targets(self, y: ArrayLike, shape: tuple[int, ...]) -> Array:
        y = numbers(y, shape)
        if not (((y == 0) | (y == 1)).all() or (abs(y) == 1).all()):
            raise ValueError(
                f"y must hold the labels 0/1 or -1/+1 for likelihood={self.name or self!r}, but "
                f"holds {np.unique(y)[:6].tolist()}. Recode it, as in y == positive_label."
            )
        return np.where(y == 1, 1.0, -1.0)

    def prediction(self, f: Array) -> Array:
        """The probability of +1: exp(−ℓ), normalised over the two labels."""
        return expit(self.value(f, -np.ones_like(f)) - self.value(f, np.ones_like(f)))

    def mean(self, f: Array) -> Array:
        return 2 * self.prediction(f) - 1


def _odds(y: Array, w: Array) -> float:
    """Of the label +1, with half an example added to each class."""
    return float((w @ (y > 0) + 0.5) / (w @ (y < 0) + 0.5))


class Logistic(_Binary):
    """A label y = ±1, with p(y | f) = 1/(1 + exp(−yf))."""

    name, broadcasts = "logistic", True

    def value(self, f: Array, y: Array) -> Array:
        return np.logaddexp(0.0, -y * f)

    def slope(self, f: Array, y: Array) -> Array:
        return -y * expit(-(y * f))

    def bend(self, f: Array, y: Array) -> Array:
        return expit(y * f) * expit(-(y * f))

    def first_guess(self, y: Array, w: Array) -> tuple[float, Likelihood]:
        return float(np.log(_odds(y, w))), self

    def terms(self, f: Array, y: Array) -> Array:
        """All three from one exponential, which is where a large fit spends its time."""
        z = np.minimum(y * f, 700.0)
        e = np.exp(-abs(z))
        p = 1 / (1 + e)
        return np.array([np.log1p(e) - np.minimum(z, 0), -y * p * np.maximum(e, z < 0), e * p * p])

    def expected(self, m: Array, v: Array, y: Array) -> Array:
        return expected_logistic(self.terms, m, v, y)

    def expected_prediction(self, m: Array, v: Array) -> Array:
        """The probability of the label +1 is the slope of the loss of the label −1."""
        return np.clip(self.expected(m, v, -np.ones(m.size))[1], 0.0, 1.0)

    def variance(self, f: Array) -> Array:
        return 4 * expit(f) * expit(-f)


class Probit(_Binary):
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
        return float(ndtri(1 / (1 + 1 / _odds(y, w)))), self

    def expected(self, m: Array, v: Array, y: Array) -> Array:
        return average(self.terms, m, v, y, reach=2.8)  # Φ's nearest zeros are 1.9 ± 2.8i.

    def expected_prediction(self, m: Array, v: Array) -> Array:
        return ndtr(m / np.sqrt(1 + v))

    def variance(self, f: Array) -> Array:
        return 4 * ndtr(f) * ndtr(-f)


class SmoothedHinge(_Binary):
    """The support-vector machine's loss of the margin z = yf (the report, §3.1).

    It is ½ − z below 0, (1 − z)²/2 on [0, 1), and 0 above.
    """

    name, broadcasts, is_probability = "smoothed_hinge", True, False

    def value(self, f: Array, y: Array) -> Array:
        z = y * f
        return np.where(z < 0, 0.5 - z, np.maximum(1 - z, 0.0) ** 2 / 2)

    def slope(self, f: Array, y: Array) -> Array:
        return -y * np.minimum(np.maximum(1.0 - y * f, 0.0), 1.0)

    def bend(self, f: Array, y: Array) -> Array:
        return 1.0 * ((y * f >= 0.0) & (y * f < 1.0))

    def expected(self, m: Array, v: Array, y: Array) -> Array:
        """The loss is (max(1 − z, 0)² − max(−z, 0)²)/2."""
        std, halves = np.sqrt(np.maximum(v, 1e-200)), []
        for shift in (1 - y * m, -y * m):
            mean, above, _ = ramp(shift, std)
            halves.append(np.array([(shift * mean + v * above) / 2, -y * mean, above]))
        return halves[0] - halves[1]


class Softmax(Likelihood):
    """One of K classes, with probabilities p ∝ exp(f). The formulas read y one-hot."""

    name, broadcasts, n_classes = "softmax", True, None

    def value(self, f: Array, y: Array) -> Array:
        return -(y * log_softmax(f, axis=-1)).sum(axis=-1)

    def slope(self, f: Array, y: Array) -> Array:
        return softmax(f, axis=-1) - y

    def bend(self, f: Array, y: Array) -> Array:
        p = softmax(f, axis=-1)
        return p[..., :, None] * (np.eye(f.shape[-1]) - p[..., None, :])  # diag(p) − ppᵀ

    def targets(self, y: ArrayLike, shape: tuple[int, ...]) -> Array:
        y = numbers(y, shape[:1])
        if len(shape) == 1:
            raise ValueError(
                "likelihood='softmax' needs a model with one output for each class, but this has "
                "one. Add outputs, or use likelihood='logistic'."
            )
        if (wrong := y[~np.isin(y, np.arange(shape[1]))]).size:
            raise ValueError(
                f"y must hold the classes 0 to {shape[1] - 1}, one for each output of the model, "
                f"but holds {wrong[0]:g}. Recode it, as with numpy.unique(y, return_inverse=True)."
            )
        return 1.0 * (y[:, None] == np.arange(shape[1]))

    def mean(self, f: Array) -> Array:
        return softmax(f, axis=-1)
