"""Layers one after another. Backpropagation runs their backward passes in reverse."""

import copy
from collections.abc import Iterator

import numpy as np

from .._base import checks
from .._base.matrices import Outer, as_matrix
from .._base.types import Array
from ..problems.model import Tape
from ..problems.shapes import check_signature
from .base import Backward, Layer, Shape, Weights


class Stack(Layer):
    def __init__(self, *layers: Layer) -> None:
        for layer in layers:
            checks.not_a_class("each layer", layer)
            checks.instance("each layer", layer, Layer, "a Layer, such as layers.Dense(10)")
            check_signature(layer, "forward", "weights", "x")
            check_signature(layer, "backward", "weights", "tape", "dy")
        self.layers = layers

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(map(repr, self.layers))})"

    def build(self, shape: Shape) -> Shape:
        self.layers, self.shapes, self._places = tuple(map(copy.copy, self.layers)), [], []
        for k, layer in enumerate(self.layers):
            try:
                shape = _tried(layer, shape)
            except ValueError as error:
                raise ValueError(f"layer {k}, {layer!r}, gets the shape {shape}: {error}") from None
            self._places.append(slice(len(self.shapes), len(self.shapes) + len(layer.shapes)))
            self.shapes = [*self.shapes, *layer.shapes]
        self.has_kinks = any(layer.has_kinks for layer in self.layers)
        return shape

    def init(self, rng: np.random.Generator) -> list[Array]:
        return [W for layer in self.layers for W in layer.init(rng)]

    def forward(self, weights: Weights, x: Array) -> tuple[Array, Tape]:
        tapes = []
        for layer, own in zip(self.layers, self._places, strict=True):
            x, tape = layer.forward(weights[own], x)
            tapes.append(tape)
        return x, tapes

    def backward(self, weights: Weights, tapes: Tape, dy: Array) -> Backward:
        gradients: list[Array | Outer] = []
        for layer, own, tape in reversed([*zip(self.layers, self._places, tapes, strict=True)]):
            dy, found = layer.backward(weights[own], tape, dy)
            gradients[:0] = found
        return dy, gradients

    def visits(self, weights: Weights, x: Array) -> Iterator[tuple[str, Layer, Weights, Array]]:
        """Each layer, also inside a block, with its name, its weights and its input."""
        for k, (layer, own) in enumerate(zip(self.layers, self._places, strict=True)):
            if isinstance(layer, Stack):
                for name, *rest in layer.visits(weights[own], x):
                    yield f"{name} inside layer {k}", *rest  # type: ignore[misc]
            else:
                yield f"layer {k} ({type(layer).__name__})", layer, weights[own], x
            x = layer.forward(weights[own], x)[0]


class Residual(Stack):
    """y = x + f(x), where f is some layers in turn (He et al. 2016).

    Parameters
    ----------
    *layers : Layer
        Together they must keep the shape.

    Examples
    --------
    >>> from blr_ref.layers import Attention, LayerNorm
    >>> Residual(LayerNorm(), Attention(2)).build((16, 8))
    (16, 8)
    """

    def build(self, shape: Shape) -> Shape:
        if (found := super().build(shape)) != shape:
            raise ValueError(f"it must add its output to that, but gives {found}. Keep the shape.")
        return shape

    def forward(self, weights: Weights, x: Array) -> tuple[Array, Tape]:
        y, tapes = super().forward(weights, x)
        return x + y, tapes

    def backward(self, weights: Weights, tapes: Tape, dy: Array) -> Backward:
        dx, gradients = super().backward(weights, tapes, dy)
        return dy + dx, gradients


@np.errstate(all="ignore")
def _tried(layer: Layer, shape: Shape) -> Shape:
    """Build a layer, and run it once, before a wrong shape can broadcast unnoticed."""
    if not isinstance(built := layer.build(shape), tuple | list):
        raise ValueError("its build must return the shape of one example's output.")
    if any(np.shape(each) != (2,) for each in layer.shapes):
        raise ValueError("its shapes must be a list of pairs (rows, columns), as in [(1, 5)].")
    weights, x = layer.init(np.random.default_rng(0)), np.zeros((2, *shape))
    if [np.shape(W) for W in weights] != [*map(tuple, layer.shapes)]:
        raise ValueError(f"its init must return a list of matrices of the shapes {layer.shapes}.")
    if not (isinstance(result := layer.forward(weights, x), tuple) and len(result) == 2):
        raise ValueError("its forward must return y and a tape, as in `return y, x`.")
    if (found := np.shape(result[0])) != (2, *built):
        raise ValueError(f"for 2 examples its forward gives {found}, but its build says {built}.")
    back = layer.backward(weights, result[1], np.ones(found))
    if not (isinstance(back, tuple) and len(back) == 2 and isinstance(back[1], list | tuple)):
        raise ValueError("its backward must return dx and a list of gradients, as in `dx, []`.")
    shapes = [np.shape(as_matrix(G)) for G in (back[0], *back[1])]
    if shapes != (wanted := [x.shape, *map(tuple, layer.shapes)]):
        raise ValueError(f"its backward gives the shapes {shapes}, where {wanted} are needed.")
    return tuple(built)
