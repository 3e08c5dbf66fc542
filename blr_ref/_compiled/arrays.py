"""Arrays that kernels can work on quickly."""

import math
from typing import TypeVar

import numba
import numpy as np

from .._base.types import Array

_A = TypeVar("_A", bound=np.ndarray)


def aligned(*shape: int) -> Array:
    """Zeros that start on a cache line."""
    memory = np.zeros(math.prod(shape) + 8)
    return memory[-memory.ctypes.data // 8 % 8 :][: math.prod(shape)].reshape(shape)


@numba.extending.register_jitable(locals={"pointer": numba.types.voidptr}, forceinline=True)
def borrowed(a: _A) -> _A:
    """A kernel's C-contiguous argument without its reference count, which makes slices free.

    Never for an array made inside the kernel, which would be freed at once.
    """
    pointer = a.ctypes.data
    return numba.carray(pointer, a.shape, a.dtype)  # type: ignore[call-overload]
