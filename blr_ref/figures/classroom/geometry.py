"""A Euclidean step depends on how q is written down. A natural step, if short, does not.

One Gaussian descends L(q) = KL(q ‖ target) + constant, in the coordinates φ = (m, σ) or φ = λ:

    Euclidean: φ ← φ − ρ ∇_φ L,      natural: φ ← φ − ρ F_φ⁻¹ ∇_φ L.

Natural steps in λ are the rule.
"""

from functools import partial

import numpy as np
from matplotlib.axes import Axes

import blr_ref as blr
from blr_ref._base.types import Array
from blr_ref.figures import marks, style
from blr_ref.figures.study import (
    Findings,
    Numbers,
    Panel,
    Requirements,
    Result,
    Run,
    Study,
)

_METHODS = ("Euclidean", "natural")
_COORDINATES = {"moments": r"steps in $(m, \sigma)$", "lambda": r"steps in $\lambda$"}

SETTINGS: Numbers = {
    "start": [-1.0, 0.5],  # (m, σ)
    "target": [1.0, 1.0],
    "duration": 40.0,  # A run takes duration/ρ steps.
    "rhos": [0.04, 0.02, 0.01],  # The first is pictured.
}
QUICK = {"rhos": [0.04, 0.02]}


def requirements(s: Numbers) -> Requirements:
    for name in ("start", "target"):
        yield name, len(s[name]) == 2 and s[name][1] > 0, "a mean and a positive standard deviation"
    yield "start", s["start"] != s["target"], "away from target, or there is no path to draw"
    yield "rhos", len(set(s["rhos"])) > 1, "two or more different step sizes"
    yield "rhos", max(s["rhos"]) <= s["duration"], "at most duration"


def compute(settings: Numbers, run: Run) -> Findings:
    rhos, target = settings["rhos"], settings["target"]
    paths, statistics = {}, {}
    for method in _METHODS:
        runs = [{c: path(method, c, rho, settings) for c in _COORDINATES} for rho in rhos]
        gaps = [np.linalg.norm(r["moments"] - r["lambda"], axis=1).max() for r in runs]
        paths[method] = runs[0]
        statistics[method] = {
            "largest_gap": gaps,
            "order_in_rho": np.polyfit(np.log(rhos), np.log(gaps), 1)[0],
            "final_kl": {c: _kl(p[-1, 0], p[-1, 1], target) for c, p in runs[0].items()},
        }
    return statistics, {"paths": paths}


def path(method: str, coordinates: str, rho: float, settings: Numbers) -> Array:
    """The (m, σ) of every iterate, one a row."""
    q, target = _gaussian(*settings["start"]), _gaussian(*settings["target"])
    gradient = -target.natural_params  # ∇_μ E[ℓ] for ℓ = −log target
    points = [settings["start"]]
    for _ in range(round(settings["duration"] / rho)):
        (m, sigma), F = points[-1], q.fisher()
        slope = F @ (gradient - q.entropy_gradient())  # ∇_λ L = F ∇_μ L
        if coordinates == "moments":
            J = np.array([[1, -2 * m / sigma], [0, 1 / sigma]]) / sigma**2  # ∂λ/∂(m, σ)
            metric = J.T @ F @ J if method == "natural" else np.eye(2)
            q = _gaussian(*(points[-1] - rho * np.linalg.solve(metric, J.T @ slope)))
        elif method == "natural":
            q = blr.step(q, gradient, rho)
        else:
            q = q.with_natural_params(q.natural_params - rho * slope)
        points.append((q.mean[0], q.std[0]))
    return np.array(points)


def _gaussian(m: float, sigma: float) -> blr.DiagonalGaussian:
    return blr.DiagonalGaussian([m], precision=sigma**-2)


def _kl(m: float, sigma: float, target: list[float]) -> float:
    return _gaussian(m, sigma).kl(_gaussian(*target))


def _draw_paths(method: str, axes: Axes, result: Result) -> str:
    settings, paths = result.settings, result.data["paths"]
    # Both methods' panels share one view, with room above for the legend.
    drawn = np.vstack([settings["target"], *(p for each in paths.values() for p in each.values())])
    low, high, size = drawn.min(axis=0), drawn.max(axis=0), np.ptp(drawn, axis=0).clip(0.1)
    means = np.linspace(low[0] - 0.15 * size[0], high[0] + 0.2 * size[0], 41)
    sigmas = np.linspace(max(low[1] - size[1] / 5, low[1] / 2), high[1] + 0.45 * size[1], 31)
    kl = [[_kl(m, sigma, settings["target"]) for m in means] for sigma in sigmas]
    m0, sigma0 = settings["start"]
    levels = _kl(m0, sigma0, settings["target"]) * np.linspace(0.1, 1, 7) ** 2
    axes.contour(means, sigmas, kl, levels, colors=style.GREY, linewidths=0.5, alpha=0.5)
    looks = ((style.ORANGE, "o-"), (style.BLUE, "s--"))
    for (key, label), (color, look) in zip(_COORDINATES.items(), looks, strict=True):
        axes.plot(*np.transpose(paths[method][key]), look, color=color, markevery=25, label=label)
    for label, marker, offset in (("start", "o", (0, -14)), ("target", "*", (0, 8))):
        axes.plot(*settings[label], marker, color=style.BLACK, markersize=8)
        axes.annotate(label, settings[label], offset, textcoords="offset points", ha="center")
    marks.label(axes, "mean $m$", r"standard deviation $\sigma$", "upper left")
    return (
        rf"{method.capitalize()} steps of $\rho$ = {settings['rhos'][0]:g}, every 25th marked, "
        "on contours of the KL divergence to the target."
    )


def _draw_gaps(axes: Axes, result: Result) -> str:
    rhos = result.settings["rhos"]
    for name, like in zip(_METHODS, ("GD", "natural gradient"), strict=True):
        axes.loglog(rhos, result.statistics[name]["largest_gap"], label=name, **style.LOOKS[like])
    marks.log_ticks(axes.xaxis, rhos)
    marks.label(axes, r"step size $\rho$", r"largest distance in $(m, \sigma)$", "center right")
    return "The two parameterisations are compared after equal numbers of steps."


PANELS = (
    Panel("Euclidean: two paths", partial(_draw_paths, "Euclidean")),
    Panel("Natural: nearly one", partial(_draw_paths, "natural")),
    Panel("Gap between the paths", _draw_gaps),
)
STUDY = Study(SETTINGS, QUICK, compute, PANELS, requirements, ["start", "target"], columns=3)
