"""Park, Pelakh and Wojtowytsch: do optimisers find a minimum-norm interpolant unprompted?

`_gap` has the problem and the optimisers. A run is scored by the variation of its slope, which is
at least 2 for an interpolant. An optimiser is *minimal* in a setting if every seed fits the data
and the 95% interval for that variation lies within a tolerance of 2. It is *not minimal* if the
interval lies wholly above that range. For a seed, all optimisers start from the same weights.
"""

from dataclasses import asdict
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes

import blr_ref as blr
from blr_ref.figures import marks, style
from blr_ref.figures.interpolation._gap import Training, X, Y, network, slope_variation, train
from blr_ref.figures.study import Findings, Numbers, Panel, Requirements, Result, Run, Study
from blr_ref.figures.summaries import each, interval, stack

ADAPTIVE = ("Adam", "RMSprop", "AdaGrad")
OPTIMISERS = ("GD", "SGD", "momentum", *ADAPTIVE, "L-BFGS", "OGN", "weight noise", "VOGN")
CONTROLS = {"weight noise": "momentum", "VOGN": "OGN"}  # the same algorithm, without sampling
SCORES = ("variation", "barron_norm", "mean_squared_error")
GRID = np.linspace(-2, 2, 101)

SETTINGS: Numbers = {
    "protocol": {
        "seeds": 5,
        "scales": [0.5, 2.0, 5.0],  # tried at `width`
        "widths": [30, 100, 300],  # tried at `scale`
        "scale": 2.0,
        "width": 100,
        "decay": 0.002,
        "shown": [0.5, 5.0],  # the two scales whose fits are drawn
        "training": asdict(Training()),
    },
    "tolerance": 0.1,  # around the least variation, as a share of it
    "fit": 1e-3,  # the largest mean squared error of a run that fits
}
QUICK = {
    "protocol": {
        "seeds": 2,
        "scales": [0.5, 5.0],
        "widths": [20, 50],
        "scale": 0.5,
        "width": 50,
        "training": {"steps": 5000, "iterations": 100},
    }
}


def requirements(s: Numbers) -> Requirements:
    shown, batch_size = s["protocol"]["shown"], s["protocol"]["training"]["batch_size"]
    yield "protocol.shown", len(shown) == 2, "two scales, such as [0.5, 5]"
    yield "protocol.training.batch_size", batch_size <= len(X), f"at most the {len(X)} points"


def fit(name: str, scale: float, width: int, decay: float, t: Training, seed: int) -> Numbers:
    """A run's scores and its function on the grid, or nothing if it diverged."""
    model, rng = network(width), np.random.default_rng(seed)
    start = model.init(rng, scale=scale, hidden_biases=True)
    try:
        theta = train(name, model, start, decay, t, rng)
    except blr.DomainError:
        return {}
    return {
        "variation": slope_variation(model, theta),
        "barron_norm": blr.barron_norm(model, theta),
        "mean_squared_error": np.mean((model(theta, X) - Y) ** 2),
        "curve": model(theta, GRID),
    }


def summarise(runs: list[Numbers], settings: Numbers) -> Numbers:
    """Intervals over the runs that finished, and the verdict."""
    finished = [run for run in runs if run]
    summary: Numbers = {"diverged": len(runs) - len(finished), "verdict": "does not fit"}
    if not finished:
        return summary
    scores = stack(finished)
    summary |= {score: interval(scores[score]) for score in SCORES}
    if not summary["diverged"] and scores["mean_squared_error"].max() < settings["fit"]:
        _, low, high = np.array(summary["variation"]) / blr.minimum_barron_norm(X, Y) - 1
        near, above = max(-low, high) < settings["tolerance"], low > settings["tolerance"]
        summary["verdict"] = "minimal" if near else "not minimal" if above else "unclear"
    return summary


def variation_ratio(ours: list[Numbers], control: list[Numbers]) -> list[Any] | None:
    """Paired by seed, since both start from the same weights."""
    pairs = zip(ours, control, strict=True)
    ratios = [a["variation"] / b["variation"] for a, b in pairs if a and b]
    return interval(ratios) if ratios else None


def _key(scale: float, width: int, decay: float) -> str:
    return f"scale {scale:g}, width {width}, decay {decay:g}"


def compute(settings: Numbers, run: Run) -> Findings:
    p = settings["protocol"]
    shapes = {(scale, p["width"]) for scale in p["scales"] + p["shown"]}
    shapes |= {(p["scale"], width) for width in p["widths"]}
    cells = [(*shape, decay) for decay in (0.0, p["decay"]) for shape in sorted(shapes)]
    seeds, training = run.seeds(p["seeds"]), Training(**p["training"])
    arms = {(c, name): partial(fit, name, *c, training) for c in cells for name in OPTIMISERS}
    done = run.repeat(arms, seeds, "runs")
    runs = {_key(*cell): {name: done[cell, name] for name in OPTIMISERS} for cell in cells}
    pairs = CONTROLS | dict.fromkeys(ADAPTIVE, "SGD")
    ratios = {
        key: {f"{a} over {b}": variation_ratio(cell[a], cell[b]) for a, b in pairs.items()}
        for key, cell in runs.items()
    }
    curves = each(lambda results: results[0].get("curve"), runs)
    return {
        "seeds": seeds,
        "minimum": blr.minimum_barron_norm(X, Y),
        "runs": each(partial(summarise, settings=settings), runs),
        "variation_ratios": ratios,
    }, {
        "x": X,
        "grid": GRID,
        "curves": [curves[_key(scale, p["width"], 0.0)] for scale in p["shown"]],
        "variations": each(lambda results: [result.get("variation") for result in results], runs),
    }


def _variation(result: Result, name: str, scale: float, width: int, decay: float) -> list[float]:
    """The interval, or a gap in the plot if every seed diverged."""
    summary = result.statistics["runs"][_key(scale, width, decay)][name]
    return summary.get("variation", [np.nan] * 3)


def _draw_fits(axes: Axes, result: Result, *fits: tuple[list[float] | None, str, str]) -> None:
    for curve, label, color in fits:
        if curve is not None:
            axes.plot(result.data["grid"], curve, color=color, label=label)
    x = result.data["x"]
    axes.plot(x, np.abs(x), ".", color=style.BLACK, label="data")
    marks.headroom(axes, 0.35)
    marks.label(axes, "$x$", "$f(x)$", "upper center")


def _draw_starts(axes: Axes, result: Result) -> str:
    curves = [shown["GD"] for shown in result.data["curves"]]
    labels = [f"from scale {scale:g}" for scale in result.settings["protocol"]["shown"]]
    _draw_fits(axes, result, *zip(curves, labels, (style.BLUE, style.SKY), strict=True))
    return (
        "Gradient descent without weight decay, first seed. Every convex curve through the data "
        "has the least norm."
    )


def _draw_noise(axes: Axes, result: Result) -> str:
    p, curves = result.settings["protocol"], result.data["curves"][1]
    names = "momentum", "weight noise"
    _draw_fits(axes, result, *((curves[name], name, style.LOOKS[name]["color"]) for name in names))
    return (
        f"From scale {p['shown'][1]:g} without weight decay, first seed. The noise has standard "
        f"deviation {p['training']['noise']:g}, and the curve is drawn at the mean."
    )


def _draw_trend(varied: str, names: tuple[str, ...], axes: Axes, result: Result) -> str:
    p = result.settings["protocol"]
    ticks = sorted(p[varied])
    shapes = [(x, p["width"]) if varied == "scales" else (p["scale"], x) for x in ticks]
    for i, name in enumerate(name for name in names if name in result.data["curves"][0]):
        y, low, high = np.transpose([_variation(result, name, *shape, 0.0) for shape in shapes])
        x = np.multiply(ticks, 1.05 ** (i - (len(names) - 1) / 2))  # sideways, to part the bars
        axes.plot(x, y, label=name, **style.LOOKS[name])
        axes.vlines(x, low, high, color=style.LOOKS[name]["color"], alpha=0.6)
    axes.axhline(result.statistics["minimum"], label="least", **marks.DOTTED)
    marks.log_ticks(axes.xaxis, ticks)
    if varied == "scales":
        axes.set_yscale("log")
        top = axes.get_ylim()[1]
        marks.log_ticks(axes.yaxis, [y for y in (2, 5, 10, 20, 50, 100) if y < top])
        marks.label(axes, "initial scale", "variation of the slope", "upper left")
    else:
        axes.set_ylim(top=1.3 * axes.get_ylim()[1])
        marks.label(axes, "hidden units", "variation of the slope", "upper right", ncols=2)
    fixed = f"Width {p['width']}" if varied == "scales" else f"Initial scale {p['scale']:g}"
    learned = " VOGN learns the variance of its noise." * ("VOGN" in names)
    return f"{fixed}, no weight decay.{learned} {marks.intervals(p['seeds'])}"


def _draw_decay(axes: Axes, result: Result) -> str:
    p, names = result.settings["protocol"], list(result.data["curves"][0])
    for decay, color, marker in (0.0, style.GREY, "s"), (p["decay"], style.BLUE, "o"):
        for y, name in enumerate(names):
            values = _variation(result, name, max(p["scales"]), p["width"], decay)
            marks.row(axes, y + (0.12 if decay else -0.12), values, color, marker)
        axes.plot([], [], color=color, marker=marker, label=rf"$\lambda = {decay:g}$")
    axes.axvline(result.statistics["minimum"], **marks.DOTTED)
    marks.name_rows(axes, names)
    axes.set(xlabel="variation of the slope", xlim=(0, None), ylim=(len(names) - 0.4, -2))
    axes.legend(loc="upper right", ncols=2, borderaxespad=0, columnspacing=1)
    text = f"Initial scale {max(p['scales']):g}, width {p['width']}. The dotted line is the least."
    return f"{text} {marks.intervals(p['seeds'])}"


_NOISY = "momentum", "weight noise", "VOGN"
PANELS = (
    Panel("Two starts, two fits", _draw_starts),
    Panel("The effect of the start", partial(_draw_trend, "scales", ("SGD", *ADAPTIVE))),
    Panel("The effect of width", partial(_draw_trend, "widths", ("SGD", *ADAPTIVE))),
    Panel("The effect of weight decay", _draw_decay),
    Panel("A fit with weight noise", _draw_noise),
    Panel("Fixed and learned noise", partial(_draw_trend, "scales", _NOISY)),
)
STUDY = Study(SETTINGS, QUICK, compute, PANELS, requirements)
