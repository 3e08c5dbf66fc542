"""Random numbers for compiled loops.

NumPy's generators make each number from the one before, so they cannot be vectorised. Here the
n-th number is a hash of n (SplitMix64), and a stream is just a counter, started at a random
place by the caller's generator. Python and the kernels draw the same numbers.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._types import Array, Indices
from .elementary import cospi, log
from .jit import compiled_as, formula

Stream = NDArray[np.uint64]

_STRIDE = np.uint64(0x9E3779B97F4A7C15)
_MIXERS = np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB)


def new_stream(rng: np.random.Generator) -> Stream:
    return rng.integers(2**64, size=1, dtype=np.uint64)


@formula
def _uniform(counter: Any, ahead: Any) -> Any:
    """The number in (0, 1) that lies so far ahead in the stream."""
    z = (counter + np.uint64(ahead)) * _STRIDE
    z = (z ^ (z >> np.uint64(30))) * _MIXERS[0]
    z = (z ^ (z >> np.uint64(27))) * _MIXERS[1]
    return (np.int64((z ^ (z >> np.uint64(31))) >> np.uint64(12)) + 0.5) * 2.0**-52


@formula
def _normal_pair(counter: Any, i: Any) -> tuple[Any, Any]:
    """The Box–Muller transform of the i-th pair of uniform numbers."""
    radius = np.sqrt(-2.0 * log(_uniform(counter, 2 * i)))
    turn = 2.0 * _uniform(counter, 2 * i + 1)
    return radius * cospi(turn), radius * cospi(turn - 0.5)


def _draw_normal(stream: Stream, out: Array) -> None:
    counter, pairs = stream[0], (len(out) + 1) // 2
    first, second = out[:pairs], out[pairs:]
    for i in range(pairs):
        first[i], other = _normal_pair(counter, i)
        if i < len(second):
            second[i] = other
    stream[0] += np.uint64(2 * pairs)


@compiled_as(_draw_normal)
def draw_normal(stream: Stream, out: Array) -> None:
    """Fill a vector with standard normal numbers."""
    pairs = (len(out) + 1) // 2
    out[:] = np.concatenate(_normal_pair(stream, np.arange(pairs)))[: len(out)]
    stream += np.uint64(2 * pairs)


def _draw_uniform(stream: Stream) -> float:
    stream[0] += np.uint64(1)
    return _uniform(stream[0] - np.uint64(1), 0)


@compiled_as(_draw_uniform)
def draw_uniform(stream: Stream) -> float:
    stream += np.uint64(1)
    return float(_uniform(stream - np.uint64(1), 0)[0])


@formula
def _swap_to_front(order: Indices, i: int, uniform: float) -> None:
    j = np.uintp(i + int(uniform * (len(order) - i)))  # Unsigned, it is not tested for wrapping.
    order[i], order[j] = order[j], order[i]


def _draw_batch(stream: Stream, order: Indices, size: int) -> None:
    if size < len(order):
        counter = stream[0]
        for i in range(size):
            _swap_to_front(order, i, _uniform(counter, i))
        stream[0] += np.uint64(size)


@compiled_as(_draw_batch, independent=False)
def draw_batch(stream: Stream, order: Indices, size: int) -> None:
    """Move a uniformly drawn subset of `order` to its front (a partial Fisher–Yates shuffle)."""
    if size < len(order):
        for i, uniform in enumerate(_uniform(stream, np.arange(size)).tolist()):
            _swap_to_front(order, i, uniform)
        stream += np.uint64(size)


def subsets(stream: Stream, n: int, size: int) -> Iterator[Indices]:
    """Yield the rows of one minibatch after another, as a compiled loop would draw them."""
    order = np.arange(n)
    while True:
        draw_batch(stream, order, size)
        yield order[:size].copy()
