"""How far to trust the error bars of Adam, Vadam, VOGN, IVON, Laplace and `fit`, beside HMC.

Each data set comes from a network drawn from the prior. The model is then exactly right, so the
true posterior is calibrated on average, and any miscalibration is the approximation's.
"""

from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from scipy import stats
from scipy.special import logsumexp, ndtr

import blr_ref as blr
from blr_ref._base.types import Array
from blr_ref.algorithms import adam, ivon, vadam, vogn
from blr_ref.figures import hmc, marks, style
from blr_ref.figures.study import (
    Findings,
    Numbers,
    Panel,
    Requirements,
    Result,
    Run,
    Study,
)
from blr_ref.figures.summaries import each, mean_and_error, stack

_GRID = np.linspace(-5, 5, 101)
_INNER, _OUTER = 1.5, 3.0  # Training inputs have |x| between these.
_ON_DATA = (np.abs(_GRID).round(6) >= _INNER) & (np.abs(_GRID).round(6) <= _OUTER)
_LEVELS = np.linspace(0, 1, 21)
# The empirical Fisher would count the noise precision as repeats of an example.
_VOGN: Any = partial(vogn, curvature="gauss_newton")
_LOOKS = style.LOOKS | {"HMC": {"color": style.BLACK}, "fit": style.FIRST}
_LOOKS["full VI"] = style.LOOKS["natural gradient"]
_LEGEND = {"ncols": 2, "columnspacing": 1, "handlelength": 1.4}

# The optimisers share the loss, start, batch size and rate, which falls linearly to zero.
SETTINGS: Numbers = {
    "n_train": 32,
    "noise": 0.2,
    "sizes": [1, 8, 1],
    "steps": 10_000,
    "rho": 0.01,
    "batch_size": 8,
    "samples_per_step": 4,
    "predictive_samples": 1000,
    "chains": 4,
    "warmup": 60,
    "draws": 300,
    "leaps": 100,
    "seeds": 12,
}
QUICK: Numbers = {"steps": 3000, "warmup": 30, "draws": 50, "seeds": 2}


def requirements(s: Numbers) -> Requirements:
    shallow = len(s["sizes"]) == 3 and s["sizes"][::2] == [1, 1]
    yield "sizes", shallow, "[1, width, 1], which HMC's loss assumes"
    yield "batch_size", s["batch_size"] <= s["n_train"], f"at most n_train ({s['n_train']})"
    for name, least in (("seeds", 2), ("draws", 4), ("predictive_samples", 2)):
        yield name, s[name] >= least, f"{least} or more to give a spread"


def compute(settings: Numbers, run: Run) -> Findings:
    seeds = run.seeds(settings["seeds"])
    trials = run.sweep([partial(trial, settings, seed) for seed in seeds], "data sets")
    by_seed = stack(trials)
    scores = each(mean_and_error, by_seed["scores"])
    statistics = {"seeds": seeds, **scores, "diagnostics": by_seed["diagnostics"]}
    curves = each(mean_and_error, by_seed["curves"])
    return statistics, trials[0]["picture"] | {"levels": _LEVELS} | curves


def trial(settings: Numbers, seed: int) -> Numbers:
    """Draw a network and its data, fit them in eight ways, and score fresh targets on the grid."""
    rng, model, noise = np.random.default_rng(seed), blr.MLP(settings["sizes"]), settings["noise"]
    truth = rng.standard_normal(model.n_params)
    x = rng.uniform(_INNER, _OUTER, settings["n_train"]) * np.resize([-1, 1], settings["n_train"])
    y = rng.normal(model(truth, x), noise)
    targets = rng.normal(model(truth, _GRID), noise, (5, len(_GRID)))
    risk = blr.Risk(model, x, y, likelihood="squared", prior_precision=1.0, weight=noise**-2)

    chains = hmc.sample(
        partial(energy, x=x, y=y, noise=noise),
        rng.standard_normal((settings["chains"], model.n_params)),
        warmup=settings["warmup"],
        draws=settings["draws"],
        leaps=settings["leaps"],
        rng=rng,
    )
    networks = {"HMC": chains.draws.reshape(-1, model.n_params)} | _optimise(risk, settings, rng)
    outputs = {method: model(thetas, _GRID) for method, thetas in networks.items()}
    known: dict[str, Any] = {"model": model, "noise_precision": noise**-2, "prior_precision": 1.0}
    for name, method in ("Laplace", "laplace"), ("full VI", "variational"):
        scaled = method == "variational"  # On the raw data it seldom comes to rest.
        fit = blr.fit(
            x, y, likelihood="squared", method=method, standardize=scaled, rng=rng, **known
        )
        draws, units = fit.q.sample(settings["predictive_samples"], rng), fit.fitted.units
        f = fit.predictor(draws, (_GRID - units.x_center) / units.x_scale)
        outputs[name] = units.y_center + units.y_scale * f
    predictives = {method: predictive(f, targets, noise) for method, f in outputs.items()}
    default = blr.fit(x, y, likelihood="squared", model=model)  # It is told no noise and no prior.
    outputs["fit"], predictives["fit"] = _predict(default, targets, settings["predictive_samples"])
    # Swapping hidden units changes θ but not f, so it is f that has to mix.
    r_hat = hmc.split_r_hat(outputs["HMC"].reshape(settings["draws"], settings["chains"], -1))

    scores: Numbers = {}
    curves, spreads, fits = {}, {}, {}
    for method, f in outputs.items():
        rank, log_density = predictives[method]
        spreads[method] = spread = f.std(axis=0) / outputs["HMC"].std(axis=0)
        scores[method] = {}
        for place, where in (("on_data", _ON_DATA), ("away", ~_ON_DATA)):
            scores[method] |= {
                f"coverage_90_{place}": coverage(rank[:, where], 0.9),
                f"log_likelihood_{place}": log_density[:, where].mean(),
                f"spread_over_hmc_{place}": spread[where].mean(),
            }
        curves[method] = [coverage(rank[:, ~_ON_DATA], level) for level in _LEVELS]
        low, high = np.quantile(f, [0.05, 0.95], axis=0)
        fits[method] = {"mean": f.mean(axis=0), "low": low, "high": high}
    return {
        "scores": scores,
        "curves": {"coverage": curves, "spread": spreads},
        "diagnostics": {"largest_r_hat": r_hat.max(), "acceptance": chains.acceptance},
        "picture": {"x": x, "y": y, "grid": _GRID, "truth": model(truth, _GRID), "fits": fits},
    }


def energy(thetas: Array, x: Array, y: Array, noise: float) -> tuple[Array, Array]:
    """Return ℓ and ∇ℓ at each row, for f(x) = Σⱼ vⱼ tanh(wⱼx + bⱼ) + c and the prior N(0, I).

    Written out here so that the reference does not depend on the optimisers' kernels.
    """
    w, b, v = thetas[:, :-1].reshape(len(thetas), 3, -1).swapaxes(0, 1)
    hidden = np.tanh(w[..., None] * x + b[..., None])
    residual = (v[:, None] @ hidden)[:, 0] + thetas[:, -1:] - y
    slope = residual / noise**2
    back = (1 - hidden**2) * slope[:, None]
    parts = (v * (back @ x), v * back.sum(axis=2), (hidden @ slope[..., None])[..., 0])
    gradient = np.concatenate([*parts, slope.sum(axis=1)[:, None]], axis=1) + thetas
    return ((slope * residual).sum(axis=1) + (thetas**2).sum(axis=1)) / 2, gradient


def _optimise(risk: blr.Risk, settings: Numbers, rng: np.random.Generator) -> dict[str, Array]:
    """Return each optimiser's networks, one a row. Adam has only one."""
    start = risk.model.init(rng)
    common: dict[str, Any] = {
        "steps": settings["steps"],
        "rho": lambda t: settings["rho"] * (1 - t / settings["steps"]),
        "batch_size": settings["batch_size"],
        "rng": rng,
        "records": 1,
    }
    networks = {"Adam": adam(risk, start, **common).q.mean[None]}
    common |= {"n_samples": settings["samples_per_step"], "precision": 1000.0}
    for name, method in ("Vadam", vadam), ("VOGN", _VOGN), ("IVON", ivon):
        beta2 = 1 - 10 / max(settings["steps"], 100) if method is ivon else None  # the paper's IVON
        q = method(risk, start, beta2=beta2, **common).q
        networks[name] = q.sample(settings["predictive_samples"], rng)
    return networks


def predictive(outputs: Array, targets: Array, noise: float) -> tuple[Array, Array]:
    """Return the CDF and log density at the targets of N(f, noise²), mixed over the rows f."""
    z = (targets - outputs[:, None]) / noise
    normalizer = len(outputs) * noise * np.sqrt(2 * np.pi)
    return ndtr(z).mean(axis=0), logsumexp(-(z**2) / 2, axis=0) - np.log(normalizer)


def _predict(posterior: blr.Posterior, targets: Array, n: int) -> tuple[Array, tuple[Array, Array]]:
    """Return n quantiles of the output, and the CDF and log density that `predict` uses."""
    mean, _, high = posterior.predict(_GRID, interval=0.9)
    dof = posterior.fitted.facts.dof
    scale = (high - mean) / stats.t.ppf(0.95, dof)
    spread = np.sqrt(scale**2 - 1 / posterior.dispersion["noise_precision"])
    law, z = stats.t(dof, mean, scale), stats.norm.ppf((np.arange(n) + 0.5) / n)
    return mean + np.outer(z, spread), (law.cdf(targets), law.logpdf(targets))


def coverage(rank: Array, level: float) -> float:
    """Return the share of targets in the central interval of that level, given their CDF values."""
    return float(np.mean(np.abs(rank - 0.5) <= level / 2))


def _draw_fit(method: str, axes: Axes, result: Result) -> str:
    data, statistics, color = result.data, result.statistics, _LOOKS[method]["color"]
    grid, fit, reference = data["grid"], data["fits"][method], data["fits"]["HMC"]
    marks.band(axes, grid, fit["low"], fit["high"], color)
    [line] = axes.plot(grid, fit["mean"], color=color, label=method)
    thin, dot = 0.6 * line.get_linewidth(), 0.5 * line.get_markersize()
    for edge, label in (("low", "HMC's band"), ("high", None)):
        axes.plot(grid, reference[edge], ":", color=style.BLACK, linewidth=thin, label=label)
    axes.plot(grid, data["truth"], "--", color=style.GREY, linewidth=thin, label="truth")
    axes.plot(data["x"], data["y"], "o", color=style.BLACK, markersize=dot, label="data")
    # Every method gets the same scale, with room at the top for the legend.
    edges = [curve for other in data["fits"].values() for curve in other.values()]
    heights = np.concatenate([*edges, data["truth"], data["y"]])
    axes.set(ylim=heights.min() + np.ptp(heights) * np.array([-0.03, 1.3]))
    marks.label(axes, "$x$", "$y$", "upper left", **_LEGEND)

    text = "Mean and central 90% of outputs, first data set."
    if method == "Adam":
        return "One network, on the first data set."
    if method == "HMC":
        r_hat = max(statistics["diagnostics"]["largest_r_hat"])
        return rf"{text} The largest split $\hat R$ is {r_hat:.3f}."
    if statistics[method]["spread_over_hmc_away"]["mean"] < 0.9:
        axes.set_title(f"{method}: too sure off data")
    if method == "fit":
        return text + " The prior and the noise are learned."
    return text + " The network is linearised at a mode." * (method == "Laplace")


def _draw_means(axes: Axes, x: list[float], curves: Numbers, markevery: int) -> None:
    for method, curve in curves.items():
        estimate = curve["mean"] + np.outer([0, -1, 1], curve["standard_error"])
        marks.curve(axes, x, estimate, method, markevery=markevery, **_LOOKS[method])


def _draw_calibration(axes: Axes, result: Result) -> str:
    _draw_means(axes, result.data["levels"], result.data["coverage"], markevery=4)
    axes.plot([0, 1], [0, 1], "--", color=style.GREY)
    axes.text(0.98, 0.04, "overconfident", ha="right", color=style.GREY, fontsize="small")
    x, y = "level of the predictive interval", "share of targets inside"
    marks.label(axes, x, y, "upper left", labelspacing=0.2)
    count = len(result.statistics["diagnostics"]["acceptance"])
    return f"Mean and standard error over {count} data sets. The diagonal is calibrated."


def _draw_spread(axes: Axes, result: Result) -> str:
    curves = {name: c for name, c in result.data["spread"].items() if name not in ("HMC", "Adam")}
    _draw_means(axes, result.data["grid"], curves, markevery=20)
    for side in (-1, 1):
        axes.axvspan(side * _INNER, side * _OUTER, **marks.STRIP)
    axes.axhline(1, linestyle="--", color=style.GREY)
    axes.set_ylim(0, 1.3 * axes.get_ylim()[1])
    marks.label(axes, "$x$", "spread over HMC's", "upper left", **_LEGEND)
    return "Mean and standard error over data sets. The data lie in the grey strips."


PANELS = (
    Panel("HMC: the reference", partial(_draw_fit, "HMC")),
    Panel("Adam: no error bars", partial(_draw_fit, "Adam")),
    *(Panel(f"{name} beside HMC", partial(_draw_fit, name)) for name in ("Vadam", "VOGN", "IVON")),
    Panel("Calibration off the data", _draw_calibration),
    Panel("Laplace beside HMC", partial(_draw_fit, "Laplace"), needs="spread"),
    Panel("Spread beside HMC's", _draw_spread, needs="spread"),
    Panel("fit's default beside HMC", partial(_draw_fit, "fit"), needs="fits.fit"),
)
STUDY = Study(SETTINGS, QUICK, compute, PANELS, requirements, columns=3)
