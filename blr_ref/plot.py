"""Plots of a posterior, of a run, and of q's path.

Each draws on the Matplotlib axes `ax`, or on a new pyplot figure, and returns the axes. None
shows or saves anything, and Matplotlib is imported only when one is called.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from . import _checks
from ._types import Array, Seed
from .algorithms.result import Result
from .families._gaussian import GaussianFamily
from .families.mixture import Mixture
from .fitting.posterior import Posterior
from .losses import Loss, _check_loss
from .models.mlp import MLP

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.contour import QuadContourSet

__all__ = ["boundary", "history", "intervals", "path"]

# Okabe and Ito's colour-blind-safe palette, less its yellow, which is faint on white.
_BLUE, _ORANGE, _GREEN = "#0072B2", "#E69F00", "#009E73"
_VERMILION, _PURPLE, _SKY = "#D55E00", "#CC79A7", "#56B4E9"
_BLACK, _GREY = "#000000", "#777777"  # For exact answers, and for guides.
_PALETTE = (_BLUE, _ORANGE, _GREEN, _VERMILION, _PURPLE, _SKY)
_CLASS_COLORS = (_VERMILION, _BLUE, _GREEN, _PURPLE, _ORANGE, _SKY)


def intervals(
    posterior: Posterior, ax: Axes | None = None, *, level: float = 0.95, **look: Any
) -> Axes:
    """Draw each coefficient of a linear fit, in the data's units, with its credible interval.

    `level` is the interval's probability. `look`, such as a label, goes to ``Axes.errorbar``.
    """
    _checks.instance("posterior", posterior, Posterior, "what fit returns")
    low, high = (ends.ravel(order="F") for ends in posterior.intervals(level))
    features = posterior.feature_names or [f"x{j}" for j in range(posterior.model.sizes[0])]
    names = [*features, "intercept"]
    if posterior.likelihood == "softmax" and posterior.classes is not None:
        names = [f"{label}: {name}" for label in posterior.classes for name in names]
    ax = _axes(ax, height=min(1.2 + 0.22 * len(names), 40))
    rows = np.arange(len(names))
    ax.axvline(0, color=_GREY, linewidth=0.6)
    look = {"fmt": "o", "markersize": 4, **_colored(look, len(ax.containers))}
    ax.errorbar((low + high) / 2, rows, xerr=(high - low) / 2, **look)
    ax.set_yticks(rows, names, parse_math=False)
    ax.set(xlabel=f"posterior mean and {100 * level:g}% interval", ylim=(len(names) - 0.5, -0.5))
    return ax


def history(run: Posterior | Result, ax: Axes | None = None, **look: Any) -> Axes:
    """Draw a fit's evidence bound, or a named algorithm's loss at the mean, against the step.

    `look`, such as a label, goes to ``Axes.plot``.
    """
    _checks.instance("run", run, Posterior | Result, "what fit or a named optimiser returns")
    if isinstance(run, Result):
        steps, values, name = run.history.steps, run.history.losses, "loss at the mean"
    else:
        steps, values, name = np.arange(len(run.history)) + 1, run.history, "evidence bound, nats"
    ax = _axes(ax)
    # The marker at the end keeps a run of one step visible.
    look = {"marker": "o", "markevery": [-1], **_colored(look, len(ax.lines))}
    ax.plot(steps, values, **look)
    ax.set(xlabel="step", ylabel=name)
    if ax.get_xscale() == "linear":
        ax.locator_params(axis="x", integer=True, min_n_ticks=1)
    return ax


def boundary(
    classifier: Posterior | MLP,
    X: ArrayLike,
    y: ArrayLike | None = None,
    *,
    q: Any = None,
    samples: int = 12,
    limits: ArrayLike | None = None,
    rng: Seed = 0,
    ax: Axes | None = None,
) -> Axes:
    """Draw a classifier of two features: its predictions, its boundary, and sampled boundaries.

    The shading is the averaged probability of the second class or, given several outputs, the
    most probable class. The black boundary is that of q's mean, and the grey ones of its samples.

    Parameters
    ----------
    classifier : what `fit` returns, or a Linear or MLP whose outputs are logits
    X, y : the points to draw, and their labels
    q : a distribution over the parameters, or one parameter vector; only with a model
    samples : how many sampled boundaries to draw
    limits : ((left, right), (bottom, top)); by default, around X
    """
    from scipy.special import softmax

    _checks.instance("classifier", classifier, Posterior | MLP, "what fit returns, or a model")
    fit = classifier if isinstance(classifier, Posterior) else None
    if (fit is None) == (q is None):
        raise ValueError("pass q= with a model, and not with a posterior, which has its own.")
    if fit and fit.classes is None:
        raise ValueError(f"a {fit.likelihood!r} fit has no classes, and so no decision boundary.")
    model = classifier.model if isinstance(classifier, Posterior) else classifier
    q = fit.q if fit else q
    if model.sizes[0] != 2:
        raise ValueError(f"boundary needs two features, not {model.sizes[0]}. Fit two columns.")
    samples, rng = _checks.count("samples", samples, 0), _checks.generator(rng)
    center, scale = (fit._encoding.x_center, fit._encoding.x_scale) if fit else (0.0, 1.0)
    points = model._design(fit._encoding.transform(X) if fit else X)[:, :2] * scale + center
    classes = list(np.asarray(fit.classes) if fit else range(max(model.sizes[-1], 2)))
    groups = _groups(points, y, classes, signs=fit is None)
    x1, x2, grid = _grid(limits, points, margin=0.25)

    def logits(theta: Array) -> Array:
        """An image for each class. One output is the second class's logit against zero."""
        f = model(theta, (grid - center) / scale).T.reshape(-1, len(x2), len(x1))
        return f if len(f) > 1 else np.concatenate([0 * f, f])

    is_point = not hasattr(q, "sample")
    mean = _checks.vector("q", q if is_point else q.mean, model.n_params)
    thetas = [] if is_point else q.sample(max(samples, 200), rng)
    if fit:
        p = fit.predict(grid).T.reshape(-1, len(x2), len(x1))
    else:
        averaged = [mean] if is_point else thetas
        p = sum(softmax(logits(theta), axis=0) for theta in averaged) / len(averaged)
    sampled = [margin for theta in thetas[:samples] for margin in _margins(logits(theta))]

    is_new, ax = ax is None, _axes(ax)
    shaded = p[-1] if len(classes) == 2 else p
    shading = _draw_boundary(ax, x1, x2, shaded, _margins(logits(mean)), sampled, groups)
    if fit:
        across, up = fit.feature_names or ("x0", "x1")  # as in its summary
        ax.set_xlabel(across, parse_math=False)
        ax.set_ylabel(up, parse_math=False)
    if is_new:  # In the caller's own figure, the layout is the caller's business.
        ax.figure.legend(loc="outside upper center", ncols=4, fontsize="small", frameon=False)
        if len(classes) == 2:
            ax.figure.colorbar(shading, ax=ax, label=f"probability of class {classes[1]}")
    return ax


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
    """
    if loss is not None:
        _check_loss(loss, "a path in the plane", 2)
    ellipses = _checks.count("ellipses", ellipses, 0)
    if isinstance(qs, Result):  # It keeps the means, and only the last q.
        qs = [*qs.history.means[:-1], qs.q if isinstance(qs.q, GaussianFamily) else qs.q.mean]
    tracks = _tracks(qs)
    means = [_checks.array("qs", [_mean(q) for q in track]) for track in tracks]
    chosen = np.unique(np.linspace(len(means[0]) - 1, 0, ellipses).round().astype(int))
    rings = [
        {t: _ellipse(q[t].mean, q[t].covariance) for t in chosen if hasattr(q[t], "covariance")}
        for q in tracks
    ]
    if loss is not None:
        drawn = np.vstack([*means, *(ring for each in rings for ring in each.values())])
        x1, x2, grid = _grid(limits, drawn, margin=0.15)
        with np.errstate(all="ignore"):  # The view may reach beyond the loss's domain.
            values = np.ma.masked_invalid(loss._values(grid)).reshape(len(x2), len(x1))
        if not values.count():
            raise ValueError("the loss is finite nowhere in view. Check it, or change limits.")
        if levels is None:
            levels = np.quantile(values.compressed(), np.linspace(0.08, 0.95, 9) ** 2)
        levels = np.unique(_checks.vector("levels", levels))

    ax = _axes(ax)
    if loss is not None:
        ax.contour(x1, x2, values, levels, colors=_GREY, linewidths=0.5, linestyles="solid")
    for points, outlines in zip(means, rings, strict=True):
        style: dict[str, Any] = {"marker": "o", "markevery": [0], **_colored(look, len(ax.lines))}
        color = ax.plot(*points.T, **style)[0].get_color()
        for t, ring in outlines.items():
            ax.fill(*ring.T, color=color, alpha=0.4, fill=t == len(points) - 1)
    ax.set(xlabel="$θ_1$", ylabel="$θ_2$")
    return ax


def _axes(ax: Axes | None, height: float = 4.2) -> Axes:
    from matplotlib.axes import Axes

    if ax is None:
        from matplotlib import pyplot

        return pyplot.subplots(figsize=(6, height), layout="constrained")[1]
    _checks.instance("ax", ax, Axes, "one Matplotlib Axes")
    return ax


def _colored(look: dict[str, Any], index: int) -> dict[str, Any]:
    return look if "c" in look else {"color": _PALETTE[index % len(_PALETTE)]} | look


def _grid(limits: ArrayLike | None, points: Array, margin: float) -> tuple[Array, Array, Array]:
    """Two axes of a grid, and its points with the first coordinate running fastest."""
    if limits is None:
        span = np.ptp(points, axis=0)
        pad = np.where(span > 0, margin * span, np.maximum(abs(points[0]), 1))
        limits = np.column_stack([points.min(axis=0) - pad, points.max(axis=0) + pad])
    box = _checks.array("limits", limits)
    if box.shape != (2, 2) or (box[:, 0] >= box[:, 1]).any():
        raise ValueError(f"limits must be ((left, right), (bottom, top)), rising, not {limits!r}.")
    x1, x2 = np.linspace(box[:, 0], box[:, 1], 101).T
    return x1, x2, np.stack(np.meshgrid(x1, x2), axis=-1).reshape(-1, 2)


def _ellipse(mean: ArrayLike, covariance: ArrayLike) -> Array:
    """Points two standard deviations from the mean, m + 2Σ^½u for unit u, one a row."""
    variances, directions = np.linalg.eigh(np.asarray(covariance))
    angles = np.linspace(0, 2 * np.pi, 81)
    circle = np.column_stack([np.cos(angles), np.sin(angles)])
    return np.asarray(mean) + 2 * (circle * np.sqrt(abs(variances))) @ directions.T


def _tracks(qs: Iterable[Any]) -> list[tuple[Any, ...]]:
    """The iterates of each component; anything but a mixture has one."""
    _checks.instance("qs", qs, Iterable, "a list of distributions or points")
    steps = [q.components if isinstance(q, Mixture) else (q,) for q in qs]
    if not steps:
        raise ValueError("qs is empty. What learn returns can be read only once: keep a list.")
    if len({len(step) for step in steps}) > 1:
        raise ValueError("qs must hold the same number of components at every step.")
    return list(zip(*steps, strict=True))


def _mean(q: Any) -> Array:
    return _checks.vector("each point or mean of qs", q.mean if hasattr(q, "sample") else q, 2)


def _groups(X: Array, y: ArrayLike | None, classes: list[Any], *, signs: bool) -> dict[str, Array]:
    """The points of each class by their name in the legend. `signs` allows ±1 for 0/1."""
    if y is None:
        return {"data": X}
    if (labels := np.asarray(y, dtype=object)).shape not in ((len(X),), (len(X), 1)):
        raise ValueError(f"y must hold {len(X)} labels, as X does, but has shape {labels.shape}.")
    labels = labels.ravel()
    if signs and len(classes) == 2 and -1 in set(labels):
        classes = [-1, 1]
    if unknown := set(labels) - set(classes):
        known = ", ".join(map(str, classes))
        raise ValueError(f"y holds {unknown.pop()!r}, but the classes are {known}.")
    return {f"class {name}": X[labels == name] for name in classes}


def _margins(logits: Array) -> list[Array]:
    """For each class but the first, its lead over the best other, which is 0 on its boundary."""
    return [logits[k] - np.delete(logits, k, axis=0).max(axis=0) for k in range(1, len(logits))]


def _draw_boundary(
    ax: Axes,
    x1: ArrayLike,
    x2: ArrayLike,
    probability: ArrayLike,
    at_mean: Sequence[ArrayLike],
    sampled: Sequence[ArrayLike],
    groups: dict[str, Array],
) -> QuadContourSet:
    """Draw images of a probability (or one for each class) and of margins; return the shading."""
    from matplotlib.colors import LinearSegmentedColormap

    if (p := np.clip(probability, 0, 1)).ndim == 2:
        colors = LinearSegmentedColormap.from_list("classes", ["#F0B577", "#FFFFFF", "#8CC4E8"])
        shading = ax.contourf(x1, x2, p, levels=np.linspace(0, 1, 11), cmap=colors)
    else:
        leads = _margins(np.concatenate([0 * p[:1], p]))
        for lead, color in zip(leads, itertools.cycle(_CLASS_COLORS)):
            shading = ax.contourf(x1, x2, lead, [0, 2], colors=[color], alpha=0.25)
    looks = zip(groups.items(), itertools.cycle("o^sDvPX"), itertools.cycle(_CLASS_COLORS))
    for (name, points), marker, color in looks:
        color = color if len(groups) > 1 else _BLACK
        ax.plot(*points.T, marker, color=color, markersize=2.5, label=name)
    for margins, name, color, width, order in (
        (at_mean, "boundary at the mean", _BLACK, 1.6, 3),
        (sampled, "sampled boundaries", _GREY, 0.6, 2),
    ):
        for margin in margins:
            if np.min(margin) < 0 < np.max(margin):
                ax.contour(x1, x2, margin, [0], colors=color, linewidths=width, zorder=order)
        if margins:
            ax.plot([], [], color=color, linewidth=width, label=name)  # A contour has no legend.
    ax.set(xlabel="$x_1$", ylabel="$x_2$")
    return shading
