"""Backpropagation, on a batch whose examples are columns.

Layer l has n inputs and m units. Its slice of θ is an (n + 1) × m matrix W with the biases in
the last row, and a row of `layout` holds (n, m, where that slice starts, where it stops).

    A[l]   the layer's inputs, above a row of ones    A[l + 1] = σ(Wᵀ A[l])
    D[l]   ∂ℓ/∂z, for the z with A[l] = σ(z)          D[l] = σ′ ∘ (W D[l + 1])
                                                      ∂ℓ/∂W = A[l] D[l + 1]ᵀ
"""

from typing import Any, NamedTuple

import numpy as np

from .._kernels.elementary import tanh, where
from .._kernels.jit import allocating, formula
from .._kernels.loops import add_scaled, apply, combine, fill, gather_columns, scale_columns
from .._kernels.products import product, product_transpose, transpose_product
from .._types import Array, Function, Indices

Work = tuple[Array, Array, Array, Array]  # A, D, the batch's targets Y, and its weights w


class Activation(NamedTuple):
    """σ, with its derivatives written in terms of the output a = σ(z)."""

    value: Function
    pull_back: Function  # (∂ℓ/∂a, a) ↦ ∂ℓ/∂z
    relative_bend: Function  # σ″/σ′


@formula
def _tanh_pull_back(d: Any, a: Any) -> Any:
    return d * (1.0 - a * a)


@formula
def _tanh_relative_bend(a: Any) -> Any:
    return -2.0 * a


@formula
def _relu(z: Any) -> Any:
    return where(z < 0.0, 0.0, z)


@formula
def _relu_pull_back(d: Any, a: Any) -> Any:
    return where(a > 0.0, d, 0.0)


@formula
def _relu_relative_bend(a: Any) -> Any:
    return 0.0 * a


ACTIVATIONS = {
    "tanh": Activation(tanh, _tanh_pull_back, _tanh_relative_bend),
    "relu": Activation(_relu, _relu_pull_back, _relu_relative_bend),
}


@formula
def load(X: Array, Y: Array, w: Array, rows: Indices, work: Work) -> None:
    """Copy the chosen examples into the workspace."""
    gather_columns(work[0][0], X, rows)
    gather_columns(work[2], Y, rows)
    gather_columns(work[3], w, rows)


@formula
def forward(activation: Activation, layout: Indices, theta: Array, A: Array) -> None:
    """Fill A[1], A[2], … from A[0]. The last layer is linear."""
    for k in range(len(layout)):
        n, m, start, stop = layout[k, 0], layout[k, 1], layout[k, 2], layout[k, 3]
        W = theta[start:stop].reshape(n + 1, m)
        transpose_product(W, A[k, : n + 1], A[k + 1, :m])
        if k + 1 < len(layout):
            apply(activation.value, A[k + 1, :m])


@formula
def backward(activation: Activation, layout: Indices, theta: Array, A: Array, D: Array) -> None:
    """Fill D[1], D[2], … from the last of them."""
    for k in range(len(layout) - 1, 0, -1):
        n, m, start, stop = layout[k, 0], layout[k, 1], layout[k, 2], layout[k, 3]
        W = theta[start:stop].reshape(n + 1, m)
        product(W[:n], D[k + 1, :m], D[k, :n])
        combine(activation.pull_back, D[k, :n], A[k, :n])


@formula
def sum_gradients(layout: Indices, A: Array, D: Array, out: Array) -> None:
    """The gradient in θ, summed over the batch."""
    for k in range(len(layout)):
        n, m, start, stop = layout[k, 0], layout[k, 1], layout[k, 2], layout[k, 3]
        product_transpose(A[k, : n + 1], D[k + 1, :m], out[start:stop].reshape(n + 1, m))


@allocating
def each_gradient(layout: Indices, A: Array, D: Array, n_params: int) -> Array:
    """The gradient in θ of each example, one a column."""
    J = np.zeros((n_params, A.shape[2]))
    for k in range(len(layout)):
        n, m, start = layout[k, 0], layout[k, 1], layout[k, 2]
        for i in range(n + 1):
            block = J[start + i * m : start + (i + 1) * m]
            add_scaled(block, 1.0, D[k + 1, :m])
            scale_columns(block, A[k, i])
    return J


@formula
def propagate(
    activation: Activation, likelihood: Any, layout: Indices, theta: Array, work: Work
) -> None:
    """Run forward, then backward from the weighted slopes of the likelihood."""
    A, D, Y, w = work
    forward(activation, layout, theta, A)
    F, slopes = A[len(layout), : len(Y)], D[len(layout), : len(Y)]
    likelihood.normalize(F)
    fill(slopes, likelihood.slope, F, Y)
    scale_columns(slopes, w[0])
    backward(activation, layout, theta, A, D)
