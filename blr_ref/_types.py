"""Names for the types that recur."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.floating[Any]]  # always float64, which NumPy's stubs often lose track of
Indices = NDArray[np.intp]
Function = Callable[..., Any]
Seed = int | np.random.Generator | np.random.SeedSequence | None
Schedule = float | Callable[[int], float]
