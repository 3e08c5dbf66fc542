"""The path of q over the contours of a loss of two parameters."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from .._base import checks
from .._base.types import Array
from ..algorithms.result import Result
from ..families.gaussian import GaussianFamily
from ..families.mixture import Mixture
from ..problems.loss import Loss, check_fits
from ._canvas import GREY, axes, colored, grid_around

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Track = tuple[Any, ...]  # one component's iterates: distributions, or bare points


def path(
    loss: Loss | None,
    qs: Iterable[Any] | Result,
    *,
    ellipses: int = 5,
    limits: ArrayLike | None = None,
    levels: ArrayLike | None = None,
    ax: Axes | None = None,
    **look: Any,
) -> Axes:
    """Draw q's mean from a dot at its start, with ellipses of two standard deviations.

    Parameters
    ----------
    loss : a Loss of two parameters, whose contours are drawn; None adds a path to a plot
    qs : Gaussians or mixtures, as `learn` yields them; points; or a named algorithm's result
    ellipses : how many to draw, evenly spaced in steps and ending at the last q
    limits : ((left, right), (bottom, top)) of the contours; by default, around all that is drawn
    levels : the loss's values on the contours; by default, they divide the view by area
    look : goes to ``Axes.plot``

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> from blr_ref import Loss
    >>> ax = path(Loss(lambda t: t @ t), [[2, 1], [1, 0.5], [0, 0]], ax=Figure().subplots())
    """
    if loss is not None:
        check_fits(loss, "a path in the plane", 2)
    ellipses = checks.count("ellipses", ellipses, 0)
    if isinstance(qs, Result):  # It keeps the means, and only the last q.
        qs = [*qs.history.means[:-1], qs.q if isinstance(qs.q, GaussianFamily) else qs.q.mean]
    tracks = _tracks(qs)
    means = [checks.array("qs", [_mean(q) for q in track]) for track in tracks]
    chosen = np.unique(np.linspace(len(means[0]) - 1, 0, ellipses).round().astype(int))
    rings = [_rings(track, chosen) for track in tracks]
    if loss is not None:
        drawn = np.vstack([*means, *(ring for each in rings for ring in each.values())])
        x1, x2, grid = grid_around(limits, drawn, margin=0.15)
        values = _heights(loss, grid).reshape(len(x2), len(x1))
        if levels is None:
            levels = np.quantile(values.compressed(), np.linspace(0.08, 0.95, 9) ** 2)
        levels = np.unique(checks.vector("levels", levels))

    ax = axes(ax)
    if loss is not None:
        ax.contour(x1, x2, values, levels, colors=GREY, linewidths=0.5, linestyles="solid")
    for points, outlines in zip(means, rings, strict=True):
        style: dict[str, Any] = {"marker": "o", "markevery": [0], **colored(look, len(ax.lines))}
        color = ax.plot(*points.T, **style)[0].get_color()
        for t, ring in outlines.items():
            ax.fill(*ring.T, color=color, alpha=0.4, fill=t == len(points) - 1)
    ax.set(xlabel="$θ_1$", ylabel="$θ_2$")
    return ax


def _heights(loss: Loss, grid: Array) -> np.ma.MaskedArray:
    """The loss at each point, masked where the view reaches beyond its domain."""
    with np.errstate(all="ignore"):
        values = np.ma.masked_invalid(loss.values(grid))
    if not values.count():
        raise ValueError("the loss is finite nowhere in view. Check it, or change limits.")
    return values


def _rings(track: Track, steps: Iterable[int]) -> dict[int, Array]:
    """The ellipse at each of these steps whose iterate has a covariance."""
    chosen = {t: track[t] for t in steps if hasattr(track[t], "covariance")}
    return {t: ellipse(q.mean, q.covariance) for t, q in chosen.items()}


def ellipse(mean: ArrayLike, covariance: ArrayLike) -> Array:
    """Points two standard deviations from the mean, m + 2Σ^½u for unit u, one a row."""
    variances, directions = np.linalg.eigh(np.asarray(covariance))
    angles = np.linspace(0, 2 * np.pi, 81)
    circle = np.column_stack([np.cos(angles), np.sin(angles)])
    return np.asarray(mean) + 2 * (circle * np.sqrt(abs(variances))) @ directions.T


def _tracks(qs: Iterable[Any]) -> list[Track]:
    """The iterates of each component; anything but a mixture has one."""
    checks.instance("qs", qs, Iterable, "a list of distributions or points")
    steps = [q.components if isinstance(q, Mixture) else (q,) for q in qs]
    if not steps:
        raise ValueError("qs is empty. What learn returns can be read only once: keep a list.")
    if len({len(step) for step in steps}) > 1:
        raise ValueError("qs must hold the same number of components at every step.")
    return list(zip(*steps, strict=True))


def _mean(q: Any) -> Array:
    return checks.vector("each point or mean of qs", q.mean if hasattr(q, "sample") else q, 2)
