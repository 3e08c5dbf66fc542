"""The report's Figure 1, and the two claims of its section 2.2 about flat minima.

The rule minimises E_q[ℓ], which is ℓ convolved with q. That irons out shallow minima, moves the
solution away from walls, and favours a wide minimum over a sharp one.
"""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

import blr_ref as blr
from blr_ref._base.noise import Stream
from blr_ref._base.twins import twins
from blr_ref._base.types import Array
from blr_ref.figures import FigureError, style
from blr_ref.figures.making import Run
from blr_ref.figures.report import landscapes
from blr_ref.figures.results import Numbers

_QUADRATURE_POINTS = 80
_MAX_STEPS = 5000
_TOLERANCE = 1e-7


def compute(run: Run) -> Numbers:
    spacing, samples, n_stds = (0.05, 200, 6) if run.quick else (0.01, 1000, 24)
    means = np.linspace(-2, 2, round(4 / spacing) + 1)
    stds = np.linspace(0.1, 1, round(0.9 / spacing) + 1)
    rule_stds = np.linspace(0, 0.6, n_stds + 1)[1:]
    parts = {
        "bumpy": _bumpy(means, stds, samples, run.seed),
        "wall": _wall(rule_stds),
        "wells": _wells(rule_stds),
    }
    return {
        "settings": {
            "grid_spacing": spacing,
            "samples_per_cell": samples,
            "quadrature_points": _QUADRATURE_POINTS,
            "wall_steepness": landscapes.STEEPNESS,
            "wells": landscapes.WELLS,
        },
        "data": {name: data for name, (data, _) in parts.items()},
        "statistics": {name: statistics for name, (_, statistics) in parts.items()},
    }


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


def settle(loss: blr.Loss, start: float, std: float, rate: float) -> blr.FixedGaussian:
    """Run the rule on N(mean, std²) until the mean stops moving, at `rate` times E[∇ℓ] a step."""
    q = blr.FixedGaussian([start], precision=std**-2)
    expectation = blr.gauss_hermite(_QUADRATURE_POINTS)
    for moved in blr.learn(q, loss, rho=rate / std**2, steps=_MAX_STEPS, expectation=expectation):
        if abs(moved.mean[0] - q.mean[0]) < _TOLERANCE:
            return moved
        q = moved
    raise FigureError(f"the rule had not settled after {_MAX_STEPS} steps at std={std:g}.")


def _bumpy(means: Array, stds: Array, samples: int, seed: int) -> tuple[Numbers, Numbers]:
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
    return data, statistics


def _wall(stds: Array) -> tuple[Numbers, Numbers]:
    theta = np.linspace(-0.6, 2, 131)
    found = np.array([settle(landscapes.wall, 0.0, std, rate=0.1).mean[0] for std in stds])
    exact = landscapes.wall_minimum(stds)
    data = {
        "theta": theta,
        "curves": {f"{std:g}": landscapes.smoothed_wall(theta, std) for std in (0, 0.3, 0.6)},
        "stds": stds,
        "found": found,
        "exact": exact,
    }
    return data, {"largest_shift": found[-1], "largest_error": np.abs(found - exact).max()}


def _wells(stds: Array) -> tuple[Numbers, Numbers]:
    theta = np.linspace(-2, 3, 251)
    loss, expectation = landscapes.two_wells, blr.gauss_hermite(_QUADRATURE_POINTS)
    means, values = {}, {}
    for name, well in landscapes.WELLS.items():
        # The smoothed well's curvature is at most depth / (width² + std²).
        rates = (well["width"] ** 2 + stds**2) / well["depth"]
        ends = [settle(loss, well["centre"], *pair) for pair in zip(stds, rates, strict=True)]
        means[name] = np.array([q.mean[0] for q in ends])
        values[name] = np.array(
            [blr.bayes_objective(q, loss, expectation=expectation) + q.entropy() for q in ends]
        )
    exact = landscapes.smoothed_two_wells(means["sharp"], stds)
    data = {
        "theta": theta,
        "curves": {f"{s:g}": landscapes.smoothed_two_wells(theta, s) for s in (0, 0.3, 0.6)},
        "stds": stds,
        "mean_from": means,
        "expected_loss_from": values,
    }
    statistics = {
        "first_std_where_wide_is_lower": _first(stds, values["wide"] < values["sharp"]),
        "first_std_that_escapes_sharp": _first(stds, means["sharp"] > 0),
        "largest_quadrature_error": np.abs(values["sharp"] - exact).max(),
    }
    return data, statistics


def _first(stds: Array, holds: np.ndarray) -> float | None:
    return float(stds[holds][0]) if holds.any() else None


def draw(result: Numbers) -> Figure:
    bumpy, wall, wells = (result["data"][name] for name in ("bumpy", "wall", "wells"))
    figure, (a, b, c, d, e, f) = style.panels(
        "Averaging smooths the loss",
        "Local minima vanish as σ grows",
        "A minimum beside a wall",
        "The rule backs away from the wall",
        "A sharp minimum and a wide one",
        "The wide one wins for large σ",
        height=2.8,
    )
    for axes, part in ((a, bumpy), (c, wall), (e, wells)):
        _draw_curves(axes, part)
    c.set_ylim(0, 2.5)

    image = b.pcolormesh(bumpy["theta"], bumpy["stds"], bumpy["estimate"], rasterized=True)
    b.plot(bumpy["minima"]["mean"], bumpy["minima"]["std"], "w.", markersize=2)
    b.set(xlabel="mean $m$", ylabel="standard deviation σ")
    figure.colorbar(image, label=r"$\mathrm{E}_q[\ell]$, Monte Carlo")

    d.plot(
        wall["stds"],
        wall["exact"],
        color=style.BLACK,
        label=r"exact minimum of $\mathrm{E}_q[\ell]$",
    )
    d.plot(wall["stds"], wall["found"], "o", color=style.PURPLE, label="the rule, started at 0")
    d.set(xlabel="standard deviation σ", ylabel="final mean $m$")
    d.legend()

    for name, line, color in (("sharp", "o-", style.PURPLE), ("wide", ".-", style.GREEN)):
        label = f"started in the {name} well"
        f.plot(wells["stds"], wells["expected_loss_from"][name], line, color=color, label=label)
    f.set(xlabel="standard deviation σ", ylabel=r"final $\mathrm{E}_q[\ell]$")
    f.legend(loc="lower right")

    style.note(
        figure,
        f"$q = N(m, σ^2)$. In (b) each cell averages {result['settings']['samples_per_cell']:,} "
        "samples, and white dots mark the exact local minima.\n"
        "In (f) the curves join where the rule leaves the sharp well for the wide one.",
    )
    return figure


def _draw_curves(axes: Axes, part: Numbers) -> None:
    colors = (style.BLACK, style.BLUE, style.ORANGE)
    for (std, curve), color in zip(part["curves"].items(), colors, strict=True):
        label = r"$\ell$ itself" if std == "0" else f"σ = {std}"
        axes.plot(part["theta"], curve, color=color, label=label)
    axes.set(xlabel="mean $m$", ylabel=r"$\mathrm{E}_q[\ell]$")
    axes.legend(loc="lower right")
