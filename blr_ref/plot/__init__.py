"""Plots of a posterior, of a run, and of q's path.

Each draws on the Matplotlib axes `ax`, or on a new pyplot figure, and returns the axes;
`pairs` takes a whole `figure`. None shows or saves anything, and Matplotlib is imported only when
one is called.

Parameters
----------
ax : Axes, optional
    Where to draw. By default, on a new figure.
look : keywords
    For Matplotlib, such as a label or a colour.
"""

from ._boundary import boundary, draw_boundary, labelled_groups  # noqa: F401
from ._canvas import (
    BLACK,  # noqa: F401
    GREY,  # noqa: F401
    PALETTE,  # noqa: F401
)
from ._pairs import pairs
from ._path import ellipse, path  # noqa: F401
from ._reliability import reliability
from ._summaries import history, influence, intervals

# The other names above are for the figures.
__all__ = ["boundary", "history", "influence", "intervals", "pairs", "path", "reliability"]
