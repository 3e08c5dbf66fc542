"""The report's first limitation (§4): the rule can leave the cone of positive definite precisions.

The loss is a quartic with two wells, so three Gauss–Hermite points an axis are exact.
"""

from contextlib import suppress
from typing import Any

import numpy as np
from matplotlib.figure import Figure

import blr_ref as blr
from blr_ref import plot
from blr_ref._base.types import Array
from blr_ref.figures import style
from blr_ref.figures.making import Run
from blr_ref.figures.results import Numbers

_RULES: dict[str, Any] = {"step": blr.step, "positive_step": blr.positive_step}
_LOOKS: dict[str, Any] = {
    "step": {"color": style.VERMILION, "marker": "s"},
    "positive_step": {"color": style.BLUE, "marker": "o"},
}
_EXACT = blr.gauss_hermite(3)


def _wells(t: Array) -> Array:
    return 4 * (t[0] ** 2 - 1) ** 2 + 2 * (t[1] - t[0] / 2) ** 2


_LOSS = blr.Loss(
    _wells,
    lambda t: np.array([16 * t[0] ** 3 - 15 * t[0] - 2 * t[1], 4 * t[1] - 2 * t[0]]),
    lambda t: np.array([[48 * t[0] ** 2 - 15, -2], [-2, 4]]),
)
# At the optimum, 16m³ + 48mv = 16m and 1/v = 48(m² + v) − 16 along θ₁, so 96v² − 32v + 1 = 0.
_BEST_MEAN = np.sqrt(1 - 3 * (8 - np.sqrt(40)) / 48) * np.array([1.0, 0.5])


def compute(run: Run) -> Numbers:
    settings: Numbers = {
        "start": [0.03, 1.0],
        "precision": 100.0,
        "rho": 0.7,
        "steps": 30,
        "rhos": [0.3, 0.5, 0.7, 1.0],
        "starts": 4 if run.quick else 20,
        "steps_from_each": 30,
    }
    start = blr.Gaussian(settings["start"], precision=settings["precision"])
    paths = {name: _path(start, name, settings["rho"], settings["steps"]) for name in _RULES}
    smallest = {name: [_smallest(q.precision) for q in path] for name, path in paths.items()}
    last = paths["step"][-1]
    if len(paths["step"]) <= settings["steps"]:
        smallest["step"].append(_refused(last, settings["rho"]))

    rhos, gradient = np.linspace(0.01, 1, 100), _gradient(last)
    one_step = {
        "rho": rhos,
        "before": _smallest(last.precision),
        "step": [_refused(last, rho) for rho in rhos],
        "positive_step": [_smallest(blr.positive_step(last, gradient, r).precision) for r in rhos],
    }
    means = np.random.default_rng(run.seed).uniform(-1.5, 1.5, (settings["starts"], 2))
    starts = [blr.Gaussian(mean, precision=settings["precision"]) for mean in means]
    outcomes = {
        name: [_outcomes(starts, name, r, settings["steps_from_each"]) for r in settings["rhos"]]
        for name in _RULES
    }
    return {
        "settings": settings,
        "statistics": {
            "steps_completed": {name: len(path) - 1 for name, path in paths.items()},
            "last_mean": {name: path[-1].mean for name, path in paths.items()},
            "last_smallest_eigenvalue": {name: values[-1] for name, values in smallest.items()},
            "finished": {name: [n for n, _ in each] for name, each in outcomes.items()},
            "converged": {name: [n for _, n in each] for name, each in outcomes.items()},
        },
        "data": {
            "means": {name: [q.mean for q in path] for name, path in paths.items()},
            "smallest_eigenvalue": smallest,
            "one_step": one_step,
        },
    }


def _path(q: blr.Gaussian, name: str, rho: float, steps: int) -> list[blr.Gaussian]:
    """The iterates, up to the first step that fails."""
    path = [q]
    with suppress(blr.DomainError):
        for _ in range(steps):
            path.append(_RULES[name](path[-1], _gradient(path[-1]), rho))
    return path


def _outcomes(starts: list[blr.Gaussian], name: str, rho: float, steps: int) -> tuple[int, int]:
    """How many runs finish, and how many end with their mean within 0.05 of an optimal one."""
    paths = [_path(q, name, rho, steps) for q in starts]
    ends = [path[-1].mean for path in paths if len(path) > steps]
    misses = [np.linalg.norm(m * np.sign(m[0]) - _BEST_MEAN) for m in ends]  # The wells are ±m.
    return len(ends), sum(int(miss < 0.05) for miss in misses)


def _gradient(q: blr.Gaussian) -> Array:
    return blr.natural_gradient(q, _LOSS, expectation=_EXACT)


def _smallest(matrix: Array) -> float:
    return float(np.linalg.eigvalsh(matrix)[0])


def _refused(q: blr.Gaussian, rho: float) -> float:
    """The smallest eigenvalue of (1 − ρ)S + ρG, which `step` will not return if it is negative."""
    G = sum(w * _LOSS.hessian(theta) for theta, w in zip(*q.quadrature(3), strict=True))
    return _smallest((1 - rho) * q.precision + rho * G)


def draw(result: Numbers) -> Figure:
    data, settings, statistics = result["data"], result["settings"], result["statistics"]
    figure, (plane, along, once, many) = style.panels(
        f"The mean's path, at ρ = {settings['rho']:g}",
        "The precision along that path",
        "One step from where the plain rule stops",
        f"{settings['starts']} random starts, {settings['steps_from_each']} steps each",
    )
    view: Numbers = {"limits": [(-1.6, 1.6), (-1.3, 1.3)], "levels": [0.3, 1, 2, 3, 4, 6, 9]}
    for loss, (name, look) in zip((_LOSS, None), reversed(_LOOKS.items()), strict=True):
        plot.path(loss, data["means"][name], ax=plane, **view, **look, markevery=1, label=name)
        along.plot(data["smallest_eigenvalue"][name], **look)
        once.plot(data["one_step"]["rho"], data["one_step"][name], color=look["color"])
        many.plot(settings["rhos"], statistics["finished"][name], **look)
        many.plot(settings["rhos"], statistics["converged"][name], ":", **look, fillstyle="none")
    plane.plot(*data["means"]["step"][-1], "kx", markersize=11, label="DomainError")
    plane.legend(loc="lower right", frameon=True)
    once.axhline(
        data["one_step"]["before"] / 2,
        color=style.BLACK,
        ls="--",
        lw=0.8,
        label="half its last value",
    )
    once.legend(loc="lower left")
    for axes, label in ((along, "step"), (once, "ρ")):
        low = axes.get_ylim()[0]
        axes.axhspan(low, 0, color=style.GREY, alpha=0.2, linewidth=0)
        axes.set(xlabel=label, ylabel="smallest eigenvalue of S", ylim=(low, None))
    many.set(xlabel="ρ", ylabel="runs", ylim=(0, 1.05 * settings["starts"]))
    many.locator_params(axis="y", integer=True)
    style.note(
        figure,
        "Grey areas lie outside the cone: no Gaussian has such a precision. In (d), solid lines "
        "count the runs that finish,\nand dotted lines those whose mean ends within 0.05 of an "
        "optimal one.",
    )
    return figure
