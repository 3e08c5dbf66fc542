"""The kernels of a linear model with one output, on tiles of examples.

Each example's slope and bend are averaged over θ first, so that its x is applied only once.
"""

from functools import partial

import numpy as np
from numpy import uint64 as u  # A signed index may count from the end, and would need a branch.

from .._base.types import Array, Function
from ..problems.likelihoods import Logistic
from .arrays import borrowed
from .cache import jitable
from .formulas import formula
from .vecmath import clamp, pade, reduce

# Numba vectorises a loop more readily in a small function of its own.
_apart = partial(jitable, inline=False)
_summing = partial(_apart, fastmath=("reassoc",))


def linear_tiles(likelihood: type) -> Function:
    """An example a column: x, 1, y and w. Spare columns repeat the first, at a weight of zero.

    The logistic loss sees only yf, so there the label ±1 goes into x and the 1, and y becomes 1.
    """
    signed = likelihood is Logistic

    def fill(X: Array, y: Array, w: Array, tiles: Array) -> None:
        p, width = X.shape[1], tiles.shape[2]
        for t in range(len(tiles)):
            for i in range(width):
                row = t * width + i if t * width + i < len(X) else 0
                sign = y[row] if signed else 1.0
                for j in range(p):
                    tiles[t, j, i] = sign * X[row, j]
                tiles[t, p, i], tiles[t, p + 1, i] = sign, sign * y[row]
                tiles[t, p + 2, i] = w[row] if row == t * width + i else 0.0

    return fill


def linear_slopes(likelihood: type) -> Function:
    slope = formula(likelihood, "slope")

    def replace_outputs(y: Array, w: Array, F: Array) -> None:
        for k in range(F.shape[0]):
            for i in range(F.shape[1]):
                F[k, i] = w[i] * slope(F[k, i], y[i])

    return replace_outputs


def linear_average(likelihood: type, fisher: bool, ndim: int, narrow: bool) -> Function:
    """Add to g, and to G's lower triangle. On a `narrow` tile our own products beat BLAS's."""
    outputs, gram, at_once = (_outputs, _gram, 4) if narrow else (_blas_outputs, _blas_gram, 32)
    add_sample = _logistic if likelihood is Logistic and not fisher else _any(likelihood, fisher)

    def add(tiles: Array, thetas: Array, weights: Array, g: Array, G: Array) -> None:
        tiles, thetas, d, width = borrowed(tiles), borrowed(thetas), len(g), tiles.shape[2]
        height = 3 + max(at_once, 0 if narrow or ndim < 2 else d)
        memory = np.empty(height * width + 8)
        skip = -np.intp(memory.ctypes.data // 8) % 8  # to the start of a cache line
        work = memory[skip : skip + height * width].reshape(height, width)
        slopes, bends, spare, F = work[0], work[1], work[2], work[3:]
        for t in range(len(tiles)):
            design, y, w = tiles[t, :d], tiles[t, d], tiles[t, d + 1]
            for i in range(width):
                slopes[i] = bends[i] = 0.0
            for first in range(0, len(thetas), at_once):
                some = thetas[first : first + at_once]
                outputs(some, design, F)
                for k in range(len(some)):
                    add_sample(weights[first + k], F[k], y, spare, slopes, bends)
            for i in range(width):
                slopes[i], bends[i] = w[i] * slopes[i], w[i] * bends[i]
            for j in range(d):
                first_order, second_order = _moments(design[j], slopes, bends)
                g[j] += first_order
                if ndim == 1:
                    G[j] += second_order
            if ndim == 2:
                gram(design, bends, F, G)

    return add


def _any(likelihood: type, fisher: bool) -> Function:
    slope, bend = formula(likelihood, "slope"), formula(likelihood, "bend")

    def add(weight: float, f: Array, y: Array, spare: Array, slopes: Array, bends: Array) -> None:
        for i in range(len(f)):
            s = slope(f[i], y[i])
            slopes[i] += weight * s
            bends[i] += weight * (s * s if fisher else bend(f[i], y[i]))

    return _apart(add)


@jitable
def _logistic(weight: float, f: Array, y: Array, r: Array, slopes: Array, bends: Array) -> None:
    """Both from one exp(f) = up/down. The processor overlaps more turns of three short loops."""
    for i in range(len(f)):
        f[i], r[i] = reduce(clamp(f[i], -690.0, 690.0))  # Beyond, the tail is below 1e-299.
    for i in range(len(f)):
        even, odd = pade(r[i])
        f[i], r[i] = f[i] * (even + r[i] * odd), even - r[i] * odd
    for i in range(len(f)):
        up, down = f[i], r[i]
        share = 1.0 / (up + down)
        wrong = weight * down * share
        slopes[i] -= wrong
        bends[i] += wrong * (up * share)


@_summing
def _moments(x: Array, slopes: Array, bends: Array) -> tuple[float, float]:
    first = second = 0.0
    for i in range(len(x)):
        first += slopes[i] * x[i]
        second += bends[i] * x[i] * x[i]
    return first, second


@jitable
def _three(thetas: Array, k: int, j: int) -> tuple[float, float, float]:
    """Slopes j to j + 2 of the k-th θ. Past the last slope they are 0, and the last θ repeats."""
    theta, p = thetas[min(k, len(thetas) - 1)], thetas.shape[1] - 1
    return theta[j], theta[j + 1] if j + 1 < p else 0.0, theta[j + 2] if j + 2 < p else 0.0


@_apart
def _outputs(thetas: Array, design: Array, F: Array) -> None:
    """F = thetas @ design, for four θ and three features at a time: that fills AVX2's registers."""
    thetas, design, F, p = borrowed(thetas), borrowed(design), borrowed(F), len(design) - 1
    width = F.shape[1] & -8  # It is a multiple of 8 already, but the compiler is to know.
    for k in range(4):
        intercept = thetas[min(k, len(thetas) - 1), p]
        for i in range(width):
            F[k, i] = intercept * design[u(p), i]
    for j in range(0, p, 3):
        a, b = _three(thetas, 0, j), _three(thetas, 1, j)
        c, d = _three(thetas, 2, j), _three(thetas, 3, j)
        for i in range(width):
            x, y, z = design[u(j), i], design[u(j + 1), i], design[u(min(j + 2, p)), i]
            F[0, i], F[1, i], F[2, i], F[3, i] = (
                F[0, i] + a[0] * x + a[1] * y + a[2] * z,
                F[1, i] + b[0] * x + b[1] * y + b[2] * z,
                F[2, i] + c[0] * x + c[1] * y + c[2] * z,
                F[3, i] + d[0] * x + d[1] * y + d[2] * z,
            )


@_summing
def _gram(design: Array, bends: Array, spare: Array, G: Array) -> None:
    """G += (design · bends) @ design.T, in blocks of 4 × 2 that cover the lower triangle."""
    design, spare, last = borrowed(design), borrowed(spare), len(design) - 1
    a, b, c, d = spare[0], spare[1], spare[2], spare[3]
    for row in range(0, last + 1, 4):
        for k in range(4):
            scaled, x = spare[k], design[min(row + k, last)]
            for i in range(len(x)):
                scaled[i] = bends[i] * x[i]
        for column in range(0, min(row + 4, last + 1), 2):
            x, y = design[column], design[min(column + 1, last)]
            ax = bx = cx = dx = ay = by = cy = dy = 0.0
            for i in range(len(x)):
                ax, bx = ax + a[i] * x[i], bx + b[i] * x[i]
                cx, dx = cx + c[i] * x[i], dx + d[i] * x[i]
                ay, by = ay + a[i] * y[i], by + b[i] * y[i]
                cy, dy = cy + c[i] * y[i], dy + d[i] * y[i]
            for k in range(min(4, last + 1 - row)):
                G[row + k, column] += (ax, bx, cx, dx)[k]
                if column < last:
                    G[row + k, column + 1] += (ay, by, cy, dy)[k]


@jitable
def _blas_outputs(thetas: Array, design: Array, F: Array) -> None:
    np.dot(thetas, design, F[: len(thetas)])


@jitable
def _blas_gram(design: Array, bends: Array, spare: Array, G: Array) -> None:
    for j in range(len(design)):
        for i in range(len(bends)):
            spare[j, i] = bends[i] * design[j, i]
    part = np.dot(spare[: len(design)], design.T)
    for i in range(len(design)):
        for j in range(i + 1):
            G[i, j] += part[i, j]
