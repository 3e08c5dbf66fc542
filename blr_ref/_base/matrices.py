"""A flat θ as a model's weight matrices, one after another and each row by row."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .types import Array

Shapes = Sequence[tuple[int, int]]


def split(theta: Array, shapes: Shapes) -> list[Array]:
    """Views of the matrices in a vector, or in each of a stack."""
    matrices, at = [], 0
    for rows, columns in shapes:
        block = theta[..., at : (at := at + rows * columns)]
        matrices.append(block.reshape(*theta.shape[:-1], rows, columns))
    return matrices


def join(matrices: Sequence[Array]) -> Array:
    """The reverse of `split`."""
    return np.concatenate(
        [M.reshape(*M.shape[:-2], M.shape[-2] * M.shape[-1]) for M in matrices], -1
    )


class Outer(NamedTuple):
    """The gradient AᵀD of a matrix that turns inputs A into outputs with the slopes D.

    K-FAC needs the two factors apart. With a bias, A has an unwritten last column of ones.
    """

    A: Array
    D: Array
    has_bias: bool = True


def as_matrix(gradient: Array | Outer) -> Array:
    """A gradient itself, whether or not it is held as its factors."""
    if not isinstance(gradient, Outer):
        return gradient
    A, D, has_bias = gradient
    return np.vstack([A.T @ D, np.ones(len(D)) @ D]) if has_bias else A.T @ D
