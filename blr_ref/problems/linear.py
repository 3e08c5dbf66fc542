"""The linear model f = xᵀw + b: a network without hidden layers.

∇_w Σᵢ ℓᵢ = Σᵢ (∂ℓᵢ/∂f) xᵢ,    ∂/∂b = Σᵢ ∂ℓᵢ/∂f
"""

import numpy as np

from .._base import checks
from .._base.types import Array
from .mlp import MLP
from .model import Tape


class Linear(MLP, keeps_shortcuts=True):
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
            [checks.count("n_features", n_features), checks.count("n_outputs", n_outputs)]
        )
        self._shape = (self.sizes[0] + 1,) if n_outputs == 1 else (self.sizes[0] + 1, self.sizes[1])

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', n_outputs='.join(map(str, self.sizes))})"

    def forward(self, theta: Array, X: Array) -> tuple[Array, Tape]:
        theta = theta.reshape(self._shape)
        return X @ theta[:-1] + theta[-1], X

    def backward(self, theta: Array, X: Tape, slopes: Array) -> Array:
        return np.append(X.T @ slopes, slopes.sum(axis=0))
