"""What the panels share: curves in bands, intervals in rows, guides, ticks and labels."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from numpy.typing import ArrayLike

from blr_ref.figures.style import GREY

GUIDE: dict[str, Any] = {"color": GREY, "linewidth": 0.8}  # a line at zero, say
DOTTED: dict[str, Any] = {"color": GREY, "linestyle": ":"}  # a value to compare with
STRIP: dict[str, Any] = {"color": GREY, "alpha": 0.15, "linewidth": 0}  # a range of them


def band(axes: Axes, x: ArrayLike, low: ArrayLike, high: ArrayLike, color: Any) -> None:
    """Shade between two curves. The panel's caption must say what the band means."""
    x, low, high = (np.asarray(values, dtype=float) for values in (x, low, high))
    axes.fill_between(x, low, high, color=color, alpha=0.2, linewidth=0)


def curve(axes: Axes, x: ArrayLike, estimate: ArrayLike, label: str, **look: Any) -> None:
    """A curve in its band. `estimate` holds the middles, the lower ends and the upper ends."""
    middle, low, high = np.asarray(estimate, dtype=float)
    axes.plot(x, middle, label=label, **look)
    band(axes, x, low, high, look["color"])


def row(axes: Axes, y: float, estimate: Sequence[float], color: str, marker: str) -> None:
    """One interval, lying on its side."""
    axes.plot(estimate[1:], [y, y], color=color)
    axes.plot(estimate[0], y, color=color, marker=marker, linestyle="")


def name_rows(axes: Axes, names: list[str]) -> None:
    axes.set_yticks(range(len(names)), names)
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.grid(axis="y", alpha=0.3)


def log_ticks(axis: Axis, values: Sequence[float], spec: str = "g") -> None:
    """Make an axis logarithmic, and mark just these values, as plain numbers."""
    axis.axes.set(**{f"{axis.axis_name}scale": "log"})  # type: ignore[attr-defined]
    axis.set_ticks(values, [format(value, spec) for value in values])
    axis.set_ticks([], minor=True)


def headroom(axes: Axes, share: float) -> None:
    """Raise the top by a share of the height, for a legend."""
    low, high = axes.get_ylim()
    axes.set_ylim(low, high + share * (high - low))


def label(axes: Axes, x: str, y: str, legend: Any, **look: Any) -> None:
    """Name the axes, and put the legend in its place."""
    axes.set(xlabel=x, ylabel=y)
    axes.legend(loc=legend, **look)


def intervals(seeds: int) -> str:
    """What a caption says of `summaries.interval`."""
    return f"95% intervals over {seeds} seeds."
