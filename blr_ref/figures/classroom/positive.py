"""The report's first limitation (§4): the rule can leave the cone of positive definite precisions.

The loss is a quartic with two wells, so three Gauss–Hermite points an axis are exact.
"""

from contextlib import suppress

import numpy as np
from matplotlib.axes import Axes

import blr_ref as blr
from blr_ref import plot
from blr_ref._base.types import Array, Function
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

SETTINGS: Numbers = {
    "start": [0.15, -1.0],  # on the ridge between the wells, where the loss curves downward
    "precision": 100.0,
    "rho": 0.7,
    "steps": 30,
    "rhos": [0.3, 0.5, 0.7, 1.0],
    "starts": 20,
    "steps_from_each": 30,
}
QUICK = {"starts": 4}

_RULES: dict[str, Function] = {"step": blr.step, "positive_step": blr.positive_step}
_LOOKS: dict[str, Numbers] = {
    "positive_step": style.FIRST | {"label": "positive step"},
    "step": style.SECOND | {"label": "plain rule"},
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


def requirements(s: Numbers) -> Requirements:
    yield "start", len(s["start"]) == 2, "two numbers, the first mean"


def compute(settings: Numbers, run: Run) -> Findings:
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
        "steps_completed": {name: len(path) - 1 for name, path in paths.items()},
        "last_mean": {name: path[-1].mean for name, path in paths.items()},
        "last_smallest_eigenvalue": {name: values[-1] for name, values in smallest.items()},
        "finished": {name: [n for n, _ in each] for name, each in outcomes.items()},
        "converged": {name: [n for _, n in each] for name, each in outcomes.items()},
    }, {
        "means": {name: [q.mean for q in path] for name, path in paths.items()},
        "covariances": {name: [q.covariance for q in path] for name, path in paths.items()},
        "smallest_eigenvalue": smallest,
        "one_step": one_step,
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


def _draw_paths(axes: Axes, result: Result) -> str:
    data = result.data
    view: Numbers = {"limits": [(-1.7, 1.7), (-1.7, 1.7)], "levels": [0.3, 1, 2, 4, 7]}
    for loss, (name, look) in zip((_LOSS, None), _LOOKS.items(), strict=True):
        qs = list(data["means"][name])
        if "covariances" in data:  # Some saved results hold only the means.
            for t in {0, 2, 4, len(qs) - 1} & set(range(len(qs))):
                qs[t] = blr.Gaussian(qs[t], precision=np.linalg.inv(data["covariances"][name][t]))
        plot.path(loss, qs, ellipses=len(qs), ax=axes, **view, **look, markevery=1)
    done = result.statistics["steps_completed"]["step"]
    if done < result.settings["steps"]:
        axes.plot(*data["means"]["step"][-1], "kx", markersize=9, label=f"fails at step {done + 1}")
    marks.label(axes, r"$\theta_1$", r"$\theta_2$", "upper right", frameon=True, framealpha=0.9)
    text = rf"The mean on the loss's contours, at $\rho$ = {result.settings['rho']:g}."
    rings = " Ellipses span two standard deviations, at steps 0, 2, 4 and the last."
    return text + rings * ("covariances" in data)


def _draw_along(axes: Axes, result: Result) -> str:
    for name, look in _LOOKS.items():
        axes.plot(result.data["smallest_eigenvalue"][name], **look)
    _finish_eigenvalues(axes, "step")
    rho = result.settings["rho"]
    return rf"One start, at $\rho$ = {rho:g}. No Gaussian has a precision $S$ in the grey area."


def _draw_one_step(axes: Axes, result: Result) -> str:
    data = result.data["one_step"]
    for name, look in _LOOKS.items():
        axes.plot(data["rho"], data[name], **look, markevery=11)
    axes.axhline(data["before"] / 2, color=style.BLACK, ls=":", label="half the old value")
    _finish_eigenvalues(axes, r"step size $\rho$")
    return "One step of each size, from the plain rule's last Gaussian."


def _finish_eigenvalues(axes: Axes, xlabel: str) -> None:
    low, high = axes.get_ylim()
    low = min(low, -0.2 * high)
    axes.axhspan(low, 0, color=style.GREY, alpha=0.2, linewidth=0)
    axes.text(0.03, 0.03, "no Gaussian", transform=axes.transAxes, fontsize="small")
    axes.set_ylim(low, 1.45 * high)
    marks.label(axes, xlabel, "smallest eigenvalue of $S$", "upper right")


def _draw_failures(axes: Axes, result: Result) -> str:
    settings = result.settings
    for name, look in _LOOKS.items():
        failed = settings["starts"] - np.array(result.statistics["finished"][name])
        axes.plot(settings["rhos"], failed, **look)
    axes.set_xticks(settings["rhos"])
    axes.locator_params(axis="y", integer=True)
    marks.label(axes, r"step size $\rho$", f"runs that fail, of {settings['starts']}", "upper left")
    return f"A run fails if one of its {settings['steps_from_each']} steps gives no Gaussian."


PANELS = (
    Panel("From a ridge to a well", _draw_paths),
    Panel("The precision along the way", _draw_along),
    Panel("A positive step at most halves $S$", _draw_one_step),
    Panel("Failures from random starts", _draw_failures),
)
STUDY = Study(SETTINGS, QUICK, compute, PANELS, requirements, any_sign=["start"])
