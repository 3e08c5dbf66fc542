"""The loops over samples that `averages` calls. Each adds to its last arguments, or fills them."""

import numpy as np

from .._base.types import Array, Function, Indices
from ..problems.likelihoods import Softmax
from . import network
from .arrays import borrowed
from .cache import jitable
from .formulas import formula
from .linear import linear_average, linear_slopes, linear_tiles  # noqa: F401
from .network import A, D, U, Y, Z, load, top_row
from .noise import draw_normal
from .vecmath import cospi, exp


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
    slopes, sum_products = network.output_slopes(likelihood), network.product_sums()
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
            sum_products(layers, work, np.intp(A), np.intp(D), spare)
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
