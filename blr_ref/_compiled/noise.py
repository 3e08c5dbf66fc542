"""The numbers of `_base.noise`. A stream is its position, a uint64: each draw returns the next."""

import numpy as np

from .._base import noise
from .._base.types import Array, Indices
from .cache import jitable
from .vecmath import cospi, log

_uniform_at = jitable(noise.uniform_at)


@jitable
def uniform(position: np.uint64, ahead: int) -> float:
    """The number so far ahead. After n of them, `Stream.uniform(n)` is at position + uint64(n)."""
    return _uniform_at(position + np.uint64(ahead))  # type: ignore[arg-type, return-value]


@jitable
def draw_normal(position: np.uint64, out: Array) -> np.uint64:
    """`Stream.normal(n)` into the first n of `out`, whose length must be n rounded up to even."""
    pairs = np.uint64(len(out) >> 1)
    for i in range(len(out) >> 1):
        radius = np.sqrt(-2.0 * log(uniform(position, 2 * i)))
        turn = 2.0 * uniform(position, 2 * i + 1)
        out[i], out[pairs + np.uint64(i)] = radius * cospi(turn), radius * cospi(turn - 0.5)
    return position + pairs + pairs


@jitable
def draw_batch(position: np.uint64, order: Indices, size: int) -> np.uint64:
    """The next minibatch of `Batches`, into order[:size]."""
    if size == len(order):
        return position
    for i in range(size):
        j = np.uint64(i + int(uniform(position, i) * (len(order) - i)))  # Unsigned cannot wrap.
        order[i], order[j] = order[j], order[i]
    return position + np.uint64(size)
