"""The experiments behind ``blr-ref figures``, to run, vary and draw from Python.

A figure is one line of `registry`, and one `study.Study`.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from blr_ref.figures.playground import explore
    from blr_ref.figures.running import FigureResult, run

__all__ = ["FigureResult", "explore", "run"]


def __getattr__(name: str) -> object:
    """Load the machinery on first use, so that ``import blr_ref`` does not pay for it."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module = "playground" if name == "explore" else "running"
    return getattr(import_module(f"{__name__}.{module}"), name)
