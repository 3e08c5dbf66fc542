"""Gathering the results of many seeds, and saying how sure their average is."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy
from numpy.typing import ArrayLike

from blr_ref._base.types import Array, Function

Numbers = dict[str, Any]


def stack(results: Sequence[Any], axis: int = 0) -> Any:
    """Turn dicts with the same keys, at any depth, into one dict of arrays with a new `axis`."""
    if isinstance(results[0], dict):
        return {key: stack([result[key] for result in results], axis) for key in results[0]}
    return np.stack(results, axis)


def each(function: Function, numbers: Any) -> Any:
    """Apply a function to every entry of nested dicts."""
    if isinstance(numbers, dict):
        return {key: each(function, value) for key, value in numbers.items()}
    return function(numbers)


def mean_and_error(values: Array) -> Numbers:
    """The mean over seeds, which are the first axis, and its standard error."""
    error = np.std(values, axis=0, ddof=1) / np.sqrt(len(values))
    return {"mean": np.mean(values, axis=0), "standard_error": error}


def interval(*samples: ArrayLike, combine: Function = np.asarray) -> list[Any]:
    """The interquartile mean over seeds, and the ends of its 95% bootstrap interval.

    Seeds are the first axis. With `combine`, the same for a function of each sample's mean.
    """
    trim_mean = scipy.stats.trim_mean  # SciPy loads it only now, which spares the other figures.
    rng, arrays = np.random.default_rng(0), [np.asarray(x) for x in samples]
    draws = [trim_mean(x[rng.integers(len(x), size=(len(x), 5000))], 0.25) for x in arrays]
    low, high = np.percentile(combine(*draws), [2.5, 97.5], axis=0)
    return [combine(*(trim_mean(x, 0.25) for x in arrays)), low, high]
