"""Layers for images of shape (channels, height, width) (lesson 55).

A convolution is one dense layer, applied to every small patch. Both layers work with the channels
last, where a patch's numbers lie side by side in memory.
"""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from .._base import checks
from .._base.types import Array
from ..problems.model import Tape
from .base import Backward, Layer, Shape, Weights, require_axes
from .dense import affine, affine_backward

_LAST, _FIRST = (0, 2, 3, 1), (0, 3, 1, 2)  # These move the channels to the end, and back.


def _image(shape: Shape) -> Shape:
    require_axes(shape, "channels, height, width", "For grey images, give 1 channel.")
    return shape


@dataclass
class Conv(Layer):
    """A convolution with a stride of 1 and no padding, so each side shrinks by size − 1.

    Parameters
    ----------
    channels : int
        Of the output.
    size : int
        The side of a patch. The weights have a row for each (row, column, channel) in it.

    Examples
    --------
    >>> Conv(8, 3).build((1, 14, 14))
    (8, 12, 12)
    """

    channels: int
    size: int
    has_bias = True

    def build(self, shape: Shape) -> Shape:
        (channels, *sides), k = _image(shape), checks.count("size", self.size)
        if k > min(sides):
            raise ValueError(
                "its patch is larger than the image, whose channels must come first. Lower size, "
                "or pool less."
            )
        self.shapes = [(k * k * channels + 1, checks.count("channels", self.channels))]
        return self.channels, *(side - k + 1 for side in sides)

    def forward(self, weights: Weights, x: Array) -> tuple[Array, Tape]:
        windows = sliding_window_view(x.transpose(_LAST), (self.size, self.size), axis=(1, 2))
        patches = np.moveaxis(windows, 3, -1).reshape(*windows.shape[:3], -1)
        return affine(weights[0], patches).transpose(_FIRST), patches

    def backward(self, weights: Weights, patches: Tape, dy: Array) -> Backward:
        dpatches, dW = affine_backward(weights[0], patches, dy.transpose(_LAST))
        (n, height, width, _), k = patches.shape, self.size
        dpatches = dpatches.reshape(n, height, width, k, k, -1)
        dx = np.zeros((n, height + k - 1, width + k - 1, dpatches.shape[-1]))
        for i, j in np.ndindex(k, k):  # A pixel collects from each patch that holds it.
            dx[:, i : i + height, j : j + width] += dpatches[:, :, :, i, j]
        return dx.transpose(_FIRST), [dW]


@dataclass
class Pool(Layer):
    """The mean of each square of pixels, with no overlap.

    Parameters
    ----------
    size : int
        The side of a square. It must divide the image's height and width.

    Examples
    --------
    >>> Pool(2).build((8, 12, 12))
    (8, 6, 6)
    """

    size: int

    def build(self, shape: Shape) -> Shape:
        (channels, height, width), k = _image(shape), checks.count("size", self.size)
        if height % k or width % k:
            raise ValueError("its size must divide the height and width. Change it, or a Conv's.")
        return channels, height // k, width // k

    def forward(self, weights: Weights, x: Array) -> tuple[Array, Tape]:
        k = self.size
        return np.asarray(sum(x[..., i::k, j::k] for i, j in np.ndindex(k, k))) / k**2, None

    def backward(self, weights: Weights, tape: Tape, dy: Array) -> Backward:
        k = self.size  # Each pixel of a square gets an equal share.
        return (dy.transpose(_LAST) / k**2).repeat(k, 2).repeat(k, 1).transpose(_FIRST), []
