"""The reliability diagram: do events of probability p happen a share p of the time?"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from .._base import checks, tables
from ..comparing.scores import calibration, read_classes
from ._canvas import GREY, axes, colored

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def reliability(
    probabilities: ArrayLike,
    y: Any,
    *,
    classes: ArrayLike | None = None,
    bins: int = 10,
    ax: Axes | None = None,
    **look: Any,
) -> Axes:
    """Draw how often a prediction came true, against the probability that it was given.

    Parameters
    ----------
    probabilities, y, classes, bins
        As in `scores`. The event is the second of two classes, or among more the most probable.
    ax : Axes, optional
    **look
        For ``Axes.plot``, such as a label.

    Returns
    -------
    Axes
        A point for each occupied bin, with Wilson's 95% interval, and the diagonal.

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> ax = reliability([0.25, 0.25, 0.95], [0, 1, 1], ax=Figure().subplots())
    >>> ax.lines[0].get_xydata().tolist()
    [[0.25, 0.5], [0.95, 1.0]]
    """
    tables.check_pairing(probabilities=probabilities, y=y)
    P, Y = read_classes(probabilities, y, classes)
    n, stated, share = calibration(P, Y, checks.count("bins", bins))
    ax, c = axes(ax), 1.96**2 / n
    centre, half = share + c / 2, np.sqrt(c * share * (1 - share) + c * c / 4)
    [line] = ax.plot(stated, share, **{"marker": "o", **colored(look, len(ax.collections))})
    ends = (centre - half) / (1 + c), (centre + half) / (1 + c)
    ax.vlines(stated, *ends, color=line.get_color(), alpha=0.4)
    ax.plot([0, 1], [0, 1], color=GREY, linewidth=0.6, zorder=0)
    event = "second" if P.shape[1] == 2 else "predicted"
    ax.set(xlabel=f"probability of the {event} class", ylabel="share in that class, 95% interval")
    return ax
