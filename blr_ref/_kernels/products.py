"""Matrix products into a given array, by BLAS, for contiguous float64 matrices."""

import numpy as np

from .._types import Array
from .jit import compiled_as, formula

_ONE_AND_ZERO = np.array([1.0, 0.0])


def dgemm(*arguments: object) -> None:
    """Stands for the BLAS routine inside kernels, where `_inlining` supplies it."""
    raise NotImplementedError


@formula
def _product(a: Array, flip_a: bool, b: Array, flip_b: bool, out: Array) -> None:
    # BLAS reads matrices by columns, so it is asked for outᵀ = bᵀaᵀ.
    (rows, columns), inner = out.shape, a.shape[0] if flip_a else a.shape[1]
    dgemm(
        100, 116 if flip_b else 110, 116 if flip_a else 110,  # "d", then "t" or "n" for each
        columns, rows, inner, _ONE_AND_ZERO.ctypes,
        b.ctypes, b.shape[1], a.ctypes, a.shape[1],
        _ONE_AND_ZERO[1:].ctypes, out.ctypes, columns,
    )  # fmt: skip


@compiled_as(lambda a, b, out: _product(a, False, b, False, out))
def product(a: Array, b: Array, out: Array) -> None:
    """out ← ab."""
    np.dot(a, b, out)


@compiled_as(lambda a, b, out: _product(a, True, b, False, out))
def transpose_product(a: Array, b: Array, out: Array) -> None:
    """out ← aᵀb."""
    np.dot(a.T, b, out)


@compiled_as(lambda a, b, out: _product(a, False, b, True, out))
def product_transpose(a: Array, b: Array, out: Array) -> None:
    """out ← abᵀ."""
    np.dot(a, b.T, out)
