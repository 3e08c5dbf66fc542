"""Summaries of a fit or a run: its intervals, its history and its influential rows."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from .._base import checks
from ..algorithms.result import Result
from ..fitting.coefficients import by_class
from ..fitting.posterior import Posterior
from ..fitting.sites.leave_one_out import LeaveOneOut
from ._canvas import GREY, axes, colored

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def intervals(
    posterior: Posterior, *, level: float = 0.95, ax: Axes | None = None, **look: Any
) -> Axes:
    """Draw each coefficient of a linear fit, in the data's units, with its credible interval.

    `look`, such as a label, goes to ``Axes.errorbar``.

    Parameters
    ----------
    posterior : Posterior

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> from blr_ref import fit
    >>> posterior = fit([1, 2, 3, 4, 5], [1, 3, 2, 5, 4], likelihood="squared")
    >>> ax = intervals(posterior, level=0.9, ax=Figure().subplots())
    """
    checks.instance("posterior", posterior, Posterior, "what fit returns")
    order = by_class(posterior.fitted)
    low, high = (ends.ravel()[order] for ends in posterior.intervals(level))
    names = np.array(posterior.names)[order].tolist()
    ax = axes(ax, height=min(1.2 + 0.22 * len(names), 40))
    rows = np.arange(len(names))
    ax.axvline(0, color=GREY, linewidth=0.6)
    look = {"fmt": "o", "markersize": 4, **colored(look, len(ax.containers))}
    # An intercept has other units than a slope. If it would flatten them, write it out instead.
    is_slope = order < len(order) - posterior.fitted.n_outputs
    far = np.zeros_like(is_slope)
    if posterior.fitted.model.has_coefficients and is_slope.any():
        left, right = low[is_slope].min(initial=0), high[is_slope].max(initial=0)
        far = np.maximum(high, right) - np.minimum(low, left) > 2 * (right - left)
    mean = (low + high) / 2
    bars = ax.errorbar(np.where(far, np.nan, mean), rows, xerr=(high - low) / 2, **look)
    for i in rows[far]:
        text = f"{mean[i]:.4g} ± {high[i] - mean[i]:.3g}, not to scale"
        at = (0.01, i), (0, -9 * (len(ax.containers) - 1))  # below those of earlier fits
        note = ax.annotate(text, *at, ax.get_yaxis_transform(), "offset points", va="center")
        note.set(color=bars[0].get_color(), size=8, bbox={"fc": "white", "lw": 0, "pad": 0})
    ax.set_yticks(rows, names, parse_math=False)
    ax.set(xlabel=f"posterior mean and {100 * level:g}% interval", ylim=(len(names) - 0.5, -0.5))
    return ax


def history(run: Posterior | Result, *, ax: Axes | None = None, **look: Any) -> Axes:
    """Draw a fit's evidence bound, or a named algorithm's loss at the mean, against the step.

    `look`, such as a label, goes to ``Axes.plot``.

    Parameters
    ----------
    run : a `Posterior`, or the `Result` of an algorithm

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> from blr_ref import fit
    >>> posterior = fit([1, 2, 3, 4, 5], [1, 3, 2, 5, 4], likelihood="squared")
    >>> ax = history(posterior, ax=Figure().subplots())
    """
    checks.instance("run", run, Posterior | Result, "what fit or a named optimiser returns")
    if isinstance(run, Result):
        steps, values, name = run.history.steps, run.history.losses, "loss at the mean"
    else:
        steps, values = np.arange(len(run.history)) + 1, run.history
        name = "Laplace evidence, nats" if run.method == "laplace" else "evidence bound, nats"
    ax = axes(ax)
    # The marker at the end keeps a run of one step visible.
    look = {"marker": "o", "markevery": [-1], **colored(look, len(ax.lines))}
    ax.plot(steps, values, **look)
    ax.set(xlabel="step", ylabel=name)
    if ax.get_xscale() == "linear":
        ax.locator_params(axis="x", integer=True, min_n_ticks=1)
    return ax


def influence(
    held_out: LeaveOneOut,
    *,
    top: int = 5,
    names: Iterable[object] | None = None,
    ax: Axes | None = None,
    **look: Any,
) -> Axes:
    """Draw each row's held-out loss against its leverage, with an area that shows its influence.

    `look`, such as a label, goes to ``Axes.scatter``.

    Parameters
    ----------
    held_out : what `Posterior.leave_one_out` returns
    top, names
        How many of the most influential rows to mark; and with what, if not their positions.

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> from blr_ref import fit
    >>> x, y = [1, 2, 3, 4, 5], [1, 3, 2, 5, 4]
    >>> held_out = fit(x, y, likelihood="squared").leave_one_out(x, y)
    >>> ax = influence(held_out, top=2, ax=Figure().subplots())
    """
    checks.instance("held_out", held_out, LeaveOneOut, "what posterior.leave_one_out returns")
    _, loss, leverage, cook = held_out
    checks.instance("names", names, Iterable | None, "a name for each row")
    labels = [str(name) for name in (range(len(loss)) if names is None else names)]
    if len(labels) != len(loss):
        raise ValueError(f"names must name each of the {len(loss)} rows, but has {len(labels)}.")
    rows = np.argsort(-cook)[: np.isfinite(cook).sum()]  # NaN sorts last
    marked, ax = rows[: checks.count("top", top)], axes(ax)
    areas = 6 + 300 * cook / (cook[rows].max(initial=0.0) or 1.0)
    look = {"s": areas[rows], "alpha": 0.5, "linewidths": 0, **colored(look, len(ax.collections))}
    ax.scatter(leverage[rows], loss[rows], **look)
    for i in marked:
        at, beside = (leverage[i], loss[i]), (2 + areas[i] ** 0.5 / 2, 0)
        ax.annotate(
            labels[i], at, beside, textcoords="offset points", va="center", parse_math=False
        )
    ax.margins(0.12, 0.08)
    ax.set(xlabel="leverage (area shows Cook's distance)", ylabel="held-out log loss, nats")
    return ax
