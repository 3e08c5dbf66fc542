"""The report's second limitation (§4): beyond exponential families, with a mixture of Gaussians.

The loss is a quarter of Himmelblau's function. It has a minimum in each quadrant, and exp(−ℓ) is
no mixture of Gaussians. Sums over a fine grid give the true masses and the KL divergence.
"""

from contextlib import suppress

import numpy as np
from matplotlib.figure import Figure

import blr_ref as blr
from blr_ref import plot
from blr_ref._base.types import Array
from blr_ref.algorithms import learn_mixture, mixture_objective, mixture_step
from blr_ref.figures import style
from blr_ref.figures.making import Run
from blr_ref.figures.results import Numbers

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


def compute(run: Run) -> Numbers:
    settings: Numbers = {
        "rho": 0.1,
        "steps": 80,
        "precision": 10.0,
        "n_points": 3,
        "starts": 1 if run.quick else 10,
        "sizes": [4, 8],
    }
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
    tasks = [
        (size, seed, settings)
        for size in settings["sizes"]
        for seed in run.seeds(settings["starts"])
    ]
    ends = [_from_random_start(*task) for task in tasks]
    shares = [np.zeros(4) if q is None else cells @ np.exp(q.log_pdf(grid)) for q in ends]
    found = np.reshape(shares, (len(settings["sizes"]), -1, 4))
    return {
        "settings": settings,
        "statistics": {
            "true_masses": masses,
            "weights": end.weights,
            "kl": {name: kl(path[-1]) for name, path in paths.items()},
            "diverged": (found.sum(axis=-1) == 0).sum(axis=1),
            "modes_found": (found > masses / 2).sum(axis=-1),
            "largest_mass_error": np.abs(found - masses).max(axis=-1),
        },
        "data": {
            "means": [[each.mean for each in q.components] for q in paths["mixture"]],
            "covariances": [each.covariance for each in end.components],
            "weights": [q.weights for q in paths["mixture"]],
            "kl": {name: [kl(q) for q in path] for name, path in paths.items()},
        },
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


def draw(result: Numbers) -> Figure:
    data, settings, statistics = result["data"], result["settings"], result["statistics"]
    figure, (plane, weights, divergence, starts) = style.panels(
        "Four components, four modes",
        "Weights, and each mode's true mass (dashed)",
        "Distance to the posterior",
        f"From {settings['starts']} random starts",
        height=3.2,
    )
    view: Numbers = {"limits": [(-5.5, 5.5)] * 2, "levels": [2, 8, 20, 35]}
    for k, color in enumerate(_COLORS):
        *means, last = np.array(data["means"])[:, k]
        end = blr.Gaussian(last, precision=np.linalg.inv(data["covariances"][k]))
        plot.path(None if k else _LOSS, [*means, end], ax=plane, **view, color=color)
        weights.plot(np.array(data["weights"])[:, k], color=color)
        weights.axhline(statistics["true_masses"][k], color=color, ls="--", lw=0.9)
    weights.set(xlabel="step", ylabel="weight")
    divergence.semilogy(data["kl"]["single"], "-.", color=style.VERMILION, label="one Gaussian")
    divergence.semilogy(data["kl"]["mixture"], color=style.BLACK, label="mixture of four")
    divergence.set(xlabel="step", ylabel="KL(q ‖ posterior), nats")
    divergence.legend()
    complete = (np.array(statistics["modes_found"]) == 4).sum(axis=1)
    starts.bar_label(starts.bar(list(map(str, settings["sizes"])), complete, color=style.GREY))
    starts.set(xlabel="components", ylabel="runs that find all four modes")
    starts.set_ylim(0, 1.1 * settings["starts"])
    style.note(
        figure,
        "In (a), grey lines are contours of the loss, dots are the starts, and ellipses span two "
        "standard deviations.\nIn (d), a mode counts as found if q gives its quadrant over half "
        "of its true mass.",
    )
    return figure
