"""The report's Figure 1, and the two claims of its section 2.2 about flat minima.

The rule minimises E_q[ℓ], which is ℓ convolved with q. That irons out shallow minima, moves the
solution away from walls, and favours a wide minimum over a sharp one.
"""

from functools import partial

import numpy as np
from matplotlib.axes import Axes

import blr_ref as blr
from blr_ref._base.noise import Stream
from blr_ref._base.twins import twins
from blr_ref._base.types import Array
from blr_ref.figures import marks, style
from blr_ref.figures.errors import FigureError
from blr_ref.figures.report import landscapes
from blr_ref.figures.study import (
    Findings,
    Numbers,
    Panel,
    Requirements,
    Result,
    Run,
    Study,
    by_part,
)

SETTINGS: Numbers = {
    "grid_spacing": 0.01,
    "samples_per_cell": 1000,
    "quadrature_points": 80,
    "largest_std": 0.6,  # The rule runs at n_stds even steps up to this.
    "n_stds": 24,
    "wall_steepness": 4.0,
    "wells": {
        "sharp": {"centre": -1.0, "depth": 1.4, "width": 0.15},
        "wide": {"centre": 1.0, "depth": 1.0, "width": 0.8},
    },
}
QUICK: Numbers = {"grid_spacing": 0.05, "samples_per_cell": 200, "n_stds": 6}

_MAX_STEPS = 5000
_TOLERANCE = 1e-7
_STD, _EXPECTED = r"standard deviation $\sigma$", r"$\mathrm{E}_q[\ell]$"


def requirements(s: Numbers) -> Requirements:
    yield "grid_spacing", s["grid_spacing"] <= 0.5, "at most 0.5, or the grid misses the ripple"
    sharp, wide = s["wells"]["sharp"], s["wells"]["wide"]
    yield "wells.sharp.width", sharp["width"] < wide["width"], "less than wells.wide.width"


def compute(settings: Numbers, run: Run) -> Findings:
    means = np.linspace(-2, 2, round(4 / settings["grid_spacing"]) + 1)
    stds = np.linspace(0.1, 1, round(0.9 / settings["grid_spacing"]) + 1)
    rule_stds = np.linspace(0, settings["largest_std"], settings["n_stds"] + 1)[1:]
    parts = {
        "bumpy": _bumpy(means, stds, settings["samples_per_cell"], run.seed),
        "wall": _wall(rule_stds, settings["wall_steepness"], settings["quadrature_points"]),
        "wells": _wells(rule_stds, settings["wells"], settings["quadrature_points"]),
    }
    return by_part(parts)


def heat_map(means: Array, stds: Array, samples: int, seed: int) -> Array:
    """Estimate E[ℓ] by Monte Carlo, with a row for each std and fresh draws in every cell."""
    stream = Stream(np.random.default_rng(seed))
    if (estimate := twins().heat_map(stream, means, stds, samples)) is not None:
        return estimate
    total, noise = np.zeros((len(stds), len(means))), stream.normals(len(means))
    for row, std in zip(total, stds, strict=True):
        for _ in range(samples):
            row += landscapes.bumpy(means + std * next(noise))
    return total / samples


def settle(loss: blr.Loss, start: float, std: float, rate: float, points: int) -> blr.FixedGaussian:
    """Run the rule on N(mean, std²) until the mean stops moving, at `rate` times E[∇ℓ] a step."""
    q = blr.FixedGaussian([start], precision=std**-2)
    expectation = blr.gauss_hermite(points)
    for moved in blr.learn(q, loss, rho=rate / std**2, steps=_MAX_STEPS, expectation=expectation):
        if abs(moved.mean[0] - q.mean[0]) < _TOLERANCE:
            return moved
        q = moved
    raise FigureError(
        f"the rule had not settled after {_MAX_STEPS} steps at std={std:g}. "
        "Lower largest_std or wall_steepness, or raise quadrature_points."
    )


def _bumpy(means: Array, stds: Array, samples: int, seed: int) -> Findings:
    estimate = heat_map(means, stds, samples, seed)
    exact = landscapes.smoothed_bumpy(means, stds[:, None])
    inner = exact[:, 1:-1]
    is_minimum = (inner < exact[:, :-2]) & (inner < exact[:, 2:])
    rows, columns = np.nonzero(is_minimum)
    data = {
        "theta": means,
        "stds": stds,
        "curves": {f"{std:g}": landscapes.smoothed_bumpy(means, std) for std in (0, 0.2, 0.6)},
        "estimate": estimate.round(3),  # Its standard error is 0.001 or more.
        "minima": {"mean": means[1:-1][columns], "std": stds[rows]},
    }
    counts = is_minimum.sum(axis=1)
    statistics = {
        "rms_error": np.sqrt(np.mean((estimate - exact) ** 2)),
        "largest_error": np.abs(estimate - exact).max(),
        "minima_at_smallest_std": counts[0],
        "first_std_with_one_minimum": _first(stds, counts == 1),
    }
    return statistics, data


def _wall(stds: Array, steepness: float, points: int) -> Findings:
    loss, exact = landscapes.wall(steepness), steepness * stds**2 / 2
    theta = np.linspace(-2.4 / steepness, max(2, 2 * exact[-1]), 131)
    # At the minimum the smoothed curvature equals the steepness.
    ends = [settle(loss, 0.0, std, 0.4 / steepness, points) for std in stds]
    found, shown = np.array([q.mean[0] for q in ends]), (0, stds[-1] / 2, stds[-1])
    data = {
        "theta": theta,
        "curves": {f"{std:g}": landscapes.smoothed_wall(theta, std, steepness) for std in shown},
        "stds": stds,
        "found": found,
        "exact": exact,
    }
    return {"largest_shift": found[-1], "largest_error": np.abs(found - exact).max()}, data


def _wells(stds: Array, wells: Numbers, points: int) -> Findings:
    sharp, wide = wells["sharp"], wells["wide"]
    edges = np.array([sharp["centre"], wide["centre"]]) + np.outer(
        [-1, 1], [1, 2.5 * wide["width"]]
    )
    theta, shown = np.linspace(edges.min(), edges.max(), 251), (0, stds[-1] / 2, stds[-1])
    loss, expectation = landscapes.wells(sharp, wide), blr.gauss_hermite(points)
    means, values = {}, {}
    for name, well in wells.items():
        # The smoothed well's curvature is at most depth / (width² + std²).
        rates = (well["width"] ** 2 + stds**2) / well["depth"]
        pairs = zip(stds, rates, strict=True)
        ends = [settle(loss, well["centre"], *pair, points) for pair in pairs]
        means[name] = np.array([q.mean[0] for q in ends])
        values[name] = np.array(
            [blr.bayes_objective(q, loss, expectation=expectation) + q.entropy() for q in ends]
        )
    exact = landscapes.smoothed_wells(means["sharp"], stds, sharp, wide)
    escaped = abs(means["sharp"] - wide["centre"]) < abs(means["sharp"] - sharp["centre"])
    data = {
        "theta": theta,
        "curves": {f"{s:g}": landscapes.smoothed_wells(theta, s, sharp, wide) for s in shown},
        "stds": stds,
        "mean_from": means,
        "expected_loss_from": values,
    }
    statistics = {
        "first_std_where_wide_is_lower": _first(stds, values["wide"] < values["sharp"]),
        "first_std_that_escapes_sharp": _first(stds, escaped),
        "largest_quadrature_error": np.abs(values["sharp"] - exact).max(),
    }
    return statistics, data


def _first(stds: Array, holds: np.ndarray) -> float | None:
    return float(stds[holds][0]) if holds.any() else None


def _draw_curves(name: str, loss: str, axes: Axes, result: Result) -> str:
    part, colors = result.data[name], (style.BLACK, style.BLUE, style.ORANGE)
    for (std, curve), color in zip(part["curves"].items(), colors, strict=True):
        label = r"$\ell$ itself" if std == "0" else rf"$\sigma = {std}$"
        axes.plot(part["theta"], curve, color=color, label=label)
        axes.plot(part["theta"][np.argmin(curve)], min(curve), "o", color=color)
    if name == "wall":  # The wall itself would dwarf the minima.
        axes.set_ylim(0, 1.1 * curve[-1])
    corner = "lower left" if name == "bumpy" else "lower right"
    marks.label(axes, "mean $m$", _EXPECTED, corner, handlelength=1)
    return rf"{loss}, averaged over $q = N(m, \sigma^2)$; dots mark the lowest points."


def _draw_heat_map(axes: Axes, result: Result) -> str:
    bumpy, samples = result.data["bumpy"], result.settings["samples_per_cell"]
    image = axes.pcolormesh(bumpy["theta"], bumpy["stds"], bumpy["estimate"], rasterized=True)
    axes.plot(bumpy["minima"]["mean"], bumpy["minima"]["std"], "w.", markeredgewidth=0)
    axes.set(xlabel="mean $m$", ylabel=_STD)
    axes.figure.colorbar(image, ax=axes, label=_EXPECTED)
    return f"Each cell averages {samples:,} samples; white dots mark the exact local minima."


def _draw_shift(axes: Axes, result: Result) -> str:
    wall = result.data["wall"]
    axes.plot(wall["stds"], wall["exact"], color=style.BLACK, label="exact minimum")
    axes.plot(wall["stds"], wall["found"], "o", color=style.PURPLE, label="the rule, started at 0")
    marks.label(axes, _STD, "final mean $m$", "best")
    return r"Each dot is a run to convergence with $\sigma$ fixed."


def _draw_contest(axes: Axes, result: Result) -> str:
    wells, std = result.data["wells"], result.statistics["wells"]["first_std_where_wide_is_lower"]
    for name, line, color in (("sharp", "o-", style.PURPLE), ("wide", ".-", style.GREEN)):
        label = f"from the {name} well"
        axes.plot(wells["stds"], wells["expected_loss_from"][name], line, color=color, label=label)
    marks.label(axes, _STD, f"final {_EXPECTED}", "lower right")
    axes.set_title("The wide well " + (rf"wins from $\sigma = {std:.3g}$" if std else "never wins"))
    return "Runs started in each well. Where the curves join, both end in the same one."


PANELS = (
    Panel("Averaging smooths the loss", partial(_draw_curves, "bumpy", "The report's loss")),
    Panel(r"Local minima vanish as $\sigma$ grows", _draw_heat_map),
    Panel("A minimum beside a wall", partial(_draw_curves, "wall", "A wall")),
    Panel("The rule backs away from the wall", _draw_shift),
    Panel("A sharp minimum and a wide one", partial(_draw_curves, "wells", "Two wells")),
    Panel("Which well wins", _draw_contest),
)
STUDY = Study(SETTINGS, QUICK, compute, PANELS, requirements, any_sign=["wells.wide.centre"])
