"""Three ways for the optimisers' loop to add a tile of examples to a gradient g and a curvature h.

`source` lays out the data for each. A linear model's two are built here, and `stepping` calls a
network's passes itself. With `stores`, as in SAG, the table gets each example's new gradient and g
only the change.
"""

from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np

from .._base.types import Array, Function, Indices
from ..problems.examples import Examples
from ..problems.mlp import MLP
from . import network
from .arrays import aligned
from .cache import jitable
from .formulas import formula
from .network import A, D

_FLOPS = 2**28  # in one tile, at most, unless one example takes more
_SMALL = 2**14  # weights in a layer, up to which our own products beat BLAS on 9 or more examples
# What builds a linear model's code, or else the size of a network
Build = Callable[[type, type, str | None, bool], Function] | Literal["small", "large"]


class Data(NamedTuple):
    X: Array
    y: Array
    w: Array
    plan: Indices  # a network's layout, or the rows of a tile
    work: Array  # Its last axis is as long as a tile.


class Source(NamedTuple):
    build: Build
    data: Data
    cost: int  # of a tile, in multiplications


def source(examples: Examples, model: MLP, size: int, kind: str | None, stores: bool) -> Source:
    """The quickest of the three for minibatches of this size."""
    X, d = examples.X, model.n_params
    y, w = examples.y.reshape(len(X), -1), examples.w.ravel()
    if model.sizes[1:] != (1,):
        passes = 1 + (model.sizes[-1] if kind else 0)
        passes += sum(model.sizes[2:-1]) if kind == "hessian" else 0
        cost = passes * (3 * d + 30 * sum(model.sizes))
        layers = network.layout(model.sizes)
        small = size > 8 and (layers[:, 0] * layers[:, 1]).max() <= _SMALL
        width = _even_share(size, 64 if small else min(256, max(1, _FLOPS // cost)))
        work = network.workspace(model.sizes, padded(width) if small else width)
        return Source("small" if small else "large", Data(X, y, w, layers, work), cost * width)
    if size < len(X) or stores:
        design, width = aligned(len(X), padded(d)), padded(min(size, 256))
        design[:, : d - 1], design[:, d - 1] = X, 1.0
        data = Data(design, y, w, np.zeros((1, 1), np.intp), aligned(1, 5, width))
        return Source(_linear_by_rows, data, 10 * (d + 30) * width)
    width = -(-_even_share(size, 256) // 32) * 32
    n_tiles = -(-size // width)
    tiles, rows = aligned(n_tiles, d, width), np.arange(n_tiles * width).clip(max=size - 1)
    tiles[:, :-1], tiles[:, -1] = X[rows].reshape(n_tiles, width, -1).swapaxes(1, 2), 1.0
    w = np.append(w, np.zeros(len(rows) - size))
    data = Data(tiles.reshape(-1, width), y[rows], w, np.arange(d)[None], aligned(1, 3, width))
    return Source(_linear_by_columns, data, 4 * (d + 30) * width)


def padded(d: int) -> int:
    """Vectors are whole cache lines long, so that their loops leave no remainder."""
    return -(-d // 8) * 8


def _even_share(size: int, most: int) -> int:
    return -(-size // -(-size // most))


@jitable
def exchange(layers: Indices, work: Array, table: Array, rows: Indices, g: Array) -> None:
    for j in range(len(rows)):
        for k in range(len(layers)):
            n, m, start, row = layers[k, 0], layers[k, 1], layers[k, 2], layers[k, 3]
            for i in range(n + 1):
                a, d = work[A, row + i, j], work[D, row + n + 1 :]
                stored, change = table[rows[j], start + i * m :], g[start + i * m :]
                for unit in range(m):
                    fresh = a * d[unit, j]
                    change[unit] += fresh - stored[unit]
                    stored[unit] = fresh


def _linear_by_rows(activation: type, likelihood: type, kind: str | None, stores: bool) -> Function:
    """A minibatch has few examples, so its loops run along the parameters."""
    coefficients, curved = _coefficients(likelihood, kind), kind is not None
    products, add_rows, add_squares = _row_products(1), _add_rows(1), _add_rows(2)

    def add(
        data: Data, table: Array, rows: Indices, tile: int, scale: float,
        theta: Array, spare: Array, g: Array, h: Array,
    ) -> None:  # fmt: skip
        X, y, w, _, work = data
        f, c, b, targets, weights = work[0, 0], work[0, 1], work[0, 2], work[0, 3], work[0, 4]
        for j in range(len(rows)):
            row = np.uint64(rows[j])
            targets[j], weights[j] = y[row, 0], scale * w[row]
        products(X, rows, theta, f)
        coefficients(f[: len(rows)], targets, weights, c, b)
        if stores:  # A gradient is its slope times x, so the slope is all that is stored.
            for j in range(len(rows)):
                row = np.uint64(rows[j])
                table[row, 0], c[j] = c[j], c[j] - table[row, 0]
        add_rows(X, rows, c, g)
        if curved:
            add_squares(X, rows, b, h)

    return jitable(add)


def _linear_by_columns(
    activation: type, likelihood: type, kind: str | None, stores: bool
) -> Function:
    """The whole data is kept in tiles with a feature in each row, and loops run along examples."""
    coefficients, curved = _coefficients(likelihood, kind), kind is not None
    add_rows, products, squares = _add_rows(1), _row_products(1), _row_products(2)

    def add(
        data: Data, table: Array, rows: Indices, tile: int, scale: float,
        theta: Array, spare: Array, g: Array, h: Array,
    ) -> None:  # fmt: skip
        tiles, y, w, plan, work = data
        f, c, b, features = work[0, 0], work[0, 1], work[0, 2], plan[0]
        X, first = tiles[tile * len(features) :], tile * len(f)
        for j in range(len(f)):
            f[j] = 0.0
        add_rows(X, features, theta, f)
        coefficients(f, y.reshape(len(y))[first:], w[first:], c, b)
        products(X, features, c, spare)
        for i in range(len(features)):
            g[i] += spare[i]
        if curved:
            squares(X, features, b, spare)
            for i in range(len(features)):
                h[i] += spare[i]

    return jitable(add)


def _coefficients(likelihood: type, kind: str | None) -> Function:
    """Each example's coefficients c of x in the gradient, and b of x² in the curvature."""
    slope, bend = formula(likelihood, "slope"), formula(likelihood, "bend")
    fisher, bent = kind == "empirical_fisher", kind in ("gauss_newton", "hessian")

    def coefficients(f: Array, y: Array, w: Array, c: Array, b: Array) -> None:
        for j in range(len(f)):
            output, target, weight = f[j], y[j], w[j]
            s = slope(output, target)
            c[j] = weight * s
            if fisher:
                b[j] = weight * s * s
            if bent:
                b[j] = weight * bend(output, target)

    return jitable(coefficients)


@jitable
def _four(rows: Indices, j: int) -> tuple[np.uint64, ...]:
    """Four rows from the j-th, the last repeated to fill up. One is too short to repay a loop."""
    last, u = len(rows) - 1, np.uint64
    p, q, r, s = u(j), u(min(j + 1, last)), u(min(j + 2, last)), u(min(j + 3, last))
    return u(rows[p]), u(rows[q]), u(rows[r]), u(rows[s])


def _row_products(power: int) -> Function:
    def row_products(X: Array, rows: Indices, x: Array, out: Array) -> None:
        """out ← X[rows]ᵖ x. It has room for a multiple of four."""
        for j in range(0, len(rows), 4):
            p, q, r, s = _four(rows, j)
            a = b = c = d = 0.0
            for i in range(X.shape[1] & -8):
                a, b = a + X[p, i] ** power * x[i], b + X[q, i] ** power * x[i]
                c, d = c + X[r, i] ** power * x[i], d + X[s, i] ** power * x[i]
            part = out[j:]
            part[0], part[1], part[2], part[3] = a, b, c, d

    return jitable(row_products, fastmath=("reassoc",))


def _add_rows(power: int) -> Function:
    def add_rows(X: Array, rows: Indices, scales: Array, out: Array) -> None:
        """out += scalesᵀ X[rows]ᵖ. `scales` has room for a multiple of four."""
        for j in range(0, len(rows), 4):
            (p, q, r, s), part, left = _four(rows, j), scales[j:], len(rows) - j
            a, b = part[0], part[1] if left > 1 else 0.0
            c, d = part[2] if left > 2 else 0.0, part[3] if left > 3 else 0.0
            for i in range(X.shape[1] & -8):
                half = out[i] + a * X[p, i] ** power + b * X[q, i] ** power
                out[i] = half + c * X[r, i] ** power + d * X[s, i] ** power

    return jitable(add_rows)
