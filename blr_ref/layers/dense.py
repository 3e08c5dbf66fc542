"""The layers of a plain network: y = xW + b, and y = σ(x)."""

import math
from dataclasses import dataclass

import numpy as np

from .._base import checks
from .._base.matrices import Outer
from .._base.types import Array
from ..problems.model import Tape
from .base import Backward, Layer, Shape, Weights


def affine(W: Array, x: Array) -> Array:
    """xW + b along the last axis. The bias b is the matrix's last row."""
    y = x.reshape(-1, x.shape[-1]) @ W[:-1]
    y += W[-1]
    return y.reshape(*x.shape[:-1], -1)


def affine_backward(W: Array, x: Array, dy: Array) -> tuple[Array, Outer]:
    """dx = dy Wᵀ, and dW = xᵀdy."""
    A, D = x.reshape(-1, x.shape[-1]), dy.reshape(-1, dy.shape[-1])
    return (D @ W[:-1].T).reshape(x.shape), Outer(A, D)


@dataclass
class Dense(Layer):
    """A fully connected layer on the last axis, so the same for each position of a sequence.

    Parameters
    ----------
    units : int
        The length of that axis in the output.

    Examples
    --------
    >>> Dense(4).build((7, 3))
    (7, 4)
    """

    units: int
    has_bias = True

    def build(self, shape: Shape) -> Shape:
        if len(shape) > 2:
            raise ValueError("it would mix only the columns of an image. Put Flatten() before it.")
        self.shapes = [(shape[-1] + 1, checks.count("units", self.units))]
        return *shape[:-1], self.units

    def forward(self, weights: Weights, x: Array) -> tuple[Array, Tape]:
        return affine(weights[0], x), x

    def backward(self, weights: Weights, x: Tape, dy: Array) -> Backward:
        dx, dW = affine_backward(weights[0], x, dy)
        return dx, [dW]


class ReLU(Layer):
    """y = max(x, 0).

    Examples
    --------
    >>> ReLU().forward([], np.array([[-1.0, 2.0]]))[0]
    array([[0., 2.]])
    """

    has_kinks = True

    def forward(self, weights: Weights, x: Array) -> tuple[Array, Tape]:
        return np.maximum(x, 0.0), x > 0

    def backward(self, weights: Weights, is_on: Tape, dy: Array) -> Backward:
        return dy * is_on, []


class Tanh(Layer):
    """y = tanh x.

    Examples
    --------
    >>> Tanh().forward([], np.array([[0.0, 99.0]]))[0]
    array([[0., 1.]])
    """

    def forward(self, weights: Weights, x: Array) -> tuple[Array, Tape]:
        return (y := np.tanh(x)), y

    def backward(self, weights: Weights, y: Tape, dy: Array) -> Backward:
        return dy * (1 - y * y), []


class Flatten(Layer):
    """Lay each example out as one vector.

    Examples
    --------
    >>> Flatten().build((8, 6, 6))
    (288,)
    """

    def build(self, shape: Shape) -> Shape:
        return (math.prod(shape),)

    def forward(self, weights: Weights, x: Array) -> tuple[Array, Tape]:
        return x.reshape(len(x), -1), x.shape

    def backward(self, weights: Weights, shape: Tape, dy: Array) -> Backward:
        return dy.reshape(shape), []
