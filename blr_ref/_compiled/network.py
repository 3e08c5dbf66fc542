"""The twin of an MLP's passes and diagonal curvatures, on a batch whose examples are columns.

`layout(sizes)` has a row (n, m, start, row) for each layer: its inputs and units, where its
(n + 1) × m matrix starts in θ, and the first row of its inputs in each plane of the workspace. Its
units follow from row + n + 1, so the outputs f are work[Z, top : top + K], with top = top_row(…).

    load(X, Y, w, rows, scale, layers, work)                 # X and Y are matrices, w a vector
    forward(layers, theta, work)                             # forward = forward_pass(Tanh)
    slopes(layers, work)                                     # slopes = output_slopes(Softmax)
    backward(layers, theta, work, D)                         # backward = backward_pass(Tanh)
    sum_products(layers, work, A, D, gradient)               # sum_products = product_sums()
    add_curvature(layers, theta, work, spare, h)             # = diagonal(Tanh, Softmax, "hessian")

Pass `borrowed` arrays. Both sums are linear in the weights w, so those can carry any scale.
With `small`, our own loops multiply in place of BLAS, and the sums need a width that 8 divides.
"""

from collections.abc import Sequence
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from .._base.types import Array, Function, Indices
from ..problems.likelihoods import Softmax
from .arrays import aligned
from .cache import jitable
from .formulas import formula
from .products import combine_rows, dot_rows
from .vecmath import exp

# The planes: activations above a row of ones; their inputs; ∂ℓ/∂Z; the targets, at the outputs'
# rows, with the weights in row 0; and two for the curvatures.
A, Z, D, Y, U, S = range(6)
_ONE: Any = np.intp(1)  # A literal would have its callee compiled once more.


def layout(sizes: Sequence[int]) -> Indices:
    layers, start, row = [], 0, 0
    for n, m in pairwise(sizes):
        layers.append((n, m, start, row))
        start, row = start + (n + 1) * m, row + n + 1
    return np.array(layers, dtype=np.intp)


def workspace(sizes: Sequence[int], width: int) -> Array:
    """Room for `width` examples at a time."""
    work = aligned(6, sum(sizes) + len(sizes), width)
    work[A, np.cumsum(np.add(sizes, 1)) - 1] = 1.0
    return work


@jitable
def top_row(layers: Indices) -> int:
    return layers[-1, 3] + layers[-1, 0] + 1


@jitable
def load(
    X: Array, y: Array, w: Array, rows: Indices, scale: float, layers: Indices, work: Array
) -> None:
    """Copy in the chosen examples, with weights scale · w. Spare columns get a weight of zero."""
    top = np.uint64(top_row(layers))
    for j in range(work.shape[2]):
        row = np.uint64(rows[j if j < len(rows) else 0])
        for i in range(X.shape[1]):
            work[A, i, j] = X[row, i]
        for i in range(y.shape[1]):
            work[Y, top + np.uint64(i), j] = y[row, i]
        work[Y, 0, j] = scale * w[row] if j < len(rows) else 0.0


@jitable
def _flat(work: Array, plane: int, row: int, n: int) -> Array:
    start = (plane * work.shape[1] + row) * work.shape[2]
    return work.reshape(work.size)[start : start + n * work.shape[2]]


def forward_pass(activation: type, small: bool = False) -> Function:
    value = formula(activation, "value")

    def forward(layers: Indices, theta: Array, work: Array) -> None:
        for k in range(len(layers)):
            n, m, start, row = layers[k, 0], layers[k, 1], layers[k, 2], layers[k, 3]
            W, units = theta[start : start + (n + 1) * m], row + n + 1
            if small:
                combine_rows(W, _ONE, m, work[A, row:units], work[Z, units : units + m + 1])
            else:
                np.dot(W.reshape(n + 1, m).T, work[A, row:units], work[Z, units : units + m])
            if k + 1 < len(layers):
                z, a = _flat(work, Z, units, m), _flat(work, A, units, m)
                for i in range((len(z) + 1) >> 1):  # Two at once overlap their long formulas.
                    j = np.uint64(i + (len(z) >> 1))
                    a[i], a[j] = value(z[i]), value(z[j])

    return jitable(forward, inline=False)


def backward_pass(activation: type, small: bool = False) -> Function:
    slope = formula(activation, "slope")

    def backward(layers: Indices, theta: Array, work: Array, plane: int) -> None:
        """Fill a plane's hidden rows, from those of the last of `layers`."""
        for k in range(len(layers) - 1, 0, -1):
            n, m, start, row = layers[k, 0], layers[k, 1], layers[k, 2], layers[k, 3]
            W, units = theta[start : start + n * m], row + n + 1
            if small:
                combine_rows(W, m, _ONE, work[plane, units : units + m], work[plane, row:units])
            else:
                np.dot(W.reshape(n, m), work[plane, units : units + m], work[plane, row : row + n])
            d, z, a = _flat(work, plane, row, n), _flat(work, Z, row, n), _flat(work, A, row, n)
            for i in range(len(d)):
                d[i] *= slope(z[i], a[i])

    return jitable(backward, inline=False)


def output_slopes(likelihood: type) -> Function:
    """w ∂ℓ/∂f into D. A softmax also leaves its probabilities in A, at the outputs' rows."""
    if likelihood is Softmax:
        return _softmax_slopes
    slope = formula(likelihood, "slope")

    def slopes(layers: Indices, work: Array) -> None:
        top, w = top_row(layers), work[Y, 0]
        for c in range(top, top + layers[-1, 1]):
            d, f, y = work[D, c], work[Z, c], work[Y, c]
            for j in range(len(w)):
                d[j] = w[j] * slope(f[j], y[j])

    return jitable(slopes, inline=False)


@partial(jitable, inline=False)
def _softmax_slopes(layers: Indices, work: Array) -> None:
    top, K, w = top_row(layers), layers[-1, 1], work[Y, 0]
    F, P, largest, total = work[Z, top:], work[A, top:], work[Z, 0], work[D, 0]
    for j in range(len(w)):
        largest[j], total[j] = F[0, j], 0.0
    for c in range(K):
        for j in range(len(w)):
            largest[j] = F[c, j] if F[c, j] > largest[j] else largest[j]
    for c in range(K):
        for j in range(len(w)):
            P[c, j] = exp(F[c, j] - largest[j])
            total[j] += P[c, j]
    for c in range(K):
        d, y = work[D, top + c], work[Y, top + c]
        for j in range(len(w)):
            P[c, j] /= total[j]
            d[j] = w[j] * (P[c, j] - y[j])


def product_sums(small: bool = False) -> Function:
    def sum_products(layers: Indices, work: Array, left: int, right: int, out: Array) -> None:
        """Each layer's inputs in one plane times its units in another. A and D give ∇ℓ."""
        for k in range(len(layers)):
            n, m, start, row = layers[k, 0], layers[k, 1], layers[k, 2], layers[k, 3]
            block, units = out[start : start + (n + 1) * m].reshape(n + 1, m), row + n + 1
            if small:
                dot_rows(work[left, row:units], work[right, units : units + m], block)
            else:
                np.dot(work[left, row:units], work[right, units : units + m].T, block)

    return jitable(sum_products, inline=False)


@partial(jitable, inline=False)
def _add_squares(work: Array, plane: int, first: int, stop: int, v: Array) -> None:
    for i in range(first, stop):
        s, u = work[S, i], work[plane, i]
        for j in range(len(v)):
            s[j] += v[j] * u[j] * u[j]


def diagonal(activation: type, likelihood: type, kind: str, small: bool = False) -> Function:
    """Add a curvature's diagonal to h, after the backward pass.

    A gradient's entries are products a·d, so a weighted sum of their squares is Σ a² S, where S
    gathers the weighted d² of one backward pass after another.
    """
    coupled, fisher, hessian = likelihood is Softmax, kind == "empirical_fisher", kind == "hessian"
    backward, sigma_bend = backward_pass(activation, small), formula(activation, "bend")
    sum_products = product_sums(small)
    bend = sigma_bend if coupled else formula(likelihood, "bend")

    def add_curvature(layers: Indices, theta: Array, work: Array, spare: Array, h: Array) -> None:
        top, K, first = top_row(layers), layers[-1, 1], layers[0, 0] + 1
        w, v, sums, u = work[Y, 0], work[S, 0], _flat(work, S, first, top + K - first), np.intp(U)
        for i in range(len(sums)):
            sums[i] = 0.0
        if fisher:
            for j in range(len(w)):
                v[j] = 1.0 / w[j] if w[j] != 0.0 else 0.0  # D carries w, and is squared.
            _add_squares(work, np.intp(D), first, top + K, v)  # type: ignore[arg-type]
        else:  # ∂²ℓ/∂f² = Σ b u uᵀ over the outputs: u is a unit vector, less a softmax's p.
            for c in range(top, top + K):
                for i in range(top, top + K):
                    for j in range(len(w)):
                        work[U, i, j] = (i == c) - (work[A, i, j] if coupled else 0.0)
                p, f, y = work[A, c], work[Z, c], work[Y, c]
                for j in range(len(w)):
                    v[j] = w[j] * (p[j] if coupled else bend(f[j], y[j]))
                backward(layers, theta, work, u)
                _add_squares(work, u, first, top + K, v)  # type: ignore[arg-type]
        if hessian:  # Each hidden unit adds (∂ℓ/∂a) σ″ (∇z)².
            for k in range(1, len(layers)):
                n, m, start, row = layers[k, 0], layers[k, 1], layers[k, 2], layers[k, 3]
                W, slopes = theta[start : start + n * m], work[D, row + n + 1 :][:m]
                if small:  # ∂ℓ/∂a goes to Y, whose hidden rows are free.
                    combine_rows(W, m, _ONE, slopes, work[Y, row : row + n + 1])
                else:
                    np.dot(W.reshape(n, m), slopes, work[Y, row : row + n])
                for c in range(row, row + n):
                    for j in range(len(w)):
                        v[j] = work[Y, c, j] * sigma_bend(work[Z, c, j], work[A, c, j])
                        work[S, c, j] += v[j]
                    if k > 1:
                        for i in range(row, row + n):
                            for j in range(len(w)):
                                work[U, i, j] = i == c
                        backward(layers[:k], theta, work, u)
                        _add_squares(work, u, first, row, v)  # type: ignore[arg-type]
        squares, a = _flat(work, U, 0, top), _flat(work, A, 0, top)
        for i in range(len(a)):
            squares[i] = a[i] * a[i]
        sum_products(layers, work, u, np.intp(S), spare)
        for i in range(len(h)):
            h[i] += spare[i]

    return jitable(add_curvature, inline=False)
