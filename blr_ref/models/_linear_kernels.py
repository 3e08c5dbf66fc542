"""The kernels of a linear model with one output, one for each shape of problem.

Each finds the outputs f = xᵀθ, turns them into the two `_coefficients`, and sums x and xxᵀ with
those. `add_average` averages over many θ and runs along all the examples. A minibatch has few
examples, so it runs along the parameters. `to_slopes` keeps each θ apart, for Stein's identity.
"""

from typing import Any

import numpy as np

from .._kernels.jit import allocating, compiled_as, formula
from .._kernels.loops import (
    add_scaled,
    exchange,
    fill,
    identity,
    row_products,
    set_all,
    square,
    sum_rows,
    times,
)
from .._kernels.products import product, product_transpose
from .._types import Array, Indices
from ._curvature import Parts
from ._examples import Source

_AT_ONCE = 32  # θ whose outputs on a tile fit the processor's cache
_OUTPUTS, _TARGETS, _WEIGHTS = 2, 3, 4  # rows of a minibatch's workspace, after its coefficients


@formula
def _coefficients(parts: Parts, f: Any, y: Any, w: Any) -> tuple[Any, Any]:
    """An example's coefficients of x in the gradient and of xxᵀ in the curvature."""
    slope = parts.likelihood.slope(f, y)
    return w * slope, w * parts.curvature.of_row(slope, parts.likelihood.bend(f, y))


def _add_coefficients_loop(
    parts: Parts, weight: float, f: Array, y: Array, w: Array, sums: Array
) -> None:
    for i in range(len(f)):
        slope, bend = _coefficients(parts, f[i], y[i], weight * w[i])
        sums[0, i] += slope
        sums[1, i] += bend


@compiled_as(_add_coefficients_loop)
def _add_coefficients(
    parts: Parts, weight: float, f: Array, y: Array, w: Array, sums: Array
) -> None:
    sums += _coefficients(parts, f, y, weight * w)


@allocating
def add_average(
    parts: Parts, tiles: Array, thetas: Array, weights: Array, g: Array, G: Any
) -> None:
    """Add the weighted sum over θ of the gradient to g, and of the curvature to G unless None."""
    d, width = len(g), tiles.shape[2]
    F = np.empty((min(len(thetas), _AT_ONCE), width))
    sums, total = np.empty((2, width)), np.empty(d)
    for t in range(len(tiles)):
        X, y, w = tiles[t, :d], tiles[t, d], tiles[t, d + 1]
        set_all(sums, 0.0)
        for start in range(0, len(thetas), _AT_ONCE):
            some = thetas[start : start + _AT_ONCE]
            product(some, X, F[: len(some)])
            for k in range(len(some)):
                _add_coefficients(parts, weights[start + k], F[k], y, w, sums)
        row_products(total, identity, X, None, sums[0])
        add_scaled(g, 1.0, total)
        if G is not None:
            _add_outer_products(G, sums[1], X)


@allocating
def _add_outer_products(G: Array, c: Array, X: Array) -> None:
    """Add Σ cᵢ xᵢxᵢᵀ over the columns of X to G, or its diagonal if G is a vector."""
    total = np.empty(G.shape)
    if G.ndim == 1:
        row_products(total, square, X, None, c)
    else:
        weighted = np.empty(X.shape)
        for j in range(len(X)):
            fill(weighted[j], times, X[j], c)
        product_transpose(weighted, X, total)
    add_scaled(G, 1.0, total)


def _to_slopes_loop(parts: Parts, F: Array, y: Array, w: Array) -> None:
    for k in range(F.shape[0]):
        for i in range(F.shape[1]):
            F[k, i] = w[i] * parts.likelihood.slope(F[k, i], y[i])


@compiled_as(_to_slopes_loop)
def to_slopes(parts: Parts, F: Array, y: Array, w: Array) -> None:
    """Replace the outputs, a row for each θ, by the coefficients of x in that θ's gradient."""
    F[...] = w * parts.likelihood.slope(F, y)


@formula
def _load_nothing(data: Any, rows: Indices) -> None:
    pass


@formula
def _derivatives_of_all(
    parts: Parts, data: Any, rows: Indices, theta: Array, table: Any, g: Array, h: Any
) -> None:
    tiles, one = data
    set_all(g, 0.0)
    if h is not None:
        set_all(h, 0.0)
    add_average(parts, tiles, theta.reshape(1, len(theta)), one, g, h)


@formula
def _load_batch(data: Any, rows: Indices) -> None:
    _, y, w, work = data
    for j in range(len(rows)):
        row = np.uintp(rows[j])
        work[_TARGETS, j], work[_WEIGHTS, j] = y[row], w[row]


@formula
def _derivatives_of_batch(
    parts: Parts, data: Any, rows: Indices, theta: Array, table: Any, g: Array, h: Any
) -> None:
    X, _, _, work = data
    sums, f, y, w = work[:_OUTPUTS], work[_OUTPUTS], work[_TARGETS], work[_WEIGHTS]
    set_all(sums, 0.0)
    row_products(f, identity, X, rows, theta)
    _add_coefficients(parts, 1.0, f, y, w, sums)
    if table is not None:
        exchange(table, rows, sums[:1])  # A gradient is its slope times x, so store the slope.
    sum_rows(g, identity, sums[0], X, rows)
    if h is not None:
        sum_rows(h, square, sums[1], X, rows)


EVERY_EXAMPLE = Source(_load_nothing, _derivatives_of_all)
MINIBATCH = Source(_load_batch, _derivatives_of_batch)
