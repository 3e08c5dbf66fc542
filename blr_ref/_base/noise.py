"""The random numbers of the optimisers.

NumPy's generators make each number from the one before. Here the n-th number is a hash of n
(SplitMix64; Steele, Lea & Flood 2014), so a stream is only a position, which the caller's generator
chooses. That makes a run easy to resume, and lets its compiled twin draw the very same numbers.
"""

from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import NDArray

from .types import Array, Indices

STRIDE = np.uint64(0x9E3779B97F4A7C15)
_MIXERS = np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB)
_AHEAD = 2**12  # numbers made at once


def scrambled(z: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """52 random bits from each multiple of STRIDE."""
    z = (z ^ (z >> np.uint64(30))) * _MIXERS[0]
    z = (z ^ (z >> np.uint64(27))) * _MIXERS[1]
    return (z ^ (z >> np.uint64(31))) >> np.uint64(12)


def _box_muller(uniforms: Array) -> Array:
    """Two standard normal numbers from each pair of uniform ones, along the last axis."""
    radius = np.sqrt(-2 * np.log(uniforms[..., ::2]))
    t = np.tan(np.pi * uniforms[..., 1::2])  # of half the angle: it gives both cosine and sine
    scale = radius / (1 + t * t)
    return np.concatenate([scale * (1 - t * t), scale * 2 * t], axis=-1)


class Stream:
    """An endless sequence of random numbers, and how far it has been read."""

    def __init__(self, rng: np.random.Generator) -> None:
        self.position = int(rng.integers(2**64, size=1, dtype=np.uint64)[0])

    def uniform(self, n: int) -> Array:
        return next(self._rows(n, np.asarray, 1))

    def normal(self, n: int) -> Array:
        return next(self._rows(n + n % 2, _box_muller, 1))[:n]

    # These two repeat the two above, but work ahead, so nothing else may read in between.

    def uniforms(self, n: int) -> Iterator[Array]:
        return self._rows(n, np.asarray, 1 + _AHEAD // n)

    def normals(self, n: int) -> Iterator[Array]:
        return (row[:n] for row in self._rows(n + n % 2, _box_muller, 1 + _AHEAD // n))

    def _rows(self, width: int, shape: Callable[[Array], Array], at_once: int) -> Iterator[Array]:
        while True:
            positions = np.arange(at_once * width, dtype=np.uint64) + np.uint64(self.position)
            uniforms = (scrambled(positions * STRIDE).astype(np.int64) + 0.5) / 2**52  # in (0, 1)
            for row in shape(uniforms.reshape(at_once, width)):
                self.position = (self.position + width) % 2**64
                yield row


class Batches:
    """Iterating yields the rows of one minibatch after another: each a uniform subset of the n."""

    def __init__(self, rng: np.random.Generator, n: int, size: int) -> None:
        self.stream, self.order, self.size = Stream(rng), np.arange(n), size

    def __iter__(self) -> Iterator[Indices]:
        n, order = len(self.order), self.order.data
        while self.size == n:
            yield self.order
        places = np.arange(self.size)
        for uniforms in self.stream.uniforms(self.size):  # a partial Fisher–Yates shuffle
            for i, j in enumerate((places + (uniforms * (n - places)).astype(np.intp)).tolist()):
                order[i], order[j] = order[j], order[i]
            yield self.order[: self.size].copy()
