"""The numbers of `_base.noise`. A stream is its position, a uint64: each draw returns the next."""

import numpy as np

from .._base.noise import STRIDE, scrambled
from .._base.types import Array, Indices
from .cache import jitable
from .vecmath import cospi, log

_scrambled, _ONE = jitable(scrambled), np.float64(1).view(np.uint64)


@jitable
def _uniform(z: np.uint64) -> float:
    """The bits become those of a number in [1, 2), as AVX2 cannot convert 64-bit integers."""
    return np.uint64(_scrambled(z) | _ONE).view(np.float64) - (1 - 2.0**-53)  # type: ignore[arg-type]


@jitable
def uniform(position: np.uint64, ahead: int) -> float:
    """The number so far ahead. After n of them, `Stream.uniform(n)` is at position + uint64(n)."""
    return _uniform((position + np.uint64(ahead)) * STRIDE)


@jitable
def draw_normal(position: np.uint64, out: Array) -> np.uint64:
    """`Stream.normal(n)` into the first n of `out`, whose length must be n rounded up to even.

    The processor overlaps the turns of three short loops better than those of a long one.
    """
    pairs, z = len(out) >> 1, position * STRIDE
    x, y = out[:pairs], out[pairs:]
    for i in range(pairs):
        x[i], y[i], z = _uniform(z), _uniform(z + STRIDE), z + STRIDE + STRIDE
    for i in range(pairs):
        x[i] = -2.0 * log(x[i])
    for i in range(pairs):
        radius, turn = np.sqrt(x[i]), 2.0 * y[i]
        x[i], y[i] = radius * cospi(turn), radius * cospi(turn - 0.5)
    return position + np.uint64(len(out))


@jitable
def draw_batch(position: np.uint64, order: Indices, size: int) -> np.uint64:
    """The next minibatch of `Batches`, into order[:size]."""
    if size == len(order):
        return position
    for i in range(size):
        j = np.uint64(i + int(uniform(position, i) * (len(order) - i)))  # Unsigned cannot wrap.
        order[i], order[j] = order[j], order[i]
    return position + np.uint64(size)
