"""Three losses of one parameter, each with its exact average E[ℓ] under N(mean, std²)."""

import math

import numpy as np

from blr_ref._base.types import Array
from blr_ref.problems.loss import Loss


def bumpy(theta: Array) -> Array:
    """The loss of the report's Figure 1: a narrow dip on a ripple."""
    ripple = np.cos(0.8 * np.pi * theta)
    return 0.85 - 0.15 * (ripple**2 + 1) - 0.65 * np.exp(-30 * (theta - 0.5) ** 2)


def smoothed_bumpy(mean: Array | float, std: Array | float) -> Array:
    """Use cos² x = (1 + cos 2x)/2 and E[cos kθ] = cos(k·mean) exp(−k² std²/2)."""
    k = 1.6 * np.pi
    ripple = (1 + np.cos(k * mean) * np.exp(-((k * std) ** 2) / 2)) / 2
    return 0.85 - 0.15 * (ripple + 1) + _smoothed_well(mean, std, 0.5, 0.65, 60**-0.5)


def wall(steepness: float) -> Loss:
    """ℓ(θ) = exp(−aθ)/a + θ: a minimum at 0, between a wall on the left and a gentle slope."""
    return Loss(
        value=lambda theta: np.exp(-steepness * theta[0]) / steepness + theta[0],
        gradient=lambda theta: 1 - np.exp(-steepness * theta),
    )


def smoothed_wall(mean: Array | float, std: Array | float, steepness: float) -> Array:
    """Its minimum lies at steepness · std²/2."""
    return np.exp(-steepness * mean + (steepness * std) ** 2 / 2) / steepness + mean


def _well(theta: float, centre: float, depth: float, width: float) -> float:
    return -depth * math.exp(-(((theta - centre) / width) ** 2) / 2)


def _well_slope(theta: float, centre: float, depth: float, width: float) -> float:
    return (centre - theta) / width**2 * _well(theta, centre, depth, width)


def _smoothed_well(
    mean: Array | float, std: Array | float, centre: float, depth: float, width: float
) -> Array:
    """Averaging widens a Gaussian well and keeps its area, so a narrow one loses most depth."""
    spread = np.hypot(width, std)
    return -depth * width / spread * np.exp(-(((mean - centre) / spread) ** 2) / 2)


def wells(*shapes: dict[str, float]) -> Loss:
    """A sum of Gaussian wells, each given by its centre, depth and width."""
    return Loss(
        value=lambda theta: sum(_well(theta.item(), **well) for well in shapes),
        gradient=lambda theta: np.array([sum(_well_slope(theta.item(), **w) for w in shapes)]),
    )


def smoothed_wells(mean: Array | float, std: Array | float, *shapes: dict[str, float]) -> Array:
    return np.sum([_smoothed_well(mean, std, **well) for well in shapes], axis=0)
