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


STEEPNESS = 4.0

# ℓ(θ) = exp(−aθ)/a + θ: a minimum at 0, between a wall on the left and a gentle slope.
wall = Loss(
    value=lambda theta: np.exp(-STEEPNESS * theta[0]) / STEEPNESS + theta[0],
    gradient=lambda theta: 1 - np.exp(-STEEPNESS * theta),
)


def smoothed_wall(mean: Array | float, std: Array | float) -> Array:
    return np.exp(-STEEPNESS * mean + (STEEPNESS * std) ** 2 / 2) / STEEPNESS + mean


def wall_minimum(std: Array) -> Array:
    """Where the derivative of `smoothed_wall` vanishes."""
    return STEEPNESS * std**2 / 2


WELLS = {
    "sharp": {"centre": -1.0, "depth": 1.4, "width": 0.15},
    "wide": {"centre": 1.0, "depth": 1.0, "width": 0.8},
}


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


two_wells = Loss(
    value=lambda theta: sum(_well(theta.item(), **well) for well in WELLS.values()),
    gradient=lambda theta: np.array([sum(_well_slope(theta.item(), **w) for w in WELLS.values())]),
)


def smoothed_two_wells(mean: Array | float, std: Array | float) -> Array:
    return _smoothed_well(mean, std, **WELLS["sharp"]) + _smoothed_well(mean, std, **WELLS["wide"])
