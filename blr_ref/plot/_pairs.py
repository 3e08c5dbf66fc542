"""Draws from a posterior: each parameter alone, and each pair."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from .._base import checks
from .._base.tables import listing
from .._base.types import Array, Seed
from ..fitting.coefficients import by_class
from ..fitting.density.approximation import Approximation
from ..fitting.posterior import Posterior
from ._canvas import colored

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import FigureBase

_SHOWN, _MOST = 6, 15  # parameters: unasked, and at all


def pairs(
    result: Approximation | Posterior,
    *,
    parameters: Iterable[str | int] | str | int | None = None,
    n_samples: int = 2000,
    rng: Seed = 0,
    figure: FigureBase | None = None,
    **look: Any,
) -> NDArray[np.object_]:
    """Draw a histogram of each parameter, and below them each pair; return the square of axes.

    `result` comes from `approximate`, or is a linear fit. `parameters` chooses up to 15 by name or
    position, where "z" stands for all of "z[0]", "z[1]", …; the default is the first six. `figure`
    is an empty figure or subfigure to draw on. `look`, such as a colour, goes to ``Axes.scatter``.
    The few draws that lie far out in a heavy tail are left off.

    Parameters
    ----------
    result : an `Approximation`, or a linear `Posterior`
    parameters : list, optional
    figure : Figure, optional

    Returns
    -------
    array of Axes

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> from blr_ref import fit
    >>> posterior = fit([1, 2, 3, 4, 5], [1, 3, 2, 5, 4], likelihood="squared")
    >>> pairs(posterior, n_samples=100, figure=Figure()).shape
    (2, 2)
    """
    from matplotlib.figure import FigureBase

    checks.instance("result", result, Approximation | Posterior, "what approximate or fit returns")
    checks.instance("figure", figure, FigureBase | None, "a Matplotlib Figure")
    names, draws = _draws(result, checks.count("n_samples", n_samples), rng)
    chosen = _choose(names, parameters)
    if not 0 < (n := len(chosen)) <= _MOST or not len(draws):
        raise ValueError(
            f"pairs needs a draw and 1 to {_MOST} parameters, not {len(draws)} and {n}."
        )
    if figure is None:
        from matplotlib import pyplot

        figure = pyplot.figure(figsize=(1.8 + 1.2 * n,) * 2, layout="constrained")
    if parameters is None and n < len(names):
        figure.suptitle(f"the first {n} of {len(names)} parameters")
    # A heavy tail's few far draws would squeeze all the others into a corner.
    low, high = np.quantile(draws[:, chosen], [0.01, 0.99], axis=0)
    is_near = abs(draws[:, chosen] - (low + high) / 2) <= high - low
    draws = draws[is_near.all(axis=1)] if len(draws) >= 100 else draws
    grid = figure.subplots(n, n, sharex="col", squeeze=False)
    look = {"s": 4, "alpha": 0.25, "linewidths": 0, **colored(look, 0)}
    for row, column in np.ndindex(n, n):
        ax: Axes = grid.item(row, column)
        i, j = chosen[row], chosen[column]
        if row == column:
            ax.hist(draws[:, j], bins=40, density=True, color=look.get("color"))
            ax.set_yticks([])
            ax.spines[["left", "top", "right"]].set_visible(False)
        elif row > column:
            ax.scatter(draws[:, j], draws[:, i], **look)
            ax.set_ylabel(names[i], parse_math=False)
        ax.set_xlabel(names[j], parse_math=False)
        ax.locator_params(axis="both" if row > column else "x", nbins=3)
        ax.tick_params(axis="x", labelrotation=45)
        ax.label_outer()
        ax.set_visible(row >= column)
    return grid


def _draws(result: Approximation | Posterior, n: int, rng: Seed) -> tuple[Sequence[str], Array]:
    """The names, and a column of draws for each in the user's units."""
    if isinstance(result, Approximation):
        draws = result.sample(n, rng)
        parts = draws.values() if isinstance(draws, dict) else [draws]
        return result.entries, np.hstack([part.reshape(n, part.size // (n or 1)) for part in parts])
    order = by_class(result.fitted)
    draws = result.sample(n, rng).reshape(n, len(order))
    return np.array(result.names)[order].tolist(), draws[:, order]


def _choose(names: Sequence[str], parameters: Iterable[str | int] | str | int | None) -> list[int]:
    if parameters is None:
        return list(range(min(len(names), _SHOWN)))
    if isinstance(parameters, str) or not isinstance(parameters, Iterable):
        parameters = [parameters]
    chosen = []
    for wanted in parameters:
        found = [i for i, name in enumerate(names) if wanted in (name, i, i - len(names))]
        found = found or [i for i, name in enumerate(names) if name.startswith(f"{wanted}[")]
        if not found:
            raise ValueError(
                f"parameters has {wanted!r}. Give positions below {len(names)}, or names among "
                f"{listing(list(names))}."
            )
        chosen += found
    return list(dict.fromkeys(chosen))
