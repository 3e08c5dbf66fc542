"""E[ℓ], E[ℓ′] and E[ℓ″] of the hinge and the logistic loss, for f ~ N(m, v)."""

from functools import cache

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

    rules: list[Rule] = [_series(2), _series(6), by_nodes, _by_mixture]
    return piecewise(rules, [1.5e-3, 0.05, NARROW * 9], logistic_terms, m, v, y)


def logistic_terms(f: Array, y: Array) -> Array:
    """ℓ, ℓ′ and ℓ″ from one exponential, which is where a large fit spends its time."""
    z = np.minimum(y * f, 700.0)
    e = np.exp(-abs(z))
    p = 1 / (1 + e)
    return np.array([np.log1p(e) - np.minimum(z, 0), -y * p * np.maximum(e, z < 0), e * p * p])


@cache
def _series(order: int) -> Rule:
    """E[g] = Σₖ (v/2)ᵏ g⁽²ᵏ⁾/k! at the mean, up to this k.

    ℓ's even derivatives are polynomials in b = ℓ″, because b′ = b(1 − 2p), and so the second
    derivative of bʲ is j²bʲ − j(4j + 2)bʲ⁺¹.
    """
    j = np.arange(1.0, order + 2)
    twice = np.diag(j**2) - np.diag((j * (4 * j + 2))[:-1], 1)
    even = np.array([np.linalg.matrix_power(twice, k)[0] for k in range(order + 1)])
    factors = 1 / np.cumprod(2 * j[:-1])[:, None]
    # For the loss, the slope and the bend: the coefficient of vᵏbʲ, with both powers from 1 on
    table = np.vstack([factors * even[:-1], factors * even[:-1] * j, factors * even[1:]])

    def rule(terms: Terms, m: Array, v: Array, y: Array) -> Array:
        result = terms(m, y)
        by_power = (table @ _powers(result[2], order + 1)).reshape(3, order, -1)
        corrections = np.einsum("tkn,kn->tn", by_power, _powers(v, order))
        corrections[1] *= -(y + 2 * result[1])  # 1 − 2p
        return result + corrections

    return rule


def _powers(x: Array, highest: int) -> Array:
    powers = np.empty((highest, len(x)))
    powers[0] = x
    for k in range(1, highest):
        np.multiply(powers[k - 1], x, out=powers[k])
    return powers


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
