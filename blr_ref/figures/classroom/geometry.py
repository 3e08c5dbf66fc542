"""A Euclidean step depends on how q is written down. A natural step, if short, does not.

One Gaussian descends L(q) = KL(q ‖ target) + constant, in the coordinates φ = (m, σ) or φ = λ:

    Euclidean: φ ← φ − ρ ∇_φ L,      natural: φ ← φ − ρ F_φ⁻¹ ∇_φ L.

Natural steps in λ are the rule.
"""

from dataclasses import dataclass

import numpy as np
from matplotlib.figure import Figure

import blr_ref as blr
from blr_ref._base.types import Array
from blr_ref.figures import style
from blr_ref.figures.making import Run
from blr_ref.figures.results import Numbers

_METHODS = ("Euclidean", "natural")
_COORDINATES = {"moments": r"steps in $(m, \sigma)$", "lambda": r"steps in $\lambda$"}


@dataclass(frozen=True)
class Settings:
    """Gaussians are given as (m, σ). A run takes duration/ρ steps; the first ρ is pictured."""

    start: tuple[float, float] = (-1.0, 0.5)
    target: tuple[float, float] = (1.0, 1.0)
    duration: float = 40.0
    rhos: tuple[float, ...] = (0.04, 0.02, 0.01)


def compute(run: Run) -> Numbers:
    settings = Settings(rhos=(0.04, 0.02)) if run.quick else Settings()
    paths, statistics = {}, {}
    for method in _METHODS:
        runs = [{c: path(method, c, rho, settings) for c in _COORDINATES} for rho in settings.rhos]
        gaps = [np.linalg.norm(r["moments"] - r["lambda"], axis=1).max() for r in runs]
        paths[method] = runs[0]
        statistics[method] = {
            "largest_gap": gaps,
            "order_in_rho": np.polyfit(np.log(settings.rhos), np.log(gaps), 1)[0],
            "final_kl": {c: _kl(p[-1, 0], p[-1, 1], settings.target) for c, p in runs[0].items()},
        }
    return {"settings": vars(settings), "statistics": statistics, "data": {"paths": paths}}


def path(method: str, coordinates: str, rho: float, settings: Settings) -> Array:
    """The (m, σ) of every iterate, one a row."""
    q, target = _gaussian(*settings.start), _gaussian(*settings.target)
    gradient = -target.natural_params  # ∇_μ E[ℓ] for ℓ = −log target
    points = [settings.start]
    for _ in range(round(settings.duration / rho)):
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


def _kl(m: float, sigma: float, target: tuple[float, float]) -> float:
    return _gaussian(m, sigma).kl(_gaussian(*target))


def draw(result: Numbers) -> Figure:
    settings, paths = result["settings"], result["data"]["paths"]
    figure, panels = style.panels(
        "Euclidean: two paths",
        "Natural: nearly one",
        "Gap between the paths",
        columns=3,
        height=3.5,
    )
    means, sigmas = np.linspace(-1.3, 1.5, 41), np.linspace(0.35, 1.5, 31)
    kl = [[_kl(m, sigma, settings["target"]) for m in means] for sigma in sigmas]
    looks = ((style.ORANGE, "o", "-"), (style.SKY, "s", "--"))
    for axes, method, name in zip(panels, _METHODS, ("GD", "natural gradient"), strict=False):
        axes.contour(means, sigmas, kl, [0.02, 0.1, 0.3, 0.6, 1, 1.5, 2.2], colors="#DDDDDD")
        for (key, label), (color, marker, line) in zip(_COORDINATES.items(), looks, strict=True):
            points = np.transpose(paths[method][key])
            axes.plot(*points, line, color=color, marker=marker, markevery=25, label=label)
        for label, marker, offset in (("start", "o", (-16, -16)), ("target", "*", (-14, 8))):
            axes.plot(*settings[label], marker, color=style.BLACK, markersize=7)
            axes.annotate(label, settings[label], xytext=offset, textcoords="offset points")
        axes.set(xlabel="mean $m$", ylabel=r"standard deviation $\sigma$")
        axes.legend(loc="upper left")
        gaps, look = result["statistics"][method]["largest_gap"], style.MARKERS[name] + "-"
        panels[2].loglog(settings["rhos"], gaps, look, color=style.COLORS[name], label=method)
    panels[2].set(xlabel=r"step size $\rho$", ylabel=r"largest distance in $(m, \sigma)$")
    style.ticks(panels[2].xaxis, settings["rhos"])
    panels[2].legend(loc="center right")
    style.note(
        figure,
        f"In (a) and (b), ρ = {settings['rhos'][0]:g}, a marker stands at every 25th step, and "
        "grey lines are contours of KL(q ‖ target).\nNatural steps in λ are the rule. "
        "Panel (c) compares the two parameterisations after equal numbers of steps.",
    )
    return figure
