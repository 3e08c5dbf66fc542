"""E[ℓ], E[ℓ′] and E[ℓ″] of one example's loss, when the model's output is f ~ N(m, v).

For a linear model these one-dimensional integrals are all that the rule needs. Each function takes
vectors (m, v, y) and returns the three as rows, accurate to about 1e-13 for any v, so that an
objective and its gradient agree.
"""

from typing import Any

import numpy as np

from ._types import Array
from .likelihoods import (
    _logistic,
    _logistic_bend,
    _logistic_slope,
    _poisson,
    _squared,
    _squared_bend,
    _squared_slope,
)


def _normal(z: Array) -> Array:
    return np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi)


def _ramp(shift: Any, std: Any) -> tuple[Array, Array, Array]:
    """E[max(u, 0)] for u ~ N(shift, std²), and its first two derivatives in the shift."""
    from scipy.special import ndtr

    above, density = ndtr(shift / std), _normal(shift / std)
    return shift * above + std * density, above, density / std


def _expected_squared(m: Array, v: Array, y: Array) -> Array:
    return np.array([_squared(m, y) + v / 2, _squared_slope(m, y), _squared_bend(m, y)])


def _expected_poisson(m: Array, v: Array, y: Array) -> Array:
    rate = np.exp(m + v / 2)
    return np.array([_poisson(m + v / 2, y) + y * v / 2, rate - y, rate])


def _expected_hinge(m: Array, v: Array, y: Array) -> Array:
    """The smoothed hinge of z = yf is (max(1 − z, 0)² − max(−z, 0)²)/2."""
    std, terms = np.sqrt(np.maximum(v, 1e-200)), []
    for shift in (1 - y * m, -y * m):
        ramp, above, _ = _ramp(shift, std)
        terms.append(np.array([(shift * ramp + v * above) / 2, -y * ramp, above]))
    return terms[0] - terms[1]


_HERMITE = np.polynomial.hermite_e.hermegauss(6)
_SPACING = 0.5
_NARROW, _WIDE = _SPACING * np.arange(-18, 19), _SPACING * np.arange(-80, 81)


def _expected_logistic(m: Array, v: Array, y: Array) -> Array:
    """Gauss–Hermite nodes of a wide Gaussian step over the bend of ℓ.

    But ℓ = E[max(ε − yf, 0)] for a logistic variable ε, so either f or ε can be integrated first.
    The trapezoid rule takes the narrower of the two, along which the rest is smooth.
    """
    result, columns = np.empty((3, m.size)), np.array([m, np.sqrt(v), y])[..., None]
    tiny, wide = v < 0.01, v > 1
    for rows, nodes, weights in (tiny, *_HERMITE), (~tiny & ~wide, _NARROW, _normal(_NARROW)):
        mean, std, sign = columns[:, rows]
        f = mean + std * nodes
        terms = [of(f, sign) for of in (_logistic, _logistic_slope, _logistic_bend)]
        result[:, rows] = np.array(terms) @ (weights / weights.sum())

    mean, std, sign = columns[:, wide]
    result[:, wide] = np.array(_ramp(_WIDE - sign * mean, std)) @ _logistic_bend(_WIDE, 1.0)
    result[:, wide] *= _SPACING
    result[1, wide] *= -y[wide]
    return result


EXPECTED = {
    "squared": _expected_squared,
    "logistic": _expected_logistic,
    "smoothed_hinge": _expected_hinge,
    "poisson": _expected_poisson,
}
