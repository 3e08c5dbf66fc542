"""A label at each position of a sequence, such as the next character: a sum of softmax losses."""

import numpy as np
from numpy.typing import ArrayLike

from ..._base import checks
from ..._base.types import Array
from .base import Likelihood
from .labels import Softmax


class EachPosition(Likelihood):
    """f holds each position's outputs in turn, and y each position's class as a number."""

    def __init__(self, positions: int) -> None:
        self.positions = positions

    def targets(self, y: ArrayLike, shape: tuple[int, ...]) -> Array:
        y, n_classes = checks.array("y", y), shape[1] // self.positions
        if y.shape != (shape[0], self.positions) or not np.isin(y, range(n_classes)).all():
            raise ValueError(
                f"the network has outputs at {self.positions} positions, so y must have shape "
                f"{shape[0], self.positions} and hold the classes 0 to {n_classes - 1}, but it has "
                f"shape {y.shape}, up to {y.max():g}. For one label an example, put Flatten() "
                "before the last Dense."
            )
        return y.copy()

    def value(self, f: Array, y: Array) -> Array:
        return Softmax().value(*self._apart(f, y)).sum(axis=1)

    def slope(self, f: Array, y: Array) -> Array:
        return Softmax().slope(*self._apart(f, y)).reshape(f.shape)

    def mean(self, f: Array) -> Array:
        return Softmax().mean(f.reshape(*f.shape[:-1], self.positions, -1)).reshape(f.shape)

    def _apart(self, f: Array, y: Array) -> tuple[Array, Array]:
        f = f.reshape(len(f), self.positions, -1)
        return f, np.eye(f.shape[-1])[y.astype(np.intp)]
