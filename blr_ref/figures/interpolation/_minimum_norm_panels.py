"""The panels of `minimum_norm`."""

from collections.abc import Callable

import numpy as np
from matplotlib.axes import Axes

from blr_ref.figures import style
from blr_ref.figures.interpolation._drawing import intervals, series
from blr_ref.figures.results import Numbers
from blr_ref.figures.study import Panel
from blr_ref.figures.summaries import interval

_INPUTS = {
    "grid": (r"$1 \leq |x| \leq 2$", style.BLUE, "o"),
    "heavy": ("heavy-tailed $x$", style.ORANGE, "s"),
}


def _norm_axis(axes: Axes, least: float = 2.0) -> None:
    axes.axhline(least, color=style.GREY, linestyle=":", label="least")
    axes.set_ylabel("norm $P$")


def _against_size(axes: Axes, result: Numbers, score: str, arms: Numbers) -> None:
    sizes = result["settings"]["protocol"]["sizes"]
    for name, look in arms.items():
        series(axes, sizes, result["statistics"][name][score], *look)
    axes.set(xlabel="number of points $n$", xscale="log")
    style.ticks(axes.xaxis, sizes, ",")


def _fits(axes: Axes, result: Numbers) -> None:
    sizes, curves = result["settings"]["protocol"]["sizes"], result["data"]["curves"]
    x, data = np.linspace(-2, 2, len(curves[0])), np.array([-2, -1, np.nan, 1, 2])
    axes.plot(data, np.abs(data), color="0.85", linewidth=7, label="data")
    for i, color in (0, style.SKY), (-1, style.BLUE):
        axes.plot(x, curves[i], color=color, label=f"{sizes[i]:,} points")
    axes.set(xlabel="$x$", ylabel="$f(x)$")
    axes.legend(loc="upper center")


def _norms(axes: Axes, result: Numbers) -> None:
    _against_size(axes, result, "norm", {"grid": ("trained", style.BLUE)})
    exact = result["statistics"]["grid"]["exact_norm"][0]
    _crosses(axes, result["settings"]["protocol"]["sizes"], exact)
    _norm_axis(axes)
    axes.legend(loc="lower right")


def _crosses(axes: Axes, x: list[float], y: list[float]) -> None:
    axes.plot(x, y, "+", color=style.BLACK, markersize=10, label="exact minimiser")


def _errors(axes: Axes, result: Numbers) -> None:
    _against_size(axes, result, "error", _INPUTS)
    axes.set(ylabel="population MSE", yscale="log")
    axes.minorticks_off()
    axes.legend(loc="upper right")


def _widths(axes: Axes, result: Numbers) -> None:
    p, paths = result["settings"]["protocol"], np.array(result["data"]["paths"])
    steps, last = np.linspace(0, p["width_steps"], paths.shape[-1]), len(p["widths"]) - 1
    for i, color, dashes in (0, style.ORANGE, "-"), (last, style.BLUE, "--"):
        series(axes, steps, interval(paths[:, i]), f"{p['widths'][i]:,} units", color, "")
        axes.lines[-1].set(linestyle=dashes)
    _crosses(axes, [steps[-1]], [result["statistics"]["widths"]["exact_norm"][0][0]])
    axes.set(xlabel="step", ylabel="norm $P$")
    axes.legend(loc="upper right")


def _patients(axes: Axes, result: Numbers) -> None:
    decays, found = result["settings"]["protocol"]["decays"], result["statistics"]["patients"]
    series(axes, decays, found["norm"], "trained", style.BLUE)
    _crosses(axes, decays, found["exact_norm"][0])
    _norm_axis(axes, found["least"])
    axes.set(xlabel=r"weight decay $\lambda$", xscale="log")
    axes.invert_xaxis()
    axes.legend(loc="lower right")


def _prior(axes: Axes, result: Numbers) -> None:
    arms = {
        "noisy_fixed": (r"fixed prior, $\lambda \propto 1/n$", style.VERMILION, "s"),
        "noisy_schedule": (r"theorem, $\lambda \propto n^{-1/3}$", style.BLUE),
    }
    _against_size(axes, result, "norm", arms)
    _norm_axis(axes)
    axes.legend(loc="upper left")


def _caption(text: str, seeds: str | None = "seeds") -> Callable[[Numbers], str]:
    """Fill in the settings, and say what the bands mean."""

    def caption(result: Numbers) -> str:
        p = result["settings"]["protocol"]
        filled = text.format(noise=result["settings"]["noise"], **p)
        return f"{filled} {intervals(p[seeds])}" if seeds else filled

    return caption


PANELS = (
    Panel(
        "Fits to $|x|$",
        _fits,
        _caption("First seed. Every convex curve through the data has the least norm.", None),
    ),
    Panel(
        "The norm as the data grow",
        _norms,
        _caption("$P$ is half the squared weights. As $n$ grows, so does the width; decay fades."),
    ),
    Panel("The error as the data grow", _errors, _caption("Heavy tails are Student's $t_3$.")),
    Panel("Narrow and wide networks", _widths, _caption("Training on {sizes[0]} points.")),
    Panel(
        "Real data",
        _patients,
        _caption("Concavity against radius in {patients} breast-cancer patients."),
    ),
    Panel(
        "A fixed prior on noisy data",
        _prior,
        _caption("Exact minimisers, with noise of standard deviation {noise:g}.", "noisy_seeds"),
    ),
)
