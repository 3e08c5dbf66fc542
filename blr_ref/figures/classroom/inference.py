"""Four classical inference algorithms, each computed by steps of the rule on simulated data."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.special import expit

import blr_ref as blr
from blr_ref import algorithms, plot
from blr_ref._base.types import Array
from blr_ref.figures import style
from blr_ref.figures.making import Run
from blr_ref.figures.results import Numbers


@dataclass(frozen=True)
class Settings:
    length: int = 120
    walk_std: float = 0.3
    noise_std: float = 0.8
    gap: tuple[int, int] = (50, 75)
    stay: float = 0.95
    cluster_size: int = 60
    components: int = 6
    em_scale: float = 30.0
    vmp_scale: float = 0.1
    sweeps: int = 200
    n_labels: int = 50
    kernel_std: float = 4.0
    lengthscale: float = 1.0


def compute(run: Run) -> Numbers:
    settings = Settings(sweeps=30) if run.quick else Settings()
    parts = {"kalman": _kalman, "chain": _chain, "mixture": _mixture, "gp": _gp}
    data, statistics = {}, {}
    for (name, part), seed in zip(parts.items(), run.seeds(len(parts)), strict=True):
        data[name], statistics[name] = part(settings, np.random.default_rng(seed))
    return {"settings": vars(settings), "statistics": statistics, "data": data}


def _kalman(settings: Settings, rng: np.random.Generator) -> tuple[Numbers, Numbers]:
    truth = rng.normal() + np.r_[0, rng.normal(0, settings.walk_std, settings.length - 1).cumsum()]
    y = rng.normal(truth, settings.noise_std)
    y[slice(*settings.gap)] = np.nan
    seen = np.flatnonzero(~np.isnan(y))
    data: Numbers = {"truth": truth, "seen": seen, "y": y[seen]}
    errors = {}
    methods = {"filter": algorithms.kalman_filter, "smoother": algorithms.kalman_smoother}
    for name, method in methods.items():
        fit: Any = method(
            y,
            blr.Gaussian([0.0], precision=1.0),
            transition=1.0,
            transition_covariance=settings.walk_std**2,
            observation=1.0,
            observation_covariance=settings.noise_std**2,
        )
        data[name] = {"mean": fit.means.ravel(), "std": np.sqrt(fit.covariances.ravel())}
        errors[name] = np.sqrt(np.mean((fit.means.ravel() - truth) ** 2))
    return data, {"rms_error": errors}


def _chain(settings: Settings, rng: np.random.Generator) -> tuple[Numbers, Numbers]:
    stay = settings.stay
    truth = (rng.integers(2) + (rng.random(settings.length) > stay).cumsum()) % 2
    y = rng.normal(truth, settings.noise_std)
    log_likelihoods = -(((y[:, None] - [0, 1]) / settings.noise_std) ** 2) / 2
    fit = algorithms.forward_backward(
        log_likelihoods, initial=[0.5, 0.5], transition=[[stay, 1 - stay], [1 - stay, stay]]
    )
    probs = {
        "alone": expit(log_likelihoods @ [-1, 1]),
        "filter": fit.filtered[:, 1],
        "smoother": fit.probs[:, 1],
    }
    accuracy = {name: np.mean((p > 0.5) == truth) for name, p in probs.items()}
    return {"truth": truth} | probs, {"accuracy": accuracy}


def _mixture(settings: Settings, rng: np.random.Generator) -> tuple[Numbers, Numbers]:
    centres = np.array([[-3.0, -1.0], [0.0, 2.0], [3.0, -1.0]])
    shapes = np.array([[[0.9, 0.4], [0, 0.5]], [[1.1, 0], [0, 0.45]], [[0.5, -0.4], [0, 0.7]]])
    noise = rng.standard_normal((3, settings.cluster_size, 2))
    X = (centres[:, None] + noise @ shapes).reshape(-1, 2)
    # A faint prior keeps EM's spare components from collapsing onto a few points.
    faint = blr.NormalWishart([0.0, 0.0], kappa=1e-3, scale=settings.em_scale * np.eye(2), dof=3.0)
    broad = blr.NormalWishart([0.0, 0.0], kappa=0.01, scale=settings.vmp_scale * np.eye(2), dof=3.0)
    K, steps, seed = settings.components, settings.sweeps, int(rng.integers(2**32))
    fits = {
        "EM": algorithms.em(X, K, steps=steps, prior=faint, rng=seed),
        "VMP": algorithms.vmp(X, K, steps=steps, prior=broad, rng=seed),
        "VMP, default prior": algorithms.vmp(X, K, steps=steps, rng=seed),
    }
    data: Numbers = {"X": X}
    for name, fit in fits.items():
        used = fit.responsibilities(X).sum(axis=0) > 1
        data[name] = {"means": fit.means[used], "covariances": fit.covariances[used]}
    return data, {"components_used": {name: len(data[name]["means"]) for name in fits}}


def _gp(settings: Settings, rng: np.random.Generator) -> tuple[Numbers, Numbers]:
    def kernel(A: Array, B: Array) -> Array:
        return settings.kernel_std**2 * np.exp(-(((A - B.T) / settings.lengthscale) ** 2) / 2)

    def truth(x: Array) -> Array:
        return expit(4 * np.sin(1.5 * x))

    x, grid = rng.uniform(-3, 3, settings.n_labels), np.linspace(-5, 5, 201)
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
    return data, statistics


def draw(result: Numbers) -> Figure:
    figure, panels = style.panels(
        "Kalman smoother: one step",
        "Forward–backward: one step",
        "EM against VMP, on three clusters",
        "Gaussian-process classification by sites",
    )
    drawers = {"kalman": _draw_kalman, "chain": _draw_chain, "mixture": _draw_fits, "gp": _draw_gp}
    for axes, (name, drawer) in zip(panels, drawers.items(), strict=True):
        drawer(axes, result["data"][name])
        low, high = axes.get_ylim()
        axes.set_ylim(low, high + 0.16 * (high - low))
        axes.legend(loc="upper center", ncols=4, columnspacing=1, handlelength=1.5, borderpad=0)
    style.note(
        figure,
        "Dots are observations; in (b), the probability from each one alone. Band and ellipses: "
        f"two standard deviations.\nIn (c) both start with {result['settings']['components']} "
        "components; those that still explain more than one point are drawn.",
    )
    return figure


def _draw_kalman(axes: Axes, data: Numbers) -> None:
    mean, std = np.array(data["smoother"]["mean"]), np.array(data["smoother"]["std"])
    style.band(axes, np.arange(mean.size), mean - 2 * std, mean + 2 * std, style.BLUE)
    axes.plot(data["seen"], data["y"], ".", color=style.GREY, markersize=3)
    axes.plot(data["truth"], color=style.BLACK, linewidth=0.8, label="truth")
    axes.plot(data["filter"]["mean"], "--", color=style.ORANGE, linewidth=1.2, label="filter")
    axes.plot(mean, color=style.BLUE, label="smoother")
    axes.set(xlabel="time", ylabel="state")


def _draw_chain(axes: Axes, data: Numbers) -> None:
    axes.plot(data["alone"], ".", color=style.GREY, markersize=3)
    axes.plot(data["truth"], color=style.BLACK, linewidth=0.8, drawstyle="steps-mid", label="truth")
    axes.plot(data["filter"], "--", color=style.ORANGE, linewidth=1.2, label="forward only")
    axes.plot(data["smoother"], color=style.BLUE, label="forward–backward")
    axes.set(xlabel="time", ylabel="probability of state 1", yticks=[0, 0.5, 1])


def _draw_fits(axes: Axes, data: Numbers) -> None:
    axes.plot(*np.transpose(data["X"]), ".", color=style.GREY, markersize=3)
    for name, line, color in (("EM", "--", style.VERMILION), ("VMP", "-", style.GREEN)):
        means, covariances = data[name]["means"], data[name]["covariances"]
        x1, x2 = np.transpose(list(map(plot.ellipse, means, covariances)))
        axes.plot(x1, x2, line, color=color)[0].set_label(f"{name}: {len(means)} components")
    axes.set(xlabel="$x_1$", ylabel="$x_2$")


def _draw_gp(axes: Axes, data: Numbers) -> None:
    axes.plot(data["x"], data["y"], ".", color=style.GREY)
    axes.plot(data["grid"], data["truth"], color=style.BLACK, linewidth=0.8, label="truth")
    axes.plot(data["grid"], data["Laplace"], "--", color=style.VERMILION, label="Laplace")
    axes.plot(data["grid"], data["CVI"], color=style.GREEN, label="CVI")
    axes.set(xlabel="$x$", ylabel="probability of class 1", yticks=[0, 0.5, 1])
