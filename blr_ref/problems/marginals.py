"""E[g(f, y)] for each row, when the model's output is f ~ N(m, v).

For a linear model these one-dimensional integrals are all that the rule needs. They are accurate to
about 1e-10 for any v, so that an objective and its gradient agree. Gauss–Hermite quadrature serves
a narrow Gaussian. A wide one's nodes would miss the bend of g, so its range is cut into panels.
"""

from collections.abc import Callable
from functools import cache

import numpy as np
from numpy.typing import NDArray

from .._base.types import Array, Indices

Terms = Callable[[Array, Array], Array]  # (f, y) of n rows -> several functions of them, (k, n)

# If g has a pole at distance d from the real line, n nodes err by about n! (v/d²)ⁿ.
_NODES_UP_TO = {2: 3e-6, 3: 1.3e-4, 4: 8e-4, 6: 4.5e-3, 8: 0.01, 12: 0.024, 20: 0.05, 32: 0.08}
NARROW = max(_NODES_UP_TO.values())
_EDGES = np.array([-13.0, -6.0, -3.0, 0.0, 3.0, 6.0, 13.0])  # in standard deviations
_TOLERANCE, _MOST_PANELS, _MOST_HALVINGS = 1e-11, 64, 45
_ROWS = 8192  # at a time, so that the working arrays stay in the processor's cache


def average(terms: Terms, m: Array, v: Array, y: Array, reach: float | None = None) -> Array:
    """E[terms(f, y)]. `reach` is the distance d, if it is known: it spares a trial of two rules."""
    if reach is None:
        return piecewise([_checked], [], terms, m, v, y)
    rules = [_hermite(n) for n in _NODES_UP_TO]
    limits = [ratio * reach**2 for ratio in _NODES_UP_TO.values()]
    return piecewise([*rules, _on_panels], limits, terms, m, v, y)


Rule = Callable[[Terms, Array, Array, Array], Array]


def piecewise(
    rules: list[Rule], limits: list[float], terms: Terms, m: Array, v: Array, y: Array
) -> Array:
    """Give each row to the first rule whose limit its variance keeps, or else to the last."""
    result = np.empty((len(terms(m[:1], y[:1])), len(m)))
    for start in range(0, len(m), _ROWS):
        block = slice(start, start + _ROWS)
        mean, variance, target, out = m[block], v[block], y[block], result[:, block]
        first, last = np.searchsorted(limits, [variance.min(), variance.max()])
        if first == last and not np.isnan(variance).any():
            out[:] = rules[first](terms, mean, variance, target)
            continue
        choice = np.searchsorted(limits, variance)
        for k in np.flatnonzero(np.bincount(choice)):
            rows = np.flatnonzero(choice == k)
            out[:, rows] = rules[k](terms, mean[rows], variance[rows], target[rows])
    return result


def _at(terms: Terms, f: Array, y: Array) -> Array:
    """The terms at f of shape (nodes, rows). They see one long vector, as formulas expect."""
    return terms(f.ravel(), np.concatenate([y] * len(f))).reshape(-1, *f.shape)


@cache
def _hermite(n: int) -> Rule:
    nodes, weights = np.polynomial.hermite_e.hermegauss(n)

    def rule(terms: Terms, m: Array, v: Array, y: Array) -> Array:
        return weights / weights.sum() @ _at(terms, m + np.sqrt(v) * nodes[:, None], y)

    return rule


def _differ(rough: Array, fine: Array) -> NDArray[np.bool_]:
    return np.count_nonzero(abs(rough - fine) > _TOLERANCE * (1 + abs(fine)), axis=0) > 0


def _checked(terms: Terms, m: Array, v: Array, y: Array) -> Array:
    """Trust Gauss–Hermite where two rules agree. One is odd, or both would miss a central step."""
    rough, fine = (_hermite(n)(terms, m, v, y) for n in (11, 20))
    if (wide := _differ(rough, fine)).any():
        fine[:, wide] = _on_panels(terms, m[wide], v[wide], y[wide])
    return fine


def _on_panels(terms: Terms, m: Array, v: Array, y: Array) -> Array:
    """Halve each panel until that changes its integral no more."""
    nodes, weights = _lobatto(13)

    def integral(rows: Indices, left: Array, width: Array) -> Array:
        z = left + width * nodes[:, None]
        values = _at(terms, m[rows] + np.sqrt(v[rows]) * z, y[rows])
        return weights @ (values * np.exp(-z * z / 2)) * width / np.sqrt(2 * np.pi)

    rows = np.repeat(np.arange(len(m)), len(_EDGES) - 1)
    left, width = np.tile(_EDGES[:-1], len(m)), np.tile(np.diff(_EDGES), len(m))
    whole = integral(rows, left, width)
    total = np.zeros((len(whole), len(m)))
    for halvings_left in reversed(range(_MOST_HALVINGS)):
        width = width / 2
        a, b = integral(rows, left, width), integral(rows, left + width, width)
        # A row with very many panels is chasing its own rounding errors.
        go = _differ(whole, a + b) & (np.bincount(rows)[rows] < _MOST_PANELS) & (halvings_left > 0)
        total += [np.bincount(rows[~go], term[~go], len(m)) for term in a + b]
        if not go.any():
            break
        whole, left = np.hstack([a[:, go], b[:, go]]), np.r_[left[go], (left + width)[go]]
        rows, width = np.tile(rows[go], 2), np.tile(width[go], 2)
    return total


@cache
def _lobatto(n: int) -> tuple[Array, Array]:
    """Nodes and weights on [0, 1]. The ends are nodes, so no kink can hide between two panels."""
    legendre = np.polynomial.Legendre.basis(n - 1)
    x = np.r_[-1.0, legendre.deriv().roots().real, 1.0]
    return (1 + x) / 2, 1 / (n * (n - 1) * legendre(x) ** 2)
