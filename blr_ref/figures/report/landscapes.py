"""Three losses of one parameter, each with its exact average E[ℓ] under N(mean, std²)."""

import math
from typing import Any

import numpy as np

from blr_ref._base.noise import Stream, draw_normal
from blr_ref._base.types import Array
from blr_ref._kernels.elementary import cospi, exp
from blr_ref._kernels.jit import formula
from blr_ref.problems.loss import Loss


@formula
def bumpy(theta: Any) -> Any:
    """The loss of the report's Figure 1: a narrow dip on a ripple."""
    ripple = cospi(0.8 * theta)
    return 0.85 - 0.15 * (ripple * ripple + 1) - 0.65 * exp(-30 * (theta - 0.5) * (theta - 0.5))


def smoothed_bumpy(mean: Any, std: Any) -> Array:
    """Use cos² x = (1 + cos 2x)/2 and E[cos kθ] = cos(k·mean) exp(−k² std²/2)."""
    k = 1.6 * np.pi
    ripple = (1 + np.cos(k * mean) * np.exp(-((k * std) ** 2) / 2)) / 2
    return 0.85 - 0.15 * (ripple + 1) + _smoothed_well(mean, std, 0.5, 0.65, 60**-0.5)


@formula
def add_bumpy(stream: Stream, means: Array, std: float, samples: int, work: Array) -> None:
    """Add to work[0] the sum of ℓ over fresh draws around each mean; work[1] holds the noise."""
    total, noise = work[0], work[1]
    for _ in range(samples):
        draw_normal(stream, noise)
        # Means innermost: each has a sum of its own, so the loop vectorises without reordering.
        for j in range(len(means)):
            total[j] += bumpy(means[j] + std * noise[j])


STEEPNESS = 4.0

# ℓ(θ) = exp(−aθ)/a + θ: a minimum at 0, between a wall on the left and a gentle slope.
wall = Loss(
    value=lambda theta: np.exp(-STEEPNESS * theta[0]) / STEEPNESS + theta[0],
    gradient=lambda theta: 1 - np.exp(-STEEPNESS * theta),
)


def smoothed_wall(mean: Any, std: Any) -> Array:
    return np.exp(-STEEPNESS * mean + (STEEPNESS * std) ** 2 / 2) / STEEPNESS + mean


def wall_minimum(std: Any) -> Array:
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


def _smoothed_well(mean: Any, std: Any, centre: float, depth: float, width: float) -> Array:
    """Averaging widens a Gaussian well and keeps its area, so a narrow one loses most depth."""
    spread = np.hypot(width, std)
    return -depth * width / spread * np.exp(-(((mean - centre) / spread) ** 2) / 2)


two_wells = Loss(
    value=lambda theta: sum(_well(theta.item(), **well) for well in WELLS.values()),
    gradient=lambda theta: np.array([sum(_well_slope(theta.item(), **w) for w in WELLS.values())]),
)


def smoothed_two_wells(mean: Any, std: Any) -> Array:
    return _smoothed_well(mean, std, **WELLS["sharp"]) + _smoothed_well(mean, std, **WELLS["wide"])
