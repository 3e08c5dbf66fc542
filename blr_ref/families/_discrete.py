"""Checks that the families with finitely many states share."""

from typing import Any

import numpy as np

from .base import _MOST_GRID_ENTRIES


def check_states(n_values: int, n_variables: int, width: int) -> None:
    """Refuse to list more states, of `width` entries each, than memory holds."""
    if n_variables * np.log(n_values) + np.log(width) > np.log(_MOST_GRID_ENTRIES):
        raise ValueError(
            f"q has {n_values}^{n_variables} states, too many to list. Sample (monte_carlo)."
        )


def check_other(q: Any, other: Any) -> None:
    if type(other) is not type(q) or other._log_probs.shape != q._log_probs.shape:
        raise ValueError(f"other must be a {type(q).__name__} of the same size as this one.")
