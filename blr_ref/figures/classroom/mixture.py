"""The report's second limitation (§4): beyond exponential families, with a mixture of Gaussians.

The loss is a quarter of Himmelblau's function. It has a minimum in each quadrant, and exp(−ℓ) is
no mixture of Gaussians. Sums over a fine grid give the true masses and the KL divergence.
"""

from contextlib import suppress

import numpy as np
from matplotlib.axes import Axes

import blr_ref as blr
from blr_ref import plot
from blr_ref._base.types import Array
from blr_ref.algorithms import learn_mixture, mixture_objective, mixture_step
from blr_ref.figures import marks, style
from blr_ref.figures.study import (
    Findings,
    Numbers,
    Panel,
    Result,
    Run,
    Study,
)

SETTINGS: Numbers = {
    "rho": 0.1,
    "steps": 80,
    "precision": 10.0,
    "n_points": 3,  # of quadrature, along each axis
    "starts": 20,  # random ones, for each size
    "sizes": [2, 4, 8, 16],  # numbers of components
}
QUICK = {"starts": 2, "sizes": [2, 4, 8]}

_QUADRANTS = np.array([[1, 1], [-1, 1], [-1, -1], [1, -1]])
_COLORS = (style.BLUE, style.ORANGE, style.GREEN, style.PURPLE)


def _himmelblau(t: Array) -> Array:
    return ((t[0] ** 2 + t[1] - 11) ** 2 + (t[0] + t[1] ** 2 - 7) ** 2) / 4


def _gradient(t: Array) -> Array:
    a, b = t[0] ** 2 + t[1] - 11, t[0] + t[1] ** 2 - 7
    return np.array([t[0] * a + b / 2, a / 2 + t[1] * b])


def _hessian(t: Array) -> Array:
    x, y = t
    return np.array([[3 * x**2 + y - 10.5, x + y], [x + y, x + 3 * y**2 - 6.5]])


_LOSS = blr.Loss(_himmelblau, _gradient, _hessian)


def compute(settings: Numbers, run: Run) -> Findings:
    edges, width = np.linspace(-6, 6, 241, retstep=True)
    axis = edges[1:] - width / 2
    grid = np.stack(np.meshgrid(axis, axis), axis=-1).reshape(-1, 2)
    cells = (np.sign(grid) == _QUADRANTS[:, None]).all(axis=-1) * width**2
    masses = cells @ np.exp(-_himmelblau(grid.T))
    log_evidence, masses = np.log(masses.sum()), masses / masses.sum()

    def kl(q: blr.Mixture) -> float:
        return log_evidence + mixture_objective(q, _LOSS, expectation=blr.gauss_hermite(6))

    paths = {"mixture": _path(_QUADRANTS, settings), "single": _path(_QUADRANTS[:1], settings)}
    end = paths["mixture"][-1]
    seeds = run.seeds(settings["starts"])
    ends = [_from_random_start(n, seed, settings) for n in settings["sizes"] for seed in seeds]
    shares = [np.zeros(4) if q is None else cells @ np.exp(q.log_pdf(grid)) for q in ends]
    found = np.reshape(shares, (len(settings["sizes"]), -1, 4))
    return {
        "true_masses": masses,
        "weights": end.weights,
        "kl": {name: kl(path[-1]) for name, path in paths.items()},
        "diverged": (found.sum(axis=-1) == 0).sum(axis=1),
        "modes_found": (found > masses / 2).sum(axis=-1),
        "largest_mass_error": np.abs(found - masses).max(axis=-1),
    }, {
        "means": [[each.mean for each in q.components] for q in paths["mixture"]],
        "covariances": [each.covariance for each in end.components],
        "weights": [q.weights for q in paths["mixture"]],
        "kl": {name: [kl(q) for q in path] for name, path in paths.items()},
    }


def _start(means: Array, settings: Numbers) -> blr.Mixture:
    return blr.Mixture([blr.Gaussian(mean, precision=settings["precision"]) for mean in means])


def _path(means: Array, settings: Numbers) -> list[blr.Mixture]:
    path, grid = [_start(means, settings)], blr.gauss_hermite(settings["n_points"])
    for _ in range(settings["steps"]):
        path.append(mixture_step(path[-1], _LOSS, settings["rho"], expectation=grid))
    return path


def _from_random_start(size: int, seed: int, settings: Numbers) -> blr.Mixture | None:
    """The end of a run, or None if it diverges."""
    start = _start(np.random.default_rng(seed).uniform(-4, 4, (size, 2)), settings)
    grid = blr.gauss_hermite(settings["n_points"])
    with suppress(blr.DomainError), np.errstate(over="ignore", invalid="ignore"):
        return learn_mixture(
            _LOSS, start, steps=settings["steps"], rho=settings["rho"], expectation=grid
        ).q
    return None


def _draw_paths(axes: Axes, result: Result) -> str:
    data = result.data
    view: Numbers = {"limits": [(-5.5, 5.5)] * 2, "levels": [2, 8, 20, 35]}
    for k, color in enumerate(_COLORS):
        *means, last = np.array(data["means"])[:, k]
        end = blr.Gaussian(last, precision=np.linalg.inv(data["covariances"][k]))
        plot.path(None if k else _LOSS, [*means, end], ax=axes, **view, color=color)
    axes.set(xlabel=r"$\theta_1$", ylabel=r"$\theta_2$")
    return (
        "Each mean moves from its dot, on the loss's contours. Ellipses span two standard "
        "deviations at the end."
    )


def _draw_weights(axes: Axes, result: Result) -> str:
    for k, color in enumerate(_COLORS):
        axes.plot(np.array(result.data["weights"])[:, k], color=color)
        axes.axhline(result.statistics["true_masses"][k], color=color, ls="--", lw=0.9)
    axes.plot([], "-", color=style.BLACK, label="component's weight")
    axes.plot([], "--", color=style.BLACK, lw=0.9, label="its mode's true mass")
    marks.label(axes, "step", "probability", "upper right")
    return "One colour for each quadrant's mode."


def _draw_divergence(axes: Axes, result: Result) -> str:
    kl = result.data["kl"]
    axes.semilogy(kl["single"], "-.", color=style.VERMILION, label="one Gaussian")
    axes.semilogy(kl["mixture"], color=style.BLACK, label="mixture of four")
    marks.label(axes, "step", "KL to the posterior, nats", "upper right")
    return "The single Gaussian starts where the mixture's first component does."


def _draw_modes(axes: Axes, result: Result) -> str:
    sizes, found = result.settings["sizes"], np.array(result.statistics["modes_found"])
    for column, runs in enumerate(found):
        for modes, count in zip(*np.unique(runs, return_counts=True), strict=True):
            text = axes.text(column, modes, str(count), ha="center", va="center_baseline")
            area = float(text.get_fontsize()) ** 2 * (1.5 + 6 * count / len(runs))
            axes.scatter(column, modes, area, color=style.SKY, linewidths=0)
    axes.set_xticks(range(len(sizes)), list(map(str, sizes)))
    axes.set(xlabel="components", ylabel="modes found, of four", yticks=range(5))
    axes.set(xlim=(-0.5, len(sizes) - 0.5), ylim=(found.min() - 0.5, 4.5))
    return (
        f"Discs count runs, of {result.settings['starts']} from random starts for each size. A "
        "mode is found if its quadrant gets over half of its true mass. A run that diverges finds "
        "none."
    )


PANELS = (
    Panel("Four components, four modes", _draw_paths),
    Panel("The weights find the masses", _draw_weights),
    Panel("Distance to the posterior", _draw_divergence),
    Panel("More components find more modes", _draw_modes),
)
STUDY = Study(SETTINGS, QUICK, compute, PANELS)
