"""E[ℓ], E[ℓ′] and E[ℓ″] of the hinge and the logistic loss, for f ~ N(m, v)."""

import numpy as np
from scipy.special import ndtr

from ..._base.types import Array
from ..marginals import NARROW, Rule, Terms, average, piecewise


def expected_hinge(m: Array, v: Array, y: Array) -> Array:
    """The loss is (max(1 − z, 0)² − max(−z, 0)²)/2."""
    std, halves = np.sqrt(np.maximum(v, 1e-200)), []
    for shift in (1 - y * m, -y * m):
        mean, above, _ = _ramp(shift, std)
        halves.append(np.array([(shift * mean + v * above) / 2, -y * mean, above]))
    return halves[0] - halves[1]


def expected_logistic(m: Array, v: Array, y: Array) -> Array:
    """Each row takes the cheapest rule that is exact enough at its variance."""

    def by_nodes(terms: Terms, m: Array, v: Array, y: Array) -> Array:
        return average(terms, m, v, y, np.pi)

    rules: list[Rule] = [_by_series, by_nodes, _by_mixture]
    return piecewise(rules, [1.5e-3, NARROW * 9], logistic_terms, m, v, y)


def logistic_terms(f: Array, y: Array) -> Array:
    """ℓ, ℓ′ and ℓ″ from one exponential, which is where a large fit spends its time."""
    z = np.minimum(y * f, 700.0)
    e = np.exp(-abs(z))
    p = 1 / (1 + e)
    return np.array([np.log1p(e) - np.minimum(z, 0), -y * p * np.maximum(e, z < 0), e * p * p])


def _by_series(terms: Terms, m: Array, v: Array, y: Array) -> Array:
    """E[g] = g + v g″/2 + v² g⁗/8 at the mean, where each derivative follows from ℓ′ and b = ℓ″."""
    result = terms(m, y)
    b = result[2]
    first, second = v * b / 2, v * v * b / 8
    result[0] += first + second * (1 - 6 * b)
    result[1] -= (y + 2 * result[1]) * (first + second * (1 - 12 * b))
    result[2] += first * (1 - 6 * b) + second * (1 + b * (120 * b - 30))
    return result


def _by_mixture(terms: Terms, m: Array, v: Array, y: Array) -> Array:
    """ℓ = E[max(ε − yf, 0)] for a logistic ε, which is a mixture of Gaussians."""
    value, slope, bend = _ramp(-(y * m)[:, None], np.sqrt(v[:, None] + _SCALES**2))
    return np.array([value @ _SHARES, -y * (slope @ _SHARES), bend @ _SHARES])


def _ramp(shift: Array, std: Array) -> tuple[Array, Array, Array]:
    """E[max(u, 0)] for u ~ N(shift, std²), and its first two derivatives in the shift."""
    z = shift / std
    above, density = ndtr(z), np.exp(-0.5 * z * z) * (2 * np.pi) ** -0.5
    return shift * above + std * density, above, density / std


def _logistic_as_gaussians() -> tuple[Array, Array]:
    """Scales and weights of the centred Gaussians that mix to the logistic distribution.

    Half the scale has Kolmogorov's distribution. Its density in log(scale) dies off so fast both
    ways that the trapezoid rule needs only two dozen nodes.
    """
    scales, k = np.exp(np.arange(-7, 16) * 0.15), np.arange(1, 50)[:, None]
    weights = ((-1.0) ** (k - 1) * (k * scales) ** 2 * np.exp(-((k * scales) ** 2) / 2)).sum(axis=0)
    return scales, weights / weights.sum()


_SCALES, _SHARES = _logistic_as_gaussians()
