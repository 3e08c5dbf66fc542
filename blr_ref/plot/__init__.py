"""Plots of a posterior, of a run, and of q's path.

Each draws on the Matplotlib axes `ax`, or on a new pyplot figure, and returns the axes. None
shows or saves anything, and Matplotlib is imported only when one is called.
"""

from ._boundary import _draw_boundary, _groups, boundary  # noqa: F401
from ._canvas import BLACK as _BLACK  # noqa: F401
from ._canvas import GREY as _GREY  # noqa: F401
from ._canvas import PALETTE as _PALETTE  # noqa: F401
from ._path import _ellipse, path  # noqa: F401
from ._summaries import history, intervals

# The private names above are for the experiments' figures.
__all__ = ["boundary", "history", "intervals", "path"]
