"""The data of a risk, in the forms that a model's kernels read."""

import functools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .._types import Array, Function

_WIDEST_TILE = 288  # examples
_LINE = 8  # numbers in a line of the processor's cache, and in its widest register


class _Arrays(NamedTuple):
    X: Array
    Y: Array
    w: Array


class Examples(_Arrays):
    """One example a row: inputs followed by a 1, coded targets, and a weight."""

    def blocks(self, n_thetas: int) -> Iterator[tuple[Array, Array, Array]]:
        """Split the examples so that their outputs under all θ fit the processor's cache."""
        size = max(64, 2**16 // max(n_thetas, 16))
        for rows in (slice(start, start + size) for start in range(0, len(self.X), size)):
            yield self.X[rows], self.Y[rows], self.w[rows]

    @functools.cached_property
    def tiles(self) -> Array:
        """A copy with one example a column, in equal tiles filled up with examples of weight 0.

        Loops then run along the examples, which are many, and every row starts a cache line.
        """
        n, height = len(self.X), sum(part.shape[1] for part in self)
        count = -(-n // _WIDEST_TILE)
        width = _LINE * -(-n // (count * _LINE))
        memory = np.zeros(count * height * width + _LINE)
        skip = -memory.ctypes.data // memory.itemsize % _LINE
        tiles = memory[skip : skip - _LINE].reshape(count, height, width)
        for k, tile in enumerate(tiles):
            rows = np.hstack([part[k * width : (k + 1) * width] for part in self])
            tile[:, : len(rows)] = rows.T
        return tiles


class Source(NamedTuple):
    """How the loop of the named algorithms reaches a loss. Both take its `data` and `rows`."""

    load: Function  # prepares a minibatch
    derivatives: Function  # writes the minibatch's summed gradient and diagonal curvature
