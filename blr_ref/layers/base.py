"""A layer: a map y = f(x) with weight matrices W, and the chain rule through it (lesson 40).

Given dy = ∂ℓ/∂y, the backward pass returns dx = ∂ℓ/∂x and each ∂ℓ/∂W.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from .._base.matrices import Outer, Shapes
from .._base.types import Array
from ..problems.model import Tape

Shape = tuple[int, ...]  # of one example
Weights = Sequence[Array]
Backward = tuple[Array, Sequence[Array | Outer]]


class Layer(ABC):
    """One step of a `Network`. Subclass it: define both passes, and `build` if it has weights.

    The first axis of x and y runs over the examples. `check_loss` tests `backward`.

    Examples
    --------
    >>> class Gain(Layer):  # y = x ∘ w
    ...     def build(self, shape):
    ...         self.shapes = [(1, shape[-1])]
    ...         return shape
    ...     def forward(self, weights, x):
    ...         return x * weights[0], x
    ...     def backward(self, weights, x, dy):
    ...         return dy * weights[0], [(dy * x).sum(axis=0, keepdims=True)]
    >>> from blr_ref import Network
    >>> Network([Gain()], input_shape=2)([2.0, 3.0], [[1.0, 1.0]])
    array([[2., 3.]])
    """

    shapes: Shapes = ()
    """The rows and columns of each weight matrix, which `build` sets."""

    has_bias = False  # whether each matrix's last row is a bias, which starts at zero
    has_kinks = False

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"

    def build(self, shape: Shape) -> Shape:
        """From the shape of one example's x to that of its y. Raise ValueError if it cannot be.

        A network calls this once, on its own copy of the layer.

        Parameters
        ----------
        shape : tuple of int
            Without the axis of the examples.

        Returns
        -------
        tuple of int
        """
        return shape

    def init(self, rng: np.random.Generator) -> list[Array]:
        """The first weights: by default, of variance 2/(rows + columns), as Glorot's are."""
        weights: list[Array] = [rng.normal(0, np.sqrt(2 / sum(s)), s) for s in self.shapes]
        for W in weights if self.has_bias else ():
            W[-1] = 0
        return weights

    @abstractmethod
    def forward(self, weights: Weights, x: Array) -> tuple[Array, Tape]:
        """Return y, and a tape with whatever `backward` will need.

        Parameters
        ----------
        weights : list of matrices
            One for each of `shapes`.
        x : array
            The input.
        """

    @abstractmethod
    def backward(self, weights: Weights, tape: Tape, dy: Array) -> Backward:
        """Return dx, and a list with the gradient of each weight matrix, summed over examples.

        Parameters
        ----------
        weights, tape
            What `forward` got, and what it returned.
        dy : array
            ∂ℓ/∂y, shaped like y.
        """


def require_axes(shape: Shape, names: str, remedy: str) -> None:
    if len(shape) != names.count(",") + 1:
        raise ValueError(f"it needs examples of shape ({names}). {remedy}")
