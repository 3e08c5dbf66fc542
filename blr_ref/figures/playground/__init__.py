"""The playground behind ``blr-ref explore``.

`landscapes` holds the losses, `scene` finds a loss's exact posterior, `choices` names a method and
writes its formula, `runs` follows it, `window` shows it, and `tour` records an animation.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from numpy.typing import ArrayLike

from blr_ref.problems.loss import Loss

from .landscapes import LIMITS
from .scene import built_in, own

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def explore(
    loss: Loss | None = None,
    *,
    limits: ArrayLike = LIMITS,
    start: ArrayLike | None = None,
    show: bool = True,
) -> Figure:
    """Open the playground, and return its figure once the window is closed.

    Parameters
    ----------
    loss : a Loss or Risk of two parameters, optional
        It joins the built-in losses. Finite differences stand in for a derivative that it lacks.
    limits : ((left, right), (bottom, top))
        The part of the plane in which `loss` is shown.
    start : two numbers, optional
        The first mean for `loss`; by default, towards the left of the view.
    show : bool
        If false, open no window, and return a picture of the last step.

    Returns
    -------
    Figure

    Examples
    --------
    >>> figure = explore(show=False)
    """
    if loss is None and (start is not None or limits is not LIMITS):
        raise ValueError("limits and start belong to a loss of your own. Pass one, or omit them.")
    scenes = built_in() if loss is None else {"yours": own(loss, limits, start), **built_in()}
    from . import window

    return window.show(scenes) if show else window.still(scenes)
