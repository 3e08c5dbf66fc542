"""The linear model f = xᵀθ, a network without hidden layers.

With one output, its derivatives need only two numbers from each example:

    ∇ℓ = Σᵢ (∂ℓᵢ/∂f) xᵢ,    ∇²ℓ = Σᵢ (∂²ℓᵢ/∂f²) xᵢxᵢᵀ

So an expectation can average those numbers first, and touch the inputs once. `_linear_kernels` does
so. With several outputs, the model takes a network's routes instead.
"""

from typing import Any

import numpy as np

from .. import _checks
from .._kernels.jit import compiled
from .._types import Array, Function
from . import _linear_kernels
from ._curvature import Parts
from ._examples import Examples, Source
from .mlp import MLP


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
        self, run: Function, parts: Parts, data: Examples, thetas: Array, weights: Array, G: Any
    ) -> Array:
        if self.sizes[1] > 1 or G is not None:
            return super()._gradients(run, parts, data, thetas, weights, G)
        gradients = np.zeros(thetas.shape)
        for X, Y, w in data.blocks(len(thetas)):
            F = thetas @ X.T
            run(_linear_kernels.to_slopes, parts)(F, Y.ravel(), w.ravel())
            gradients += F @ X
        return gradients

    def _mean_gradient(
        self, parts: Parts, data: Examples, thetas: Array, weights: Array, G: Any
    ) -> Array:
        if self.sizes[1] > 1:
            return super()._mean_gradient(parts, data, thetas, weights, G)
        (n, d), g, tiles = thetas.shape, np.zeros(thetas.shape[1]), data.tiles
        most = 1 + 2**19 // (d * (n + d))  # Python sees Ctrl-C only between calls of a kernel.
        for start in range(0, len(tiles), most):
            some = tiles[start : start + most]
            compiled(_linear_kernels.add_average, parts)(some, thetas, weights, g, G)
        return g

    def _source(self, data: Examples, batch: int, stored: bool) -> tuple[Source, Any, int]:
        if self.sizes[1] > 1:
            return super()._source(data, batch, stored)
        if batch == len(data.X) and not stored:
            return _linear_kernels.EVERY_EXAMPLE, (data.tiles, np.ones(1)), 1
        work = np.empty((5, batch))
        return _linear_kernels.MINIBATCH, (data.X, data.Y.ravel(), data.w.ravel(), work), 1
