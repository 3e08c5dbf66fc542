"""What the three studies' panels share: each optimiser's look, and two ways to draw intervals."""

from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from blr_ref.figures import style
from blr_ref.figures.results import Numbers

_LOOKS = {name: (color, style.MARKERS[name]) for name, color in style.COLORS.items()}
_LOOKS["weight noise"] = _LOOKS["natural gradient"]


def look(optimiser: str) -> Numbers:
    color, marker = _LOOKS[optimiser]
    return {"color": color, "marker": marker}


def series(
    axes: Axes, x: ArrayLike, values: list[ArrayLike], label: str, color: str, marker: str = "o"
) -> None:
    """A curve in its band. `values` holds the middles, the lower ends and the upper ends."""
    axes.plot(x, values[0], color=color, marker=marker, label=label)
    style.band(axes, x, values[1], values[2], color)


def row(axes: Axes, y: float, values: list[float], color: str, marker: str = "o") -> None:
    """One interval, lying on its side."""
    axes.plot(values[1:], [y, y], color=color)
    axes.plot(values[0], y, color=color, marker=marker, linestyle="")


def name_rows(axes: Axes, names: list[str]) -> None:
    axes.set_yticks(range(len(names)), names)
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.grid(axis="y", alpha=0.3)


def intervals(seeds: int) -> str:
    return f"95% intervals over {seeds} seeds."
