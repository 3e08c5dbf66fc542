"""The panels of `minimum_norm`."""

import numpy as np
from matplotlib.axes import Axes

from blr_ref.figures import marks, style
from blr_ref.figures.study import (
    Numbers,
    Panel,
    Result,
)
from blr_ref.figures.summaries import interval

_POINTS, _NORM = "number of points $n$", "norm $P$"
_EXACT: Numbers = {"color": style.BLACK, "markersize": 10, "label": "exact minimiser"}


def _fits(axes: Axes, result: Result) -> str:
    sizes, curves = result.settings["protocol"]["sizes"], result.data["curves"]
    x, data = np.linspace(-2, 2, len(curves[0])), np.array([-2, -1, np.nan, 1, 2])
    axes.plot(data, np.abs(data), color="0.85", linewidth=7, label="data")
    for i, color in (0, style.SKY), (-1, style.BLUE):
        axes.plot(x, curves[i], color=color, label=f"{sizes[i]:,} points")
    marks.label(axes, "$x$", "$f(x)$", "upper center")
    return "First seed. Every convex curve through the data has the least norm."


def _against_exact(axes: Axes, x: list[float], found: Numbers) -> None:
    marks.curve(axes, x, found["norm"], "trained", **style.FIRST)
    axes.plot(x, found["exact_norm"][0], "+", **_EXACT)
    axes.axhline(found.get("least", 2), label="least", **marks.DOTTED)


def _norms(axes: Axes, result: Result) -> str:
    p = result.settings["protocol"]
    _against_exact(axes, p["sizes"], result.statistics["grid"])
    marks.log_ticks(axes.xaxis, p["sizes"], ",")
    marks.label(axes, _POINTS, _NORM, "lower right")
    text = "$P$ is half the squared weights. As $n$ grows, so does the width; decay fades."
    return f"{text} {marks.intervals(p['seeds'])}"


def _errors(axes: Axes, result: Result) -> str:
    p, orange = result.settings["protocol"], style.SECOND | {"color": style.ORANGE}
    grid, heavy = (result.statistics[name]["error"] for name in ("grid", "heavy"))
    marks.curve(axes, p["sizes"], grid, r"$1 \leq |x| \leq 2$", **style.FIRST)
    marks.curve(axes, p["sizes"], heavy, "heavy-tailed $x$", **orange)
    marks.log_ticks(axes.xaxis, p["sizes"], ",")
    axes.set_yscale("log")
    axes.minorticks_off()
    marks.label(axes, _POINTS, "population MSE", "upper right")
    return f"Heavy tails are Student's $t_3$. {marks.intervals(p['seeds'])}"


def _widths(axes: Axes, result: Result) -> str:
    p, paths = result.settings["protocol"], np.array(result.data["paths"])
    steps = np.linspace(0, p["width_steps"], paths.shape[-1])
    for i, color, dashes in (0, style.ORANGE, "-"), (-1, style.BLUE, "--"):
        label = f"{p['widths'][i]:,} units"
        marks.curve(axes, steps, interval(paths[:, i]), label, color=color, linestyle=dashes)
    axes.plot(steps[-1], result.statistics["widths"]["exact_norm"][0][0], "+", **_EXACT)
    marks.label(axes, "step", _NORM, "upper right")
    return f"Training on {p['sizes'][0]} points. {marks.intervals(p['seeds'])}"


def _patients(axes: Axes, result: Result) -> str:
    p = result.settings["protocol"]
    _against_exact(axes, p["decays"], result.statistics["patients"])
    axes.set_xscale("log")
    axes.invert_xaxis()
    marks.label(axes, r"weight decay $\lambda$", _NORM, "lower right")
    text = f"Concavity against radius in {p['patients']} breast-cancer patients."
    return f"{text} {marks.intervals(p['seeds'])}"


def _prior(axes: Axes, result: Result) -> str:
    p = result.settings["protocol"]
    for name, label, look in (
        ("noisy_fixed", r"fixed prior, $\lambda \propto 1/n$", style.SECOND),
        ("noisy_schedule", r"theorem, $\lambda \propto n^{-1/3}$", style.FIRST),
    ):
        marks.curve(axes, p["sizes"], result.statistics[name]["norm"], label, **look)
    axes.axhline(2, label="least", **marks.DOTTED)
    marks.log_ticks(axes.xaxis, p["sizes"], ",")
    marks.label(axes, _POINTS, _NORM, "upper left")
    text = f"Exact minimisers, with noise of standard deviation {result.settings['noise']:g}."
    return f"{text} {marks.intervals(p['noisy_seeds'])}"


PANELS = (
    Panel("Fits to $|x|$", _fits),
    Panel("The norm as the data grow", _norms),
    Panel("The error as the data grow", _errors),
    Panel("Narrow and wide networks", _widths),
    Panel("Real data", _patients),
    Panel("A fixed prior on noisy data", _prior),
)
