"""Park, Pelakh and Wojtowytsch: do optimisers find a minimum-norm interpolant unprompted?

`_gap` has the problem and the optimisers. A run is scored by the variation of its slope, which is
at least 2 for an interpolant. An optimiser is *minimal* in a setting if every seed fits the data
and the 95% interval for that variation lies within 10% of 2. It is *not minimal* if the interval
lies wholly above that range. For a seed, all optimisers start from the same weights.
"""

from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from blr_ref import DomainError
from blr_ref.analysis.barron import barron_norm, minimum_barron_norm
from blr_ref.figures import style
from blr_ref.figures.interpolation._gap import Training, X, Y, network, slope_variation, train
from blr_ref.figures.making import Run
from blr_ref.figures.results import Numbers
from blr_ref.figures.summaries import interval, stack

OPTIMISERS = ("GD", "SGD", "momentum", "Adam", "L-BFGS", "OGN", "weight noise", "VOGN")
CONTROLS = {"weight noise": "momentum", "VOGN": "OGN"}  # the same algorithm, without sampling
SCORES = ("variation", "barron_norm", "mean_squared_error")
TOLERANCE, FIT = 0.1, 1e-3  # around the least variation, and for the mean squared error
GRID = np.linspace(-2, 2, 101)


@dataclass(frozen=True)
class Protocol:
    seeds: int = 5
    scales: tuple[float, ...] = (0.5, 2.0, 5.0)  # tried at `width`
    widths: tuple[int, ...] = (30, 100, 300)  # tried at `scale`
    scale: float = 2.0
    width: int = 100
    decay: float = 0.002
    shown: tuple[float, float] = (0.5, 5.0)  # the scales whose fits are drawn
    training: Training = Training()


QUICK = Protocol(2, (0.5, 5.0), (20, 50), 0.5, 50, training=Training(5000, iterations=100))


@dataclass(frozen=True)
class Task:
    optimiser: str
    scale: float
    width: int
    decay: float
    seed: int = 0
    training: Training = Training()


def fit(task: Task) -> Numbers:
    """A run's scores and its function on the grid, or nothing if it diverged."""
    model, rng = network(task.width), np.random.default_rng(task.seed)
    start = model.init(rng, scale=task.scale, hidden_biases=True)
    try:
        theta = train(task.optimiser, model, start, task.decay, task.training, rng)
    except DomainError:
        return {}
    return {
        "variation": slope_variation(model, theta),
        "barron_norm": barron_norm(model, theta),
        "mean_squared_error": np.mean((model(theta, X) - Y) ** 2),
        "curve": model(theta, GRID),
    }


def summarise(runs: list[Numbers]) -> Numbers:
    """Intervals over the runs that finished, and the verdict."""
    finished = [run for run in runs if run]
    summary: Numbers = {"diverged": len(runs) - len(finished), "verdict": "does not fit"}
    if not finished:
        return summary
    scores = stack(finished)
    summary |= {score: interval(scores[score]) for score in SCORES}
    if not summary["diverged"] and scores["mean_squared_error"].max() < FIT:
        _, low, high = np.array(summary["variation"]) / minimum_barron_norm(X, Y) - 1
        near = max(-low, high) < TOLERANCE
        summary["verdict"] = "minimal" if near else "not minimal" if low > TOLERANCE else "unclear"
    return summary


def variation_ratio(ours: list[Numbers], control: list[Numbers]) -> list[Any] | None:
    """Paired by seed, since both start from the same weights."""
    pairs = zip(ours, control, strict=True)
    ratios = [a["variation"] / b["variation"] for a, b in pairs if a and b]
    return interval(ratios) if ratios else None


def _key(scale: float, width: int, decay: float) -> str:
    return f"scale {scale:g}, width {width}, decay {decay:g}"


def compute(run: Run) -> Numbers:
    p = QUICK if run.quick else Protocol()
    shapes = sorted({(s, p.width) for s in p.scales} | {(p.scale, m) for m in p.widths})
    cells = [(*shape, decay) for decay in (0.0, p.decay) for shape in shapes]
    seeds = run.seeds(p.seeds)
    arms = [Task(name, *cell, training=p.training) for cell, name in product(cells, OPTIMISERS)]
    runs: Numbers = {_key(*cell): {} for cell in cells}
    for arm, results in run.repeat(fit, arms, seeds, "runs").items():
        runs[_key(arm.scale, arm.width, arm.decay)][arm.optimiser] = results

    def each(function: Any) -> Numbers:
        return {key: {name: function(cell[name]) for name in cell} for key, cell in runs.items()}

    pairs = CONTROLS | {"Adam": "SGD"}
    ratios = {
        key: {f"{a} over {b}": variation_ratio(cell[a], cell[b]) for a, b in pairs.items()}
        for key, cell in runs.items()
    }
    curves = each(lambda results: results[0].get("curve"))
    return {
        "settings": {"protocol": p, "seeds": seeds, "tolerance": TOLERANCE, "fit": FIT},
        "statistics": {
            "minimum": minimum_barron_norm(X, Y),
            "runs": each(summarise),
            "variation_ratios": ratios,
        },
        "data": {
            "x": X,
            "grid": GRID,
            "curves": [curves[_key(scale, p.width, 0.0)] for scale in p.shown],
            "variations": each(lambda results: [result.get("variation") for result in results]),
        },
    }


def draw(result: Numbers) -> Figure:
    p, statistics, data = result["settings"]["protocol"], result["statistics"], result["data"]
    decayed = f"weight decay {p['decay']:g}"
    figure, axes = style.panels(
        *(f"Fits from scale {scale:g}, no weight decay" for scale in p["shown"]),
        f"Width {p['width']}, no weight decay", f"Width {p['width']}, {decayed}",
        f"Scale {p['scale']:g}, no weight decay", f"Scale {p['scale']:g}, {decayed}",
        height=2.8,
    )  # fmt: skip
    colors = style.COLORS | {"weight noise": style.BLACK, "OGN": style.GREY}
    markers = style.MARKERS | {"weight noise": "*", "OGN": "x"}
    looks: Numbers = {
        name: {"color": colors[name], "linestyle": "--" if name in CONTROLS else "-", "lw": 1.2}
        for name in OPTIMISERS
    }
    for panel, curves in zip(axes, data["curves"], strict=False):
        for name, curve in curves.items():
            if curve is not None:
                panel.plot(data["grid"], curve, **looks[name])
        panel.plot(data["x"], np.abs(data["x"]), ".", color=style.BLACK)
        panel.set(xlabel="x", ylabel="f(x)")

    for panel, (varied, decay) in zip(
        axes[2:], product(("scales", "widths"), (0.0, p["decay"])), strict=True
    ):
        ticks = np.array(p[varied])
        shapes = [(x, p["width"]) if varied == "scales" else (p["scale"], x) for x in ticks]
        cells = [statistics["runs"][_key(*shape, decay)] for shape in shapes]
        for index, name in enumerate(OPTIMISERS):
            y, low, high = np.array([cell[name].get("variation", [np.nan] * 3) for cell in cells]).T
            x = ticks * (ticks[-1] / ticks[0]) ** (0.012 * (index - 3.5))
            panel.plot(x, y, marker=markers[name], label=name, **looks[name])
            panel.vlines(x, low, high, color=colors[name], linewidth=0.8)
        panel.axhline(statistics["minimum"], color=style.GREY, linestyle=":", label="minimum")
        panel.set(xscale="log", yscale="log", ylabel="variation of the slope")
        panel.set_xlabel("initial scale" if varied == "scales" else "width")
        style.ticks(panel.xaxis, p[varied])
        style.ticks(panel.yaxis, [2, 5, 10, 20] if varied == "scales" else [2, 3, 4, 5])
    for left, right in (axes[2:4], axes[4:6]):
        ends = (*left.get_ylim(), *right.get_ylim())
        left.set_ylim(right.set_ylim(min(ends), max(ends)))
    axes[2].legend(ncols=2, loc="upper left")
    style.note(
        figure,
        "(a, b) The first seed; dots are the data. Every convex curve through them has the least "
        "norm. Dashed optimisers sample\ntheir weights, and are scored at the mean. (c) to (f) "
        f"Interquartile means over {p['seeds']} seeds with 95% bootstrap intervals, "
        "offset sideways.",
    )
    return figure
