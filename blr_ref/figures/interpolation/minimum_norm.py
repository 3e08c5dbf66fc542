"""Park, Pelakh and Wojtowytsch's Theorem 2.1: vanishing weight decay finds the minimum norm.

We minimise MSE/2 + λP, with P = `weight_norm`. If λ → 0, λm → ∞ and λ√n/log n → ∞ for width m and
n points, then minimisers approach a minimum-norm interpolant. We take m = 4√n and λ = 0.02/∛n.

The theorem is about global minimisers, so every trained network is held against the exact one. A
claim of convergence holds if the 95% interval for the power of n lies below 0, and training has
found the minimiser if its objective is within 1% of the least.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from blr_ref import MLP, Risk, barron_norm, datasets, minimum_barron_norm, weight_norm
from blr_ref._base.types import Array
from blr_ref.algorithms import momentum
from blr_ref.figures import style
from blr_ref.figures.interpolation.lasso import best_network
from blr_ref.figures.making import Run
from blr_ref.figures.results import Numbers
from blr_ref.figures.summaries import interval, stack

LEAST = 2.0  # The semi-norm of |x|.
NOISE = 0.3
RECORDS = 40
CANVAS = np.linspace(-2.0, 2.0, 81)


@dataclass(frozen=True)
class Protocol:
    seeds: int = 5
    sizes: tuple[int, ...] = (16, 64, 256, 1024)
    steps: int = 10_000
    widths: tuple[int, ...] = (100, 1000, 10_000)  # at the smallest size
    width_steps: int = 4000
    patients: int = 10
    decays: tuple[float, ...] = (0.1, 0.01, 0.001, 0.0001)  # for the patients, 40/λ steps each
    noisy_seeds: int = 10


QUICK = Protocol(2, (16, 36, 64), 4000, (30, 100, 300), 2000, 10, (0.1, 0.01, 0.001), 4)


@dataclass(frozen=True)
class Task:
    data: str
    n: int
    decay: float
    width: int = 0
    steps: int = 0
    rate: float = 0.02
    seed: int = 0


def schedule(n: int) -> float:
    return 0.02 * n ** (-1 / 3)


def two_intervals(n: int) -> Array:
    """The midpoints of n equal cells of 1 ≤ |x| ≤ 2."""
    right = 1 + (np.arange(n // 2) + 0.5) / (n // 2)
    return np.concatenate([-right[::-1], right])


def patients(n: int) -> tuple[Array, Array]:
    """Standardised radius and concavity, for the n patients nearest to evenly spaced radii."""
    X = datasets.breast_cancer()[0][:, [0, 6]]
    x, y = ((X - X.mean(axis=0)) / X.std(axis=0)).T
    rows = np.abs(x[:, None] - np.linspace(x.min(), x.max(), n)).argmin(axis=0)
    return x[rows], y[rows]


def _examples(task: Task, rng: np.random.Generator) -> tuple[Array, Array]:
    if task.data == "patients":
        return patients(task.n)
    x = rng.standard_t(3, task.n) if task.data == "heavy" else two_intervals(task.n)
    return x, np.abs(x) + (rng.normal(0, NOISE, task.n) if task.data == "noisy" else 0)


def _population_error(task: Task, model: MLP, theta: Array) -> float:
    """The mean of (f − |x|)² over 20,000 quantiles of the inputs' distribution."""
    from scipy.special import stdtrit

    n = 20_000
    x = stdtrit(3, (np.arange(n) + 0.5) / n) if task.data == "heavy" else two_intervals(n)
    return float(np.mean((model(theta, x) - np.abs(x)) ** 2))


def solve(task: Task) -> Numbers:
    """The exact minimiser, with no training."""
    model, theta = best_network(*_examples(task, np.random.default_rng(task.seed)), task.decay)
    return {"norm": weight_norm(model, theta), "error": _population_error(task, model, theta)}


def train(task: Task) -> Numbers:
    rng, model = np.random.default_rng(task.seed), MLP([1, task.width, 1], activation="relu")
    x, y = _examples(task, rng)

    def risk(model: MLP) -> Risk:
        delta = task.n * task.decay * model.is_weight
        return Risk(model, x, y, likelihood="squared", prior_precision=delta)

    start = model.init(rng, scale=2.0, hidden_biases=True)
    rho = task.rate / max(1.0, np.mean(x**2) / 3)  # An outlier raises the curvature.
    fit = momentum(risk(model), start, steps=task.steps, rho=rho, precision=task.n, records=RECORDS)
    theta, (best, best_theta) = fit.q.mean, best_network(x, y, task.decay)
    numbers = {
        "norm": weight_norm(model, theta),
        "exact_norm": weight_norm(best, best_theta),
        "imbalance": weight_norm(model, theta) - barron_norm(model, theta),
        "excess": risk(model).value(theta) / risk(best).value(best_theta) - 1,
        "training_error": np.mean((model(theta, x) - y) ** 2),
        "path": [weight_norm(model, mean) for mean in fit.history.means],
    }
    if task.data == "patients":
        return numbers
    return numbers | {"error": _population_error(task, model, theta), "curve": model(theta, CANVAS)}


def _sweep(run: Run, work: Any, arms: list[Task], seeds: list[int], label: str) -> Numbers:
    """Each quantity as an array: one row a seed, one column an arm."""
    done = run.repeat(work, arms, seeds, label)
    return stack([stack(done[arm]) for arm in arms], axis=1)


def _summary(arm: Numbers) -> Numbers:
    keys = [key for key in ("norm", "exact_norm", "error", "training_error") if key in arm]
    worst = {f"worst_{key}": arm[key].max(axis=0) for key in ("excess", "imbalance") if key in arm}
    return {key: interval(arm[key]) for key in keys} | worst


def _power(sizes: tuple[int, ...], values: Array) -> list[Any]:
    """The exponent of n, fitted to each seed."""
    return interval(np.polyfit(np.log(sizes), np.log(values).T, 1)[0])


def compute(run: Run) -> Numbers:
    p = QUICK if run.quick else Protocol()
    seeds, noisy_seeds, first = run.seeds(p.seeds), run.seeds(p.noisy_seeds, stream=1), p.sizes[0]
    trained = {
        data: [Task(data, n, schedule(n), round(4 * n**0.5), p.steps) for n in p.sizes]
        for data in ("grid", "heavy")
    } | {
        "widths": [Task("grid", first, schedule(first), m, p.width_steps) for m in p.widths],
        "patients": [Task("patients", p.patients, d, 100, round(40 / d), 0.01) for d in p.decays],
    }
    solved = {
        "noisy_schedule": [Task("noisy", n, schedule(n)) for n in p.sizes],
        "noisy_fixed": [Task("noisy", n, schedule(first) * first / n) for n in p.sizes],
    }
    data = {name: _sweep(run, train, arms, seeds, name) for name, arms in trained.items()}
    data |= {name: _sweep(run, solve, arms, noisy_seeds, name) for name, arms in solved.items()}
    clean = [replace(task, data="grid") for task in solved["noisy_fixed"]]
    data["clean_fixed"] = _sweep(run, solve, clean, [0], "clean_fixed")

    statistics = {name: _summary(arm) for name, arm in data.items()}
    for name in ("grid", "heavy", *solved, "clean_fixed"):
        statistics[name]["gap_power"] = _power(p.sizes, np.abs(data[name]["norm"] - LEAST))
        statistics[name]["error_power"] = _power(p.sizes, data[name]["error"])
    statistics["patients"]["least"] = minimum_barron_norm(*patients(p.patients))
    scalars = {
        name: {key: x for key, x in arm.items() if x.ndim == 2} for name, arm in data.items()
    }
    return {
        "settings": {"protocol": p, "seeds": seeds, "noisy_seeds": noisy_seeds, "noise": NOISE},
        "statistics": statistics,
        "data": scalars | {"curves": data["grid"]["curve"][0], "paths": data["widths"]["path"]},
    }


def draw(result: Numbers) -> Figure:
    p, found, data = result["settings"]["protocol"], result["statistics"], result["data"]
    figure, (fits, norms, errors, widths, real, prior) = style.panels(
        "Fits to |x|, first seed", "The norm nears the least", "The error vanishes",
        "Width hardly matters", "Breast-cancer data", "A fixed prior: λ = δ/n",
        columns=3, height=3.0,
    )  # fmt: skip

    def series(axes: Any, x: Any, values: Any, label: str, color: str, marker: str = "o") -> None:
        axes.plot(x, values[0], color=color, marker=marker, label=label)
        style.band(axes, x, values[1], values[2], color)

    sizes = p["sizes"]
    exact: dict[str, Any] = {"color": style.BLACK, "marker": "+", "ls": "", "ms": 9}
    for side in (-1, 1):
        fits.axvspan(side, 2 * side, color="#EEEEEE", linewidth=0)
    fits.plot(CANVAS, np.abs(CANVAS), ":", color=style.BLACK, label="|x|", zorder=3)
    for i, color in ((0, style.SKY), (-1, style.BLUE)):
        fits.plot(CANVAS, data["curves"][i], color=color, label=f"n = {sizes[i]:,}")
    fits.set(xlabel="x (the data are shaded)", ylabel="f(x)")
    for name, *look in (("grid", "1 ≤ |x| ≤ 2", style.BLUE), ("heavy", "t₃ inputs", style.ORANGE)):
        series(norms, sizes, found[name]["norm"], *look)
        series(errors, sizes, found[name]["error"], *look)
        norms.plot(sizes, found[name]["exact_norm"][0], **exact)
    errors.set(ylabel="population MSE", yscale="log")
    errors.minorticks_off()

    steps, paths = np.linspace(0, p["width_steps"], RECORDS + 1), np.array(data["paths"])
    for i, color in enumerate((style.GREEN, style.PURPLE, style.BLUE)):
        path = interval(paths[:, i])
        series(widths, steps, path, f"m = {p['widths'][i]:,}", color, "")
    widths.plot(steps[-1], found["widths"]["exact_norm"][0][0], **exact)
    widths.set(xlabel=f"step (n = {sizes[0]})", ylabel="P")

    series(real, p["decays"], found["patients"]["norm"], "trained", style.BLUE)
    real.plot(p["decays"], found["patients"]["exact_norm"][0], label="exact", **exact)
    real.set(xlabel=f"λ ({p['patients']} patients)", xscale="log")
    real.invert_xaxis()

    series(prior, sizes, found["noisy_fixed"]["norm"], "fixed, noisy y", style.VERMILION, "s")
    series(prior, sizes, found["noisy_schedule"]["norm"], "as in (b), noisy y", style.BLUE)
    series(prior, sizes, found["clean_fixed"]["norm"], "fixed, exact y", style.GREEN, "^")
    for axes, least in ((norms, LEAST), (prior, LEAST), (real, found["patients"]["least"])):
        axes.axhline(least, color=style.GREY, linestyle="--", linewidth=1)
        axes.set(ylabel="P")
    for axes in (norms, errors, prior):
        axes.set(xlabel="number of points n", xscale="log")
        style.ticks(axes.xaxis, sizes, ",")
    for axes in figure.axes:
        axes.legend(loc="lower right" if axes is real else "best")
    style.note(
        figure,
        "P is half the squared weights. Dashes: the least P of any interpolant. Crosses, and "
        "all of (f): exact minimisers of MSE/2 + λP.\nIn (a) to (c) the width is 4√n and "
        f"λ = 0.02/∛n. Interquartile means over {p['seeds']} seeds, or {p['noisy_seeds']} in (f); "
        "bands are 95% bootstrap intervals.",
    )
    return figure
