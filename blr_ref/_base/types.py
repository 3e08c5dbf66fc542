"""Names for the types that recur."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.floating[Any]]  # always float64, which NumPy's stubs often lose track of
Indices = NDArray[np.intp]
Labels = NDArray[Any]  # text, numbers, or anything else that names a class
Real = float | Array
Function = Callable[..., Any]
Seed = int | np.random.Generator | np.random.SeedSequence | None
Schedule = float | Callable[[int], float]


class Derivatives(NamedTuple):
    """A gradient, and a curvature: a matrix, its diagonal, or a bare zero if none is wanted."""

    gradient: Array
    curvature: Array
