"""Intervals over seeds."""

from collections.abc import Callable
from typing import Any

import numpy as np

from blr_ref._types import Array


def interval(combine: Callable[..., Any], *samples: Array) -> list[Any]:
    """A function of interquartile means over seeds, and the ends of its 95% bootstrap interval."""
    from scipy.stats import trim_mean

    rng = np.random.default_rng(0)
    draws = [trim_mean(x[rng.integers(len(x), size=(len(x), 5000))], 0.25) for x in samples]
    low, high = np.percentile(combine(*draws), [2.5, 97.5], axis=0)
    return [combine(*(trim_mean(x, 0.25) for x in samples)), low, high]
