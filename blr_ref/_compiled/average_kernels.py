"""The loops over samples that `averages` calls. Each adds to its last arguments, or fills them."""

from functools import partial

import numpy as np

from .._base.types import Array, Function, Indices
from ..problems.likelihoods import Logistic, Softmax
from . import network
from .arrays import borrowed
from .cache import jitable
from .formulas import formula
from .network import A, D, U, Y, Z, load, sum_products, top_row
from .noise import draw_normal
from .vecmath import cospi, exp

_AT_ONCE = 32  # θ whose outputs on a tile fit the processor's cache


@jitable
def _logistic(f: float, y: float) -> tuple[float, float]:
    """The slope and the bend from one exponential, where the reference's formulas take two."""
    e = exp(-abs(f))
    r = 1.0 / (1.0 + e)
    return -y * (e * r if y * f > 0.0 else r), e * r * r


def _slope_and_bend(likelihood: type) -> Function:
    slope, bend = formula(likelihood, "slope"), formula(likelihood, "bend")

    def both(f: float, y: float) -> tuple[float, float]:
        return slope(f, y), bend(f, y)

    return _logistic if likelihood is Logistic else jitable(both)


@partial(jitable, inline=False, fastmath=("reassoc",))
def _add_rows(design: Array, c: Array, squared: bool, out: Array) -> None:
    for j in range(len(design)):
        total = 0.0
        for i in range(design.shape[1]):
            total += c[i] * design[j, i] * (design[j, i] if squared else 1.0)
        out[j] += total


def linear_tiles() -> Function:
    """An example a column: x, 1, y and w. Spare columns repeat the first, at a weight of zero."""

    def fill(X: Array, y: Array, w: Array, tiles: Array) -> None:
        p, width = X.shape[1], tiles.shape[2]
        for t in range(len(tiles)):
            for i in range(width):
                row = t * width + i if t * width + i < len(X) else 0
                for j in range(p):
                    tiles[t, j, i] = X[row, j]
                tiles[t, p, i], tiles[t, p + 1, i] = 1.0, y[row]
                tiles[t, p + 2, i] = w[row] if row == t * width + i else 0.0

    return fill


def linear_average(likelihood: type, fisher: bool, ndim: int) -> Function:
    """With one output, average each example's two coefficients over θ, then apply its x once."""
    slope_and_bend = _slope_and_bend(likelihood)

    def add(
        tiles: Array, thetas: Array, weights: Array, m0: Array, S0: Array, g: Array, G: Array
    ) -> None:
        d, width, m = len(g), tiles.shape[2], len(g) if ndim == 2 else 0
        memory = np.empty((m + _AT_ONCE + 2) * width + 8)
        skip = -np.intp(memory.ctypes.data // 8) % 8  # to the start of a cache line
        work, part = memory[skip : skip + len(memory) - 8].reshape(-1, width), np.empty((m, m))
        slopes, bends, scaled, F = work[0], work[1], work[2 : 2 + m], work[2 + m :]
        mean, total = np.zeros(d), 0.0
        for k in range(len(thetas)):
            total += weights[k]
            for j in range(d):
                mean[j] += weights[k] * thetas[k, j]
        for j in range(d):  # The prior's mean and precision have one entry, or d.
            precision = S0[min(j, len(S0) - 1)]
            g[j] += precision * (mean[j] - total * m0[min(j, len(m0) - 1)])
            if ndim == 1:
                G[j] += total * precision
            if ndim == 2:
                G[j, j] += total * precision
        for t in range(len(tiles)):
            design, y, w = tiles[t, :d], tiles[t, d], tiles[t, d + 1]
            for i in range(width):
                slopes[i] = bends[i] = 0.0
            for start in range(0, len(thetas), _AT_ONCE):
                some = thetas[start : start + _AT_ONCE]
                np.dot(some, design, F[: len(some)])
                for k in range(len(some)):
                    weight = weights[start + k]
                    for i in range(width):
                        s, b = slope_and_bend(F[k, i], y[i])
                        slopes[i] += weight * s
                        if ndim:
                            bends[i] += weight * (s * s if fisher else b)
            for i in range(width):
                slopes[i], bends[i] = w[i] * slopes[i], w[i] * bends[i]
            _add_rows(design, slopes, False, g)
            if ndim == 1:
                _add_rows(design, bends, True, G)
            if ndim == 2:
                for j in range(d):
                    for i in range(width):
                        scaled[j, i] = bends[i] * design[j, i]
                np.dot(scaled, design.T, part)
                for i in range(d):
                    for j in range(i + 1):
                        G[i, j] += part[i, j]
        if ndim == 2:
            for i in range(d):
                for j in range(i):
                    G[j, i] = G[i, j]

    return add


def linear_slopes(likelihood: type) -> Function:
    slope = formula(likelihood, "slope")

    def replace_outputs(y: Array, w: Array, F: Array) -> None:
        for k in range(F.shape[0]):
            for i in range(F.shape[1]):
                F[k, i] = w[i] * slope(F[k, i], y[i])

    return replace_outputs


def network_outputs(activation: type) -> Function:
    forward = network.forward_pass(activation)

    def fill(layers: Indices, thetas: Array, work: Array, first: int, n: int, F: Array) -> None:
        layers, work, top = borrowed(layers), borrowed(work), top_row(layers)
        for k in range(len(thetas)):
            forward(layers, thetas[k], work)
            for c in range(F.shape[2]):
                f, out = work[Z, top + c], F[k, first:]
                for j in range(n):
                    out[j, c] = f[j]

    return fill


def network_load() -> Function:
    def fill(X: Array, y: Array, w: Array, rows: Indices, layers: Indices, work: Array) -> None:
        load(X, y, w, rows, 1.0, layers, work)

    return fill


def network_sums(activation: type, likelihood: type, kind: str, ndim: int) -> Function:
    """Add each θ's gradient to its own row, and to `out` its weighted diagonal curvature.

    With ndim 2, `out` instead gets columns √b · Jᵀu, whose outer products sum to the matrix.
    """
    forward, backward = network.forward_pass(activation), network.backward_pass(activation)
    slopes = network.output_slopes(likelihood)
    diagonal = network.diagonal(activation, likelihood, kind)
    coupled, fisher = likelihood is Softmax, kind == "empirical_fisher"
    bend = formula(activation if coupled else likelihood, "bend")  # A softmax does not call it.

    def add(
        layers: Indices, thetas: Array, weights: Array, work: Array, gradients: Array, out: Array
    ) -> None:
        layers, work, out = borrowed(layers), borrowed(work), borrowed(out)
        d, width, top, K = thetas.shape[1], work.shape[2], top_row(layers), layers[-1, 1]
        spare, h, root, w, column = np.empty(d), np.empty(d), np.empty(width), work[Y, 0], 0
        for k in range(len(thetas)):
            forward(layers, thetas[k], work)
            slopes(layers, work)
            backward(layers, thetas[k], work, np.intp(D))
            sum_products(layers, work, np.intp(A), np.intp(D), spare)  # type: ignore[arg-type]
            for i in range(d):
                gradients[k, i] += spare[i]
                h[i] = 0.0
            if ndim == 1:
                diagonal(layers, thetas[k], work, spare, h)
                for i in range(d):
                    out[i] += weights[k] * h[i]
            if ndim == 2:
                for c in range(top, top + (1 if fisher else K)):
                    if fisher:  # D carries w, and is squared.
                        for j in range(width):
                            root[j] = np.sqrt(weights[k] / w[j]) if w[j] else 0.0
                    else:  # as in `network.diagonal`
                        for i in range(top, top + K):
                            for j in range(width):
                                work[U, i, j] = (i == c) - (work[A, i, j] if coupled else 0.0)
                        p, f, y = work[A, c], work[Z, c], work[Y, c]
                        for j in range(width):
                            b = p[j] if coupled else bend(f[j], y[j])
                            root[j] = np.sqrt(weights[k] * w[j] * b)
                        backward(layers, thetas[k], work, np.intp(U))
                    _columns(layers, work, work[D if fisher else U], root, column, out)
                    column += width

    return add


@jitable
def _columns(layers: Indices, work: Array, plane: Array, root: Array, at: int, J: Array) -> None:
    for k in range(len(layers)):
        n, m, start, row = layers[k, 0], layers[k, 1], layers[k, 2], layers[k, 3]
        for i in range(n + 1):
            for unit in range(m):
                a, u, out = (
                    work[A, row + i],
                    plane[row + n + 1 + unit],
                    J[start + i * m + unit][at:],
                )
                for j in range(len(root)):
                    out[j] = root[j] * a[j] * u[j]


def bumpy_sums() -> Function:
    """Figure 1's `landscapes.bumpy`. Each mean has a sum of its own, so that loop vectorises."""

    def add(position: np.uint64, means: Array, std: float, samples: int, total: Array) -> None:
        noise = np.empty(len(means) + len(means) % 2)
        for _ in range(samples):
            position = draw_normal(position, noise)
            for j in range(len(means)):
                theta = means[j] + std * noise[j]
                ripple, dip = cospi(0.8 * theta), exp(-30.0 * (theta - 0.5) * (theta - 0.5))
                total[j] += 0.85 - 0.15 * (ripple * ripple + 1.0) - 0.65 * dip

    return add
