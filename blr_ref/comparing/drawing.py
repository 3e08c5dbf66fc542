"""The figure of a comparison. Colours, fonts and sizes are those of the user's own style."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from .._base.types import Array
from .scores import HIGHER_IS_BETTER
from .tuning import Tuning

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def draw(
    tuning: dict[str, Tuning],
    curves: dict[str, dict[str, Array]],
    diverged: dict[str, Any],
    tuned_for: str,
    score: str,
    figure: Figure | None,
) -> Figure:
    from matplotlib import pyplot, rcParams

    if figure is None:
        width, height = rcParams["figure.figsize"]
        figure = pyplot.figure(figsize=(1.6 * width, 0.75 * height), layout="constrained")
    search, training, test = figure.subplots(1, 3)
    sign, handles, labels = -1 if tuned_for in HIGHER_IS_BETTER else 1, [], []
    for i, (name, cycled) in enumerate(zip(tuning, rcParams["axes.prop_cycle"](), strict=False)):
        look = {"color": rcParams["lines.color"], "marker": "osD^vP<X>*"[i % 10]} | cycled
        line, lost, steps = tuning[name].by_rho, diverged[name], curves[name]["steps"]
        rhos, losses = np.array(list(line.items())).reshape(-1, 2).T
        handles += search.plot(rhos, sign * losses, **look)
        ring = {"color": look["color"], "mfc": "none", "ms": 2.2 * rcParams["lines.markersize"]}
        if line:
            search.plot(tuning[name].best["rho"], sign * losses.min(), "o", **ring)
        failed, edge = rhos[np.isinf(losses)], search.get_xaxis_transform()
        search.plot(failed, 0 * failed + 0.97 - 0.04 * i, "x", c=look["color"], transform=edge)
        labels.append(name + f" ({lost.sum()} of {len(lost)} diverged)" * bool(lost.any()))
        for axes, key in ((training, "training"), (test, score)) if not lost.all() else ():
            by_seed = curves[name][key]
            axes.plot(steps, np.median(by_seed, axis=0), markevery=[-1], **look)
            band = by_seed[~lost].min(axis=0), by_seed[~lost].max(axis=0)
            axes.fill_between(steps, *band, color=look["color"], alpha=0.2, linewidth=0)
    search.set(
        xlabel="step size (ring: chosen, x: failed)",
        ylabel=f"validation {tuned_for}".replace("_", " "),
    )
    if any(found.by_rho for found in tuning.values()):
        search.set_xscale("log")
    # One wild setting would flatten the rest. Show those within reach of every method's best.
    tried = np.array([loss for found in tuning.values() for loss in found.losses])
    bests = [best for found in tuning.values() if np.isfinite(best := min(found.losses))]
    if bests and tried[np.isfinite(tried)].max() > (top := max(bests) + 3 * abs(max(bests))) > min(
        bests
    ):
        search.set_ylim(sorted([sign * (min(bests) - 0.05 * (top - min(bests))), sign * top]))
    for axes, label in (training, "training loss at the mean"), (test, f"test {score}"):
        axes.set(xlabel="step (median and range of seeds)", ylabel=label.replace("_", " "))
        if axes.lines and 0 < 10 * axes.dataLim.ymin < axes.dataLim.ymax:
            axes.set_yscale("log")
    place: Any = "outside upper center" if figure.get_constrained_layout() else "upper center"
    legend = figure.legend(handles, ["name"] * len(labels), loc=place, ncols=min(len(labels), 4))
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set(text=label, parse_math=False, usetex=False)  # A legend would drop "_name".
    return figure
