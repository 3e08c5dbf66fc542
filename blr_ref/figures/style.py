"""The look that all figures share. Nothing here touches pyplot or leaves a setting changed."""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import matplotlib.style
from matplotlib.rcsetup import cycler

from blr_ref import plot
from blr_ref.figures.errors import FigureError

BLUE, ORANGE, GREEN, VERMILION, PURPLE, SKY = plot.PALETTE
BLACK, GREY = plot.BLACK, plot.GREY

# Fifteen algorithms need more hues than that, so the rest are from Paul Tol's palettes.
# No fifteen colours are distinct to every eye: each algorithm has a marker as well.
_ALGORITHMS = {
    "GD": (BLUE, "o"),
    "SGD": (ORANGE, "s"),
    "SAG": (GREEN, "^"),
    "SAGA": ("#999933", "v"),
    "Newton": ("#555555", "*"),
    "momentum": ("#44AA99", "<"),
    "AdaGrad": ("#997700", "H"),
    "RMSprop": ("#AA4499", ">"),
    "Adam": (VERMILION, "D"),
    "Vadam": (SKY, "P"),
    "VOGN": ("#117733", "X"),
    "IVON": (PURPLE, "p"),
    "Laplace": ("#DDAA33", "8"),
    "L-BFGS": ("#882255", "h"),
    "natural gradient": ("#332288", "d"),
}
_ALGORITHMS["weight noise"] = _ALGORITHMS["natural gradient"]  # No figure shows both.
LOOKS: dict[str, dict[str, Any]] = {
    name: {"color": color, "marker": marker} for name, (color, marker) in _ALGORITHMS.items()
}
# For two things that are not algorithms.
FIRST: dict[str, Any] = {"color": BLUE, "marker": "o"}
SECOND: dict[str, Any] = {"color": VERMILION, "marker": "s"}

_SETTINGS: dict[str, Any] = {
    "axes.prop_cycle": cycler(color=plot.PALETTE),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlesize": "medium",
    "font.size": 10,
    "legend.fontsize": "small",
    "legend.frameon": False,
    "lines.linewidth": 1.6,
    "lines.markersize": 4.5,
    "pdf.fonttype": 42,
    "savefig.dpi": 150,
    "svg.hashsalt": "blr_ref",
}


def context() -> AbstractContextManager[None]:
    """Apply the style, whatever the user's own Matplotlib settings are."""
    return matplotlib.style.context(["default", _SETTINGS])


def is_the_users(key: str) -> bool:
    """Whether a Matplotlib setting has been moved from its default."""
    return matplotlib.rcParams[key] != matplotlib.rcParamsDefault[key]  # type: ignore[index]


def filled_in(sizes: Mapping[str, float] | None = None) -> AbstractContextManager[None]:
    """Apply the style only to those settings that the user has left at their defaults."""
    ours = _SETTINGS | dict(sizes or {})
    return matplotlib.rc_context({key: ours[key] for key in ours if not is_the_users(key)})  # type: ignore[misc]


def sheet(name: str | None) -> AbstractContextManager[None]:
    """Apply Matplotlib's defaults and then a style, given by its name or its file."""
    if name is None or name == "default":
        return matplotlib.style.context("default")
    path = Path(name).expanduser()
    if name not in matplotlib.style.available and not path.is_file():
        raise FigureError(
            f"--style takes a file or one of {', '.join(matplotlib.style.available)}, not {name!r}."
        )
    chosen = name if name in matplotlib.style.available else path.resolve()
    return matplotlib.style.context(["default", chosen])
