"""What the plots share: colours, axes, and a grid over the plane."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from .._base import checks
from .._base.types import Array

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Okabe and Ito's colour-blind-safe palette, less its yellow, which is faint on white.
BLUE, ORANGE, GREEN = "#0072B2", "#E69F00", "#009E73"
VERMILION, PURPLE, SKY = "#D55E00", "#CC79A7", "#56B4E9"
BLACK, GREY = "#000000", "#777777"  # For exact answers, and for guides.
PALETTE = (BLUE, ORANGE, GREEN, VERMILION, PURPLE, SKY)
CLASS_COLORS = (VERMILION, BLUE, GREEN, PURPLE, ORANGE, SKY)


def axes(ax: Axes | None, height: float = 4.2) -> Axes:
    from matplotlib.axes import Axes

    if ax is None:
        from matplotlib import pyplot

        return pyplot.subplots(figsize=(6, height), layout="constrained")[1]
    checks.instance("ax", ax, Axes, "one Matplotlib Axes")
    return ax


def colored(look: dict[str, Any], index: int) -> dict[str, Any]:
    return look if "c" in look else {"color": PALETTE[index % len(PALETTE)]} | look


def grid_around(
    limits: ArrayLike | None, points: Array, margin: float
) -> tuple[Array, Array, Array]:
    """Two axes of a grid, and its points with the first coordinate running fastest."""
    if limits is None:
        span = np.ptp(points, axis=0)
        pad = np.where(span > 0, margin * span, np.maximum(abs(points[0]), 1))
        limits = np.column_stack([points.min(axis=0) - pad, points.max(axis=0) + pad])
    box = checks.array("limits", limits)
    if box.shape != (2, 2) or (box[:, 0] >= box[:, 1]).any():
        raise ValueError(f"limits must be ((left, right), (bottom, top)), rising, not {limits!r}.")
    x1, x2 = np.linspace(box[:, 0], box[:, 1], 101).T
    return x1, x2, np.stack(np.meshgrid(x1, x2), axis=-1).reshape(-1, 2)
