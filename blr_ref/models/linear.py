"""The linear model f = xᵀθ, a network without hidden layers.

With one output, its derivatives need only two numbers from each example:

    ∇ℓ = Σᵢ (∂ℓᵢ/∂f) xᵢ,    ∇²ℓ = Σᵢ (∂²ℓᵢ/∂f²) xᵢxᵢᵀ

So an expectation can average those numbers first, and touch the inputs once.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from .. import _checks
from .._kernels.jit import allocating, compiled, compiled_as, formula
from .._kernels.loops import (
    add_rows,
    add_scaled,
    exchange,
    identity,
    row_products,
    scale_rows,
    set_all,
    square,
)
from .._kernels.products import product, transpose_product
from .._types import Array, Function, Indices
from ._curvature import Parts
from .mlp import MLP, _Examples, _Source

_BLOCK = 96


class Linear(MLP):
    """A linear model. θ holds the slopes, then the intercept.

    With the smoothed hinge as its likelihood it is a support-vector machine.

    Parameters
    ----------
    n_features : int
    n_outputs : int
        For several, as with a softmax, θ is the (n_features + 1) × n_outputs matrix row by row.

    Examples
    --------
    >>> Linear(2)([1.0, 10.0, 0.5], [[1, 0], [0, 1]])
    array([ 1.5, 10.5])
    """

    def __init__(self, n_features: int, n_outputs: int = 1) -> None:
        super().__init__(
            [_checks.count("n_features", n_features), _checks.count("n_outputs", n_outputs)]
        )

    def __repr__(self) -> str:
        return "Linear({}, n_outputs={})".format(*self.sizes)

    def _outputs(self, thetas: Array, X: Array) -> Array:
        if self.sizes[1] > 1:
            return super()._outputs(thetas, X)
        return (thetas @ X.T)[:, None]

    def _gradients(
        self, run: Function, parts: Parts, data: _Examples, thetas: Array, weights: Array, G: Any
    ) -> Array:
        if self.sizes[1] > 1 or G is not None:
            return super()._gradients(run, parts, data, thetas, weights, G)
        gradients = np.zeros(thetas.shape)
        for X, Y, w in _row_blocks(data, len(thetas)):
            F = thetas @ X.T
            run(_each_slope, parts)(F, Y, w)
            gradients += F @ X
        return gradients

    def _mean_gradient(
        self, parts: Parts, data: _Examples, thetas: Array, weights: Array, G: Any
    ) -> Array:
        if self.sizes[1] > 1:
            return super()._mean_gradient(parts, data, thetas, weights, G)
        g, (X, Y, w) = np.zeros(self.n_params), data
        compiled(_average_rows, parts)(X, Y.ravel(), w.ravel(), thetas.T.copy(), weights, g, G)
        return g

    def _source(self, data: _Examples, batch: int) -> tuple[_Source, Any, int]:
        if self.sizes[1] > 1:
            return super()._source(data, batch)
        return _Source(_load_batch, _batch_derivatives), (*data, np.empty((5, batch))), 1


def _row_blocks(data: _Examples, n_thetas: int) -> Iterator[tuple[Array, Array, Array]]:
    """Split the examples so that their outputs under all θ fit the processor's cache."""
    size = max(64, 2**16 // max(n_thetas, 16))
    for start in range(0, len(data.X), size):
        rows = slice(start, start + size)
        yield data.X[rows], data.Y[rows].ravel(), data.w[rows].ravel()


@formula
def _row_derivatives(parts: Parts, f: Any, y: Any, w: Any) -> tuple[Any, Any]:
    """An example's coefficients of x in the gradient and of xxᵀ in the curvature."""
    slope = parts.likelihood.slope(f, y)
    return w * slope, w * parts.curvature.of_row(slope, parts.likelihood.bend(f, y))


def _each_derivative_loop(parts: Parts, work: Array) -> None:
    for i in range(work.shape[1]):
        work[0, i], work[1, i] = _row_derivatives(parts, work[2, i], work[3, i], work[4, i])


@compiled_as(_each_derivative_loop)
def _each_derivative(parts: Parts, work: Array) -> None:
    """Fill the first two rows of `work` from the other three: outputs, targets and weights."""
    work[:2] = _row_derivatives(parts, *work[2:])


def _average_outputs_loop(
    parts: Parts, F: Array, weights: Array, y: Array, w: Array, out: Array
) -> None:
    for i in range(len(F)):
        target, slopes, bends = y[i], 0.0, 0.0
        for k in range(len(weights)):
            slope, bend = _row_derivatives(parts, F[i, k], target, weights[k])
            slopes += slope
            bends += bend
        out[0, i], out[1, i] = w[i] * slopes, w[i] * bends


@compiled_as(_average_outputs_loop, reorder=True)
def _average_outputs(
    parts: Parts, F: Array, weights: Array, y: Array, w: Array, out: Array
) -> None:
    """Average each example's two coefficients over its row of outputs."""
    out[...] = w * np.sum(_row_derivatives(parts, F, y[:, None], weights), axis=2)


@allocating
def _average_rows(
    parts: Parts, X: Array, y: Array, w: Array, columns: Array, weights: Array, g: Array, G: Any
) -> None:
    """The Monte Carlo hot loop of a linear model, for each θ in `columns`, a block at a time."""
    for start in range(0, len(X), _BLOCK):
        block = slice(start, min(start + _BLOCK, len(X)))
        n = block.stop - start
        F, sums = np.empty((n, len(weights))), np.empty((2, n))
        slopes, bends = sums[0], sums[1]
        product(X[block], columns, F)
        _average_outputs(parts, F, weights, y[block], w[block], sums)
        add_rows(g, identity, slopes, X[block], None)
        if G is not None:
            _add_outer_rows(G, bends, X[block])


@allocating
def _add_outer_rows(G: Array, c: Array, X: Array) -> None:
    """Add Σ cᵢ xᵢxᵢᵀ to G, or its diagonal if G is a vector."""
    if G.ndim == 1:
        add_rows(G, square, c, X, None)
    else:
        weighted, total = np.empty(X.shape), np.empty(G.shape)
        scale_rows(weighted, c, X)
        transpose_product(weighted, X, total)
        add_scaled(G, 1.0, total)


def _each_slope_loop(parts: Parts, F: Array, y: Array, w: Array) -> None:
    for k in range(F.shape[0]):
        for i in range(F.shape[1]):
            F[k, i] = w[i] * parts.likelihood.slope(F[k, i], y[i])


@compiled_as(_each_slope_loop)
def _each_slope(parts: Parts, F: Array, y: Array, w: Array) -> None:
    F[...] = w * parts.likelihood.slope(F, y)


@formula
def _load_batch(data: Any, rows: Indices) -> None:
    _, Y, w, work = data
    for j in range(len(rows)):
        work[3, j], work[4, j] = Y[rows[j], 0], w[rows[j], 0]


@formula
def _batch_derivatives(
    parts: Parts, data: Any, rows: Indices, theta: Array, table: Any, g: Array, h: Any
) -> None:
    X, _, _, work = data
    slopes, bends, f = work[0], work[1], work[2]
    row_products(f, X, rows, theta)
    _each_derivative(parts, work)
    if table is not None:
        exchange(table, rows, work[:1])  # A gradient is its slope times x, so store the slope.
    set_all(g, 0.0)
    add_rows(g, identity, slopes, X, rows)
    if h is not None:
        set_all(h, 0.0)
        add_rows(h, square, bends, X, rows)
