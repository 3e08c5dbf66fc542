"""The quadrature rule of independent variables is the product of theirs."""

import numpy as np

from .._base import checks
from .._base.types import Array

_MOST_ENTRIES = 50_000_000  # 400 MB


def check_grid(n_points: int, dimension: int) -> int:
    """Refuse a grid that is too large to hold, before computing the nodes of its axes."""
    n_points = checks.count("n_points", n_points)
    if dimension * np.log(n_points) + np.log(dimension) > np.log(_MOST_ENTRIES):
        raise ValueError(
            f"n_points={n_points} in {dimension} dimensions makes a grid of {n_points}^{dimension} "
            "points, too many to hold. Lower n_points, or pass expectation=monte_carlo(...)."
        )
    return n_points


def product_grid(axes: list[tuple[Array, Array]]) -> tuple[Array, Array]:
    """Every combination of the axes' nodes, one a row, and the product of their weights."""
    axes = [(nodes.reshape(len(masses), -1), masses) for nodes, masses in axes]
    lengths, widths = np.array([nodes.shape for nodes, _ in axes]).T
    if (digits := np.log10(lengths).sum()) + np.log10(widths.sum()) > np.log10(_MOST_ENTRIES):
        raise ValueError(
            f"q has about 10^{digits:.0f} states or grid points, too many to hold. Pass "
            "expectation=monte_carlo(...), or for continuous variables lower n_points."
        )
    points, weights = np.empty((1, 0)), np.ones(1)
    for nodes, masses in axes:
        points = np.hstack([points.repeat(len(masses), axis=0), np.tile(nodes, (len(weights), 1))])
        weights = np.outer(weights, masses).ravel()
    return points, weights
