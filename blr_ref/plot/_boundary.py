"""A classifier's predictions and decision boundaries in the plane."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from .._base import checks
from .._base.types import Array, Seed
from ..fitting.posterior import Posterior
from ..problems.likelihoods import Likelihood, as_likelihood
from ..problems.mlp import MLP
from ..problems.model import Model
from ._canvas import BLACK, CLASS_COLORS, GREY, axes, grid_around

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.contour import QuadContourSet


def boundary(
    classifier: Posterior | Model,
    X: ArrayLike,
    y: ArrayLike | None = None,
    *,
    q: Any = None,
    n_samples: int = 12,
    limits: ArrayLike | None = None,
    rng: Seed = 0,
    ax: Axes | None = None,
    likelihood: str | Likelihood | None = None,
) -> Axes:
    """Draw a classifier of two features: its predictions, its boundary, and sampled boundaries.

    The shading is the averaged probability of the second class or, given several outputs, the
    most probable class. The black boundary is that of q's mean, and the grey ones of its samples.

    Parameters
    ----------
    classifier : what `fit` returns, or a model
    X, y : the points to draw, and their labels
    q : a distribution over the parameters, or one parameter vector; only with a model
    n_samples : how many sampled boundaries to draw
    limits : ((left, right), (bottom, top)); by default, around X
    likelihood : gives a model's probabilities of the labels in y; by default its outputs are logits

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> from blr_ref import fit
    >>> X, y = [[0, 0], [1, 2], [2, 1], [3, 3]], [0, 1, 0, 1]
    >>> ax = boundary(fit(X, y, likelihood="logistic"), X, y, ax=Figure().subplots())
    """
    from scipy.special import softmax

    checks.not_a_class("classifier", classifier)
    checks.instance("classifier", classifier, Posterior | Model, "what fit returns, or a model")
    fit = classifier if isinstance(classifier, Posterior) else None
    if (fit is None) == (q is None):
        raise ValueError("pass q= with a model, and not with a posterior, which has its own.")
    if fit and fit.classes is None:
        raise ValueError(f"a {fit.likelihood!r} fit has no classes, and so no decision boundary.")
    model = classifier.model if isinstance(classifier, Posterior) else classifier
    q = fit.q if fit else q
    formulas = None if likelihood is None else as_likelihood(likelihood)
    labels = [] if formulas is None or y is None else np.unique(np.asarray(y)).tolist()
    if formulas is not None and (fit or len(labels) < 2):
        raise ValueError("likelihood= needs a model, and a y with at least two classes.")
    if isinstance(model, MLP) and model.sizes[:1] not in ((), (2,)):
        raise ValueError(f"boundary needs two features, not {model.sizes[0]}. Fit two columns.")
    model = fit.predictor if fit else model
    n_samples, rng = checks.count("n_samples", n_samples, 0), checks.generator(rng)
    center, scale = (fit.fitted.units.x_center, fit.fitted.units.x_scale) if fit else (0.0, 1.0)
    points = model.inputs(fit.fitted.units.transform(X) if fit else X) * scale + center
    if points.shape[1:] != (2,):
        raise ValueError(f"boundary needs two features, but X has shape {points.shape}.")
    x1, x2, grid = grid_around(limits, points, margin=0.25)

    def logits(theta: Array) -> Array:
        """An image for each class. One output is the second class's logit against zero."""
        f = model(theta, (grid - center) / scale)
        if formulas is not None:
            each = (formulas.targets(np.full(len(f), label), f.shape) for label in labels)
            f = -np.column_stack([formulas.value(f, targets) for targets in each])
        f = f.T.reshape(-1, len(x2), len(x1))
        return f if len(f) > 1 else np.concatenate([0 * f, f])

    is_point = not hasattr(q, "sample")
    mean = checks.vector("q", q if is_point else q.mean, model.n_params)
    classes = list(np.asarray(fit.classes) if fit else labels or range(len(logits(mean))))
    groups = labelled_groups(points, y, classes, signs=fit is None)
    thetas = [] if is_point else q.sample(max(n_samples, 200), rng)
    if fit:
        p = fit.predict(grid).T.reshape(-1, len(x2), len(x1))
    else:
        averaged = [mean] if is_point else thetas
        p = sum(softmax(logits(theta), axis=0) for theta in averaged) / len(averaged)
    sampled = [margin for theta in thetas[:n_samples] for margin in _margins(logits(theta))]

    is_new, ax = ax is None, axes(ax)
    shaded = p[-1] if len(classes) == 2 else p
    shading = draw_boundary(ax, x1, x2, shaded, _margins(logits(mean)), sampled, groups)
    if fit:
        across, up = fit.fitted.units.column_names
        ax.set_xlabel(across, parse_math=False)
        ax.set_ylabel(up, parse_math=False)
    if is_new:  # In the caller's own figure, the layout is the caller's business.
        ax.figure.legend(loc="outside upper center", ncols=4, fontsize="small", frameon=False)
        if len(classes) == 2:
            bar = ax.figure.colorbar(shading, ax=ax)
            bar.set_label(f"probability of class {classes[1]}", parse_math=False)
    return ax


def labelled_groups(
    X: Array, y: ArrayLike | None, classes: list[Any], *, signs: bool
) -> dict[str, Array]:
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


def draw_boundary(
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
        for lead, color in zip(leads, itertools.cycle(CLASS_COLORS)):
            shading = ax.contourf(x1, x2, lead, [0, 2], colors=[color], alpha=0.25)
    looks = zip(groups.items(), itertools.cycle("o^sDvPX"), itertools.cycle(CLASS_COLORS))
    for (name, points), marker, color in looks:
        color = color if len(groups) > 1 else BLACK
        label = name.replace("$", r"\$")  # Whoever makes the legend, it shows the name as typed.
        ax.plot(*points.T, marker, color=color, markersize=2.5, label=label)
    for margins, name, color, width, order in (
        (at_mean, "boundary at the mean", BLACK, 1.6, 3),
        (sampled, "sampled boundaries", GREY, 0.6, 2),
    ):
        for margin in margins:
            if np.min(margin) < 0 < np.max(margin):
                ax.contour(x1, x2, margin, [0], colors=color, linewidths=width, zorder=order)
        if margins:
            ax.plot([], [], color=color, linewidth=width, label=name)  # A contour has no legend.
    ax.set(xlabel="$x_1$", ylabel="$x_2$")
    return shading
