"""Labels: one of two classes, which the formulas read as y = ±1, or one of K.

`value` is the loss ℓ(y, f), `slope` its first derivative in f, and `bend` its second. Any other
method is a closed form that `fit` can use.
"""

import numpy as np
from scipy.special import expit, log_softmax, softmax

from ..._base.types import Array
from ._label_averages import expected_hinge, expected_logistic, logistic_terms
from ._label_targets import Binary, OneOfK, odds
from .base import Likelihood


class Logistic(Binary):
    """A label y = ±1, with p(y | f) = 1/(1 + exp(−yf))."""

    name, broadcasts = "logistic", True

    def value(self, f: Array, y: Array) -> Array:
        return np.logaddexp(0.0, -y * f)

    def slope(self, f: Array, y: Array) -> Array:
        return -y * expit(-(y * f))

    def bend(self, f: Array, y: Array) -> Array:
        return expit(y * f) * expit(-(y * f))

    def first_guess(self, y: Array, w: Array) -> tuple[float, Likelihood]:
        return float(np.log(odds(y, w))), self

    def terms(self, f: Array, y: Array) -> Array:
        return logistic_terms(f, y)

    def expected(self, m: Array, v: Array, y: Array) -> Array:
        return expected_logistic(m, v, y)

    def expected_prediction(self, m: Array, v: Array) -> Array:
        """The probability of the label +1 is the slope of the loss of the label −1."""
        return np.clip(self.expected(m, v, -np.ones(m.size))[1], 0.0, 1.0)

    def variance(self, f: Array) -> Array:
        return 4 * expit(f) * expit(-f)


class SmoothedHinge(Binary):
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
        return expected_hinge(m, v, y)


class Softmax(OneOfK):
    """One of K classes, with probabilities p ∝ exp(f). The formulas read y one-hot."""

    name, broadcasts = "softmax", True

    def value(self, f: Array, y: Array) -> Array:
        return -(y * log_softmax(f, axis=-1)).sum(axis=-1)

    def slope(self, f: Array, y: Array) -> Array:
        return softmax(f, axis=-1) - y

    def bend(self, f: Array, y: Array) -> Array:
        p = softmax(f, axis=-1)
        return p[..., :, None] * (np.eye(f.shape[-1]) - p[..., None, :])  # diag(p) − ppᵀ

    def bend_root(self, f: Array) -> Array:
        """R, with RRᵀ = `bend`: its column k is √pₖ (eₖ − p)."""
        p = softmax(f, axis=-1)
        return (np.eye(f.shape[-1]) - p[..., :, None]) * np.sqrt(p[..., None, :])

    def mean(self, f: Array) -> Array:
        return softmax(f, axis=-1)
