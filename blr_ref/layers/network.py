"""A model made of layers. θ holds their weight matrices in order, each row by row."""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._base import checks
from .._base.matrices import Outer, Shapes, as_matrix, join, split
from .._base.types import Array, Seed
from ..problems.model import Model, Tape
from .base import Layer
from .stack import Stack


class Network(Model, keeps_shortcuts=True):
    """Layers, one after another.

    Parameters
    ----------
    layers : sequence of Layer
        From `blr_ref.layers`, or your own. The last must give a vector, or one for each position
        of a sequence. Those are laid end to end, and a softmax then takes a label for each.
    input_shape : int or tuple
        Of one example. X may hold examples of this shape, or each as a flat row.

    Examples
    --------
    >>> from blr_ref import layers as L
    >>> net = Network([L.Conv(8, 3), L.ReLU(), L.Pool(2), L.Flatten(), L.Dense(10)], (1, 14, 14))
    >>> net.n_params, net(net.init(0), np.ones((5, 196))).shape
    (2970, (5, 10))
    """

    has_hidden_units = True

    def __init__(self, layers: Sequence[Layer], input_shape: int | Sequence[int]) -> None:
        checks.instance("layers", layers, Sequence, "a list of layers, such as [layers.Dense(1)]")
        sides = np.ravel(np.array(input_shape, object))
        self.input_shape = tuple(checks.count("each of input_shape", side) for side in sides)
        self.stack = Stack(*layers)
        self.output_shape = self.stack.build(self.input_shape)
        if len(self.output_shape) > 2 or not self.stack.shapes:
            raise ValueError(
                f"layers must have weights and end in a vector, but give the shape "
                f"{self.output_shape}. End with Flatten() and Dense(outputs)."
            )
        self.n_params = sum(map(math.prod, self.stack.shapes))
        self.n_columns, self.has_kinks = math.prod(self.input_shape), self.stack.has_kinks
        self.n_positions = self.output_shape[0] if len(self.output_shape) == 2 else None

    def __repr__(self) -> str:
        return f"Network({list(self.stack.layers)}, input_shape={self.input_shape})"

    @property
    def matrix_shapes(self) -> Shapes:
        return self.stack.shapes

    @cached_property
    def is_weight(self) -> NDArray[np.bool_]:
        """Which entries of θ are weights: those that do not start at zero."""
        return checks.frozen(self.init(0) != 0)

    def init(self, rng: Seed) -> Array:
        """Draw a θ to start from, each layer in its own way."""
        return join(self.stack.init(checks.generator(rng)))

    def inputs(self, X: ArrayLike) -> Array:
        X = super().inputs(X)
        given, wanted = X[0].squeeze().shape, tuple(side for side in self.input_shape if side > 1)
        if X[0].size != self.n_columns or (len(given) > 1 and given != wanted):
            raise ValueError(
                f"X must hold examples of shape {self.input_shape}, or rows of {self.n_columns} "
                f"numbers, but has shape {X.shape}."
                + " An image's channels come first."
                * (len(self.input_shape) == 3)
            )
        return X.reshape(len(X), -1)

    def forward(self, theta: Array, X: Array) -> tuple[Array, Tape]:
        x = X.reshape(len(X), *self.input_shape)
        f, tape = self.stack.forward(split(theta, self.stack.shapes), x)
        return f.ravel() if f.size == len(X) else f.reshape(len(X), -1), tape

    def backward(self, theta: Array, tape: Tape, slopes: Array) -> Array:
        gradients = self._gradients(theta, tape, slopes)
        return join([as_matrix(G) for G in gradients])

    def matrix_gradients(self, theta: Array, tape: Tape, slopes: Array) -> Sequence[Array | Outer]:
        return self._gradients(theta, tape, slopes)

    def _gradients(self, theta: Array, tape: Tape, slopes: Array) -> Sequence[Array | Outer]:
        """Apart from `matrix_gradients`, which in a subclass may call `backward`."""
        dy = slopes.reshape(len(slopes), *self.output_shape)
        return self.stack.backward(split(theta, self.stack.shapes), tape, dy)[1]
