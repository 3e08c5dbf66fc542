"""Summaries of a fit or a run: its intervals and its history."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from .._base import checks
from ..algorithms.result import Result
from ..fitting.posterior import Posterior
from ._canvas import GREY, axes, colored

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def intervals(
    posterior: Posterior, *, level: float = 0.95, ax: Axes | None = None, **look: Any
) -> Axes:
    """Draw each coefficient of a linear fit, in the data's units, with its credible interval.

    `level` is the interval's probability. `look`, such as a label, goes to ``Axes.errorbar``.
    """
    checks.instance("posterior", posterior, Posterior, "what fit returns")
    low, high = (ends.ravel(order="F") for ends in posterior.intervals(level))
    names = posterior._coefficient_names()
    ax = axes(ax, height=min(1.2 + 0.22 * len(names), 40))
    rows = np.arange(len(names))
    ax.axvline(0, color=GREY, linewidth=0.6)
    look = {"fmt": "o", "markersize": 4, **colored(look, len(ax.containers))}
    ax.errorbar((low + high) / 2, rows, xerr=(high - low) / 2, **look)
    ax.set_yticks(rows, names, parse_math=False)
    ax.set(xlabel=f"posterior mean and {100 * level:g}% interval", ylim=(len(names) - 0.5, -0.5))
    return ax


def history(run: Posterior | Result, *, ax: Axes | None = None, **look: Any) -> Axes:
    """Draw a fit's evidence bound, or a named algorithm's loss at the mean, against the step.

    `look`, such as a label, goes to ``Axes.plot``.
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
