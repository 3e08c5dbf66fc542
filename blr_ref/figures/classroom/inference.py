"""Four classical inference algorithms, each computed by steps of the rule on simulated data."""

import warnings

import numpy as np
from matplotlib.axes import Axes
from scipy.special import expit

import blr_ref as blr
from blr_ref import algorithms, plot
from blr_ref._base.types import Array
from blr_ref.algorithms import kalman_filter, kalman_smoother
from blr_ref.figures import marks, style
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
    "length": 120,
    "walk_std": 0.3,
    "noise_std": 0.8,
    "gap": [50, 75],  # The walk is not observed from the first time until the second.
    "stay": 0.95,
    "cluster_size": 60,
    "components": 6,
    "em_scale": 30.0,
    "vmp_scale": 0.1,
    "sweeps": 1000,
    "n_labels": 50,
    "kernel_std": 4.0,
    "lengthscale": 1.0,
}
QUICK = {"sweeps": 30}


def requirements(s: Numbers) -> Requirements:
    gap, points = s["gap"], 3 * s["cluster_size"]
    ordered = len(gap) == 2 and 0 <= gap[0] <= gap[1] <= s["length"]
    yield "gap", ordered, f"two times in order, from 0 to length={s['length']}"
    yield "stay", s["stay"] <= 1, "a probability"
    yield "components", 2 <= s["components"] <= points, f"from 2 to the number of points, {points}"


def compute(settings: Numbers, run: Run) -> Findings:
    parts = {"kalman": _kalman, "chain": _chain, "mixture": _mixture, "gp": _gp}
    rngs = map(np.random.default_rng, run.seeds(len(parts)))
    return by_part({name: part(settings, next(rngs)) for name, part in parts.items()})


def _kalman(settings: Numbers, rng: np.random.Generator) -> Findings:
    first, moves = rng.normal(), rng.normal(0, settings["walk_std"], settings["length"] - 1)
    truth = first + np.r_[0, moves.cumsum()]
    y = rng.normal(truth, settings["noise_std"])
    y[slice(*settings["gap"])] = np.nan
    seen = np.flatnonzero(~np.isnan(y))
    data: Numbers = {"truth": truth, "seen": seen, "y": y[seen]}
    errors = {}
    for name, method in ("filter", kalman_filter), ("smoother", kalman_smoother):
        fit = method(
            y,
            blr.Gaussian([0.0], precision=1.0),
            transition=1.0,
            transition_covariance=settings["walk_std"] ** 2,
            observation=1.0,
            observation_covariance=settings["noise_std"] ** 2,
        )
        data[name] = {"mean": fit.means.ravel(), "std": np.sqrt(fit.covariances.ravel())}
        errors[name] = np.sqrt(np.mean((fit.means.ravel() - truth) ** 2))
    return {"rms_error": errors}, data


def _chain(settings: Numbers, rng: np.random.Generator) -> Findings:
    stay = settings["stay"]
    truth = (rng.integers(2) + (rng.random(settings["length"]) > stay).cumsum()) % 2
    y = rng.normal(truth, settings["noise_std"])
    log_likelihoods = -(((y[:, None] - [0, 1]) / settings["noise_std"]) ** 2) / 2
    fit = algorithms.forward_backward(
        log_likelihoods, initial=[0.5, 0.5], transition=[[stay, 1 - stay], [1 - stay, stay]]
    )
    probs = {
        "alone": expit(log_likelihoods @ [-1, 1]),
        "filter": fit.filtered[:, 1],
        "smoother": fit.probs[:, 1],
    }
    accuracy = {name: np.mean((p > 0.5) == truth) for name, p in probs.items()}
    return {"accuracy": accuracy}, {"truth": truth} | probs


def _mixture(settings: Numbers, rng: np.random.Generator) -> Findings:
    centres = np.array([[-3.0, -1.0], [0.0, 2.0], [3.0, -1.0]])
    shapes = np.array([[[0.9, 0.4], [0, 0.5]], [[1.1, 0], [0, 0.45]], [[0.5, -0.4], [0, 0.7]]])
    noise = rng.standard_normal((3, settings["cluster_size"], 2))
    X = (centres[:, None] + noise @ shapes).reshape(-1, 2)
    # A faint prior keeps EM's spare components from collapsing onto a few points.
    faint, broad = (
        blr.NormalWishart([0.0, 0.0], kappa=kappa, scale=settings[name] * np.eye(2), dof=3.0)
        for kappa, name in ((1e-3, "em_scale"), (0.01, "vmp_scale"))
    )
    K, steps, seed = settings["components"], settings["sweeps"], int(rng.integers(2**32))
    # If a fit has not converged, the statistics and the caption say so.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        fits = {
            "EM": algorithms.em(X, K, steps=steps, prior=faint, rng=seed),
            "VMP": algorithms.vmp(X, K, steps=steps, prior=broad, rng=seed),
            "VMP, default prior": algorithms.vmp(X, K, steps=steps, rng=seed),
        }
    data: Numbers = {"X": X}
    for name, fit in fits.items():
        used = fit.responsibilities(X).sum(axis=0) > 1
        data[name] = {"means": fit.means[used], "covariances": fit.covariances[used]}
    return {
        "components_used": {name: len(data[name]["means"]) for name in fits},
        "converged": {name: fit.converged for name, fit in fits.items()},
    }, data


def _gp(settings: Numbers, rng: np.random.Generator) -> Findings:
    def kernel(A: Array, B: Array) -> Array:
        distances = (A - B.T) / settings["lengthscale"]
        return settings["kernel_std"] ** 2 * np.exp(-(distances**2) / 2)

    def truth(x: Array) -> Array:
        return expit(4 * np.sin(1.5 * x))

    x, grid = rng.uniform(-3, 3, int(settings["n_labels"])), np.linspace(-5, 5, 201)
    y = (rng.random(x.size) < truth(x)).astype(int)
    data: Numbers = {"x": x, "y": y, "grid": grid, "truth": truth(grid)}
    statistics = {}
    for name in ("CVI", "Laplace"):
        fit = algorithms.gp_classification(x, y, kernel=kernel, delta_method=name == "Laplace")
        data[name] = fit.predict(grid)
        statistics[name] = {
            "steps": fit.posterior.steps,
            "log_evidence": fit.posterior.log_evidence,
            "mean_error": abs(fit.predict(x) - truth(x)).mean(),
        }
    return statistics, data


def _label(axes: Axes, x: str, y: str) -> None:
    marks.headroom(axes, 0.3)
    marks.label(axes, x, y, "upper center", ncols=2, columnspacing=1, handlelength=1.5, borderpad=0)


def _draw_kalman(axes: Axes, result: Result) -> str:
    data = result.data["kalman"]
    mean, std = np.array(data["smoother"]["mean"]), np.array(data["smoother"]["std"])
    marks.band(axes, np.arange(mean.size), mean - 2 * std, mean + 2 * std, style.BLUE)
    axes.plot(data["seen"], data["y"], ".", color=style.GREY, markersize=3, label="observed")
    axes.plot(data["truth"], color=style.BLACK, linewidth=0.8, label="truth")
    axes.plot(data["filter"]["mean"], "--", color=style.ORANGE, linewidth=1.2, label="filter")
    axes.plot(mean, color=style.BLUE, label="smoother")
    _label(axes, "time", "state")
    return "The band spans two of the smoother's standard deviations either side."


def _draw_chain(axes: Axes, result: Result) -> str:
    data = result.data["chain"]
    axes.plot(data["alone"], ".", color=style.GREY, markersize=3, label="one observation")
    axes.plot(data["truth"], color=style.BLACK, linewidth=0.8, drawstyle="steps-mid", label="truth")
    axes.plot(data["filter"], "--", color=style.ORANGE, linewidth=1.2, label="forward only")
    axes.plot(data["smoother"], color=style.BLUE, label="both passes")
    axes.set_yticks([0, 0.5, 1])
    _label(axes, "time", "probability of state 1")
    return f"The state stays with probability {result.settings['stay']:g}."


def _draw_fits(axes: Axes, result: Result) -> str:
    data = result.data["mixture"]
    axes.plot(*np.transpose(data["X"]), ".", color=style.GREY, markersize=3)
    for name, line, color in (("EM", "--", style.VERMILION), ("VMP", "-", style.GREEN)):
        means, covariances = data[name]["means"], data[name]["covariances"]
        x1, x2 = np.transpose(list(map(plot.ellipse, means, covariances)))
        axes.plot(x1, x2, line, color=color)[0].set_label(f"{name} keeps {len(means)}")
    _label(axes, "$x_1$", "$x_2$")
    settings, converged = result.settings, result.statistics["mixture"].get("converged", {})
    late = " and ".join(name for name in ("EM", "VMP") if not converged.get(name, True))
    return (
        f"Of {settings['components']} components, those that still explain more than one point, "
        "to two standard deviations."
    ) + (f" {late} had not converged in {settings['sweeps']} sweeps." if late else "")


def _draw_gp(axes: Axes, result: Result) -> str:
    data = result.data["gp"]
    axes.plot(data["x"], data["y"], ".", color=style.GREY, label="labels")
    axes.plot(data["grid"], data["truth"], color=style.BLACK, linewidth=0.8, label="truth")
    axes.plot(data["grid"], data["Laplace"], "--", color=style.VERMILION, label="Laplace")
    axes.plot(data["grid"], data["CVI"], color=style.GREEN, label="CVI")
    axes.set_yticks([0, 0.5, 1])
    _label(axes, "$x$", "probability of class 1")
    return f"{result.settings['n_labels']} labels, and one fixed kernel for both."


PANELS = (
    Panel("Kalman smoother: one step", _draw_kalman),
    Panel("Forward-backward: one step", _draw_chain),
    Panel("EM against VMP", _draw_fits),
    Panel("GP classification by sites", _draw_gp),
)
STUDY = Study(SETTINGS, QUICK, compute, PANELS, requirements, any_sign=["gap"])
