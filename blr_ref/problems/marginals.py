"""E[ℓ], E[ℓ′] and E[ℓ″] of one example's loss, when the model's output is f ~ N(m, v).

For a linear model these one-dimensional integrals are all that the rule needs. Each function takes
vectors (m, v, y) and returns the three as rows, accurate to about 1e-13 for any v, so that an
objective and its gradient agree.
"""

import numpy as np
from scipy.special import ndtr

from .._base.types import Array
from .likelihoods import Logistic, Poisson, Squared


def _ramp(shift: Array, std: Array) -> tuple[Array, Array, Array]:
    """E[max(u, 0)] for u ~ N(shift, std²), and its first two derivatives in the shift."""
    z = shift / std
    above, density = ndtr(z), np.exp(-0.5 * z * z) * (2 * np.pi) ** -0.5
    return shift * above + std * density, above, density / std


def _expected_squared(m: Array, v: Array, y: Array) -> Array:
    of = Squared()
    return np.array([of.value(m, y) + v / 2, of.slope(m, y), of.bend(m, y)])


def _expected_poisson(m: Array, v: Array, y: Array) -> Array:
    of, f = Poisson(), m + v / 2  # E[exp(f)] is exp of this.
    return np.array([of.value(f, y) + y * v / 2, of.slope(f, y), of.bend(f, y)])


def _expected_hinge(m: Array, v: Array, y: Array) -> Array:
    """The smoothed hinge of z = yf is (max(1 − z, 0)² − max(−z, 0)²)/2."""
    std, terms = np.sqrt(np.maximum(v, 1e-200)), []
    for shift in (1 - y * m, -y * m):
        ramp, above, _ = _ramp(shift, std)
        terms.append(np.array([(shift * ramp + v * above) / 2, -y * ramp, above]))
    return terms[0] - terms[1]


def _logistic_as_gaussians() -> tuple[Array, Array]:
    """Scales and weights of the centred Gaussians that mix to the logistic distribution.

    Half the scale has Kolmogorov's distribution. Its density in log(scale) dies off so fast both
    ways that the trapezoid rule needs only two dozen nodes.
    """
    scales, k = np.exp(np.arange(-7, 16) * 0.15), np.arange(1, 50)[:, None]
    weights = ((-1.0) ** (k - 1) * (k * scales) ** 2 * np.exp(-((k * scales) ** 2) / 2)).sum(axis=0)
    return scales, weights / weights.sum()


_SCALES, _SHARES = _logistic_as_gaussians()
_NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(6)


def expected_logistic(m: Array, v: Array, y: Array) -> Array:
    """Gauss–Hermite quadrature serves a narrow Gaussian, but a wide one's nodes miss ℓ's bend.

    There we use ℓ = E[max(ε − yf, 0)] for a logistic ε, which is a mixture of Gaussians.
    """
    result, columns, narrow = np.empty((3, m.size)), np.array([m, v, y])[..., None], v < 0.01
    if narrow.any():
        mean, variance, sign = columns[:, narrow]
        f = mean + np.sqrt(variance) * _NODES
        of = Logistic()
        terms = [of.value(f, sign), of.slope(f, sign), of.bend(f, sign)]
        result[:, narrow] = np.array(terms) @ (_WEIGHTS / _WEIGHTS.sum())

    mean, variance, sign = columns[:, ~narrow]
    value, slope, bend = _ramp(-sign * mean, np.sqrt(variance + _SCALES**2))
    result[:, ~narrow] = value @ _SHARES, -y[~narrow] * (slope @ _SHARES), bend @ _SHARES
    return result


def expected_sigmoid(m: Array, v: Array) -> Array:
    """The probability of the label +1, which is the slope of the logistic loss of the label −1."""
    return np.clip(expected_logistic(m, v, -np.ones(m.size))[1], 0.0, 1.0)


EXPECTED = {
    "squared": _expected_squared,
    "logistic": expected_logistic,
    "smoothed_hinge": _expected_hinge,
    "poisson": _expected_poisson,
}
