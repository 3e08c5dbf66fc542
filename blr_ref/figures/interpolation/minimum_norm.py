"""Park, Pelakh and Wojtowytsch's Theorem 2.1: vanishing weight decay finds the minimum norm.

We minimise MSE/2 + λP, with P = `weight_norm`. If λ → 0, λm → ∞ and λ√n/log n → ∞ for width m and
n points, then minimisers approach a minimum-norm interpolant. We take m = 4√n and λ = 0.02/∛n.

The theorem is about global minimisers, so every trained network is held against the exact one. A
claim of convergence holds if the 95% interval for the power of n lies below 0, and training has
found the minimiser if its objective is within 1% of the least.
"""

from functools import partial
from typing import Any

import numpy as np
from scipy.special import stdtrit

import blr_ref as blr
from blr_ref._base.types import Array
from blr_ref.figures.interpolation._minimum_norm_panels import PANELS
from blr_ref.figures.interpolation.lasso import best_network
from blr_ref.figures.study import (
    Findings,
    Numbers,
    Requirements,
    Run,
    Study,
)
from blr_ref.figures.summaries import interval

LEAST = 2.0  # The semi-norm of |x|.
RECORDS = 40
CANVAS = np.linspace(-2.0, 2.0, 81)

SETTINGS: Numbers = {
    "protocol": {
        "seeds": 5,
        "sizes": [16, 64, 256, 1024],
        "steps": 10_000,
        "widths": [100, 1000, 10_000],  # at the first size
        "width_steps": 4000,
        "patients": 10,
        "decays": [0.1, 0.01, 0.001, 0.0001],  # for the patients, 40/λ steps each
        "noisy_seeds": 10,
    },
    "noise": 0.3,  # the standard deviation of the noisy targets
}
QUICK = {
    "protocol": {
        "seeds": 2,
        "sizes": [16, 36, 64],
        "steps": 4000,
        "widths": [30, 100, 300],
        "width_steps": 2000,
        "decays": [0.1, 0.01, 0.001],
        "noisy_seeds": 4,
    }
}


def requirements(s: Numbers) -> Requirements:
    p = s["protocol"]
    even = len(set(p["sizes"])) > 1 and all(n >= 4 and n % 2 == 0 for n in p["sizes"])
    yield "protocol.sizes", even, "two or more even numbers from 4"
    yield "protocol.decays", max(p["decays"]) <= 1, "at most 1"
    for name, least in ("steps", RECORDS), ("width_steps", RECORDS), ("patients", 3):
        yield f"protocol.{name}", p[name] >= least, f"at least {least}"


def schedule(n: int) -> float:
    return 0.02 * n ** (-1 / 3)


def two_intervals(n: int) -> Array:
    """The midpoints of n equal cells of 1 ≤ |x| ≤ 2."""
    right = 1 + (np.arange(n // 2) + 0.5) / (n // 2)
    return np.concatenate([-right[::-1], right])


def patients(n: int) -> tuple[Array, Array]:
    """Standardised radius and concavity, for the n patients nearest to evenly spaced radii."""
    X = blr.datasets.breast_cancer()[0][:, [0, 6]]
    x, y = ((X - X.mean(axis=0)) / X.std(axis=0)).T
    rows = np.abs(x[:, None] - np.linspace(x.min(), x.max(), n)).argmin(axis=0)
    return x[rows], y[rows]


def _population_error(inputs: str, model: blr.MLP, theta: Array) -> float:
    """The mean of (f − |x|)² over 20,000 quantiles of the inputs' distribution."""
    n = 20_000
    x = stdtrit(3, (np.arange(n) + 0.5) / n) if inputs == "heavy" else two_intervals(n)
    return float(np.mean((model(theta, x) - np.abs(x)) ** 2))


def solve(n: int, decay: float, noise: float, seed: int) -> Numbers:
    """The exact minimiser on the grid, with no training."""
    x = two_intervals(n)
    model, theta = best_network(x, np.random.default_rng(seed).normal(np.abs(x), noise), decay)
    return {"norm": blr.weight_norm(model, theta), "error": _population_error("grid", model, theta)}


def train(inputs: str, n: int, decay: float, width: int, steps: int, seed: int) -> Numbers:
    """Fit n points of the "grid", of "heavy" tails or of the "patients"."""
    rng, model = np.random.default_rng(seed), blr.MLP([1, width, 1], activation="relu")
    if inputs == "patients":
        (x, y), rate = patients(n), 0.01
    else:
        x = rng.standard_t(3, n) if inputs == "heavy" else two_intervals(n)
        y, rate = np.abs(x), 0.02

    def risk(model: blr.MLP) -> blr.Risk:
        delta = n * decay * model.is_weight
        return blr.Risk(model, x, y, likelihood="squared", prior_precision=delta)

    start = model.init(rng, scale=2.0, hidden_biases=True)
    rho = rate / max(1.0, np.mean(x**2) / 3)  # An outlier raises the curvature.
    fit = blr.algorithms.momentum(
        risk(model), start, steps=steps, rho=rho, precision=n, records=RECORDS
    )
    theta, (best, best_theta) = fit.q.mean, best_network(x, y, decay)
    numbers = {
        "norm": blr.weight_norm(model, theta),
        "exact_norm": blr.weight_norm(best, best_theta),
        "imbalance": blr.weight_norm(model, theta) - blr.barron_norm(model, theta),
        "excess": risk(model).value(theta) / risk(best).value(best_theta) - 1,
        "training_error": np.mean((model(theta, x) - y) ** 2),
        "path": [blr.weight_norm(model, mean) for mean in fit.history.means],
    }
    if inputs == "patients":
        return numbers
    error = _population_error(inputs, model, theta)
    return numbers | {"error": error, "curve": model(theta, CANVAS)}


def _summary(arm: Numbers) -> Numbers:
    keys = [key for key in ("norm", "exact_norm", "error", "training_error") if key in arm]
    worst = {f"worst_{key}": arm[key].max(axis=0) for key in ("excess", "imbalance") if key in arm}
    return {key: interval(arm[key]) for key in keys} | worst


def _power(sizes: list[int], values: Array) -> list[Any]:
    """The exponent of n, fitted to each seed."""
    return interval(np.polyfit(np.log(sizes), np.log(values).T, 1)[0])


def compute(settings: Numbers, run: Run) -> Findings:
    p, noise = settings["protocol"], settings["noise"]
    seeds, noisy_seeds = run.seeds(p["seeds"]), run.seeds(p["noisy_seeds"], stream=1)
    sizes, first = p["sizes"], p["sizes"][0]
    trained = {
        name: [partial(train, name, n, schedule(n), round(4 * n**0.5), p["steps"]) for n in sizes]
        for name in ("grid", "heavy")
    }
    smallest, real = partial(train, "grid", first, schedule(first)), partial(train, "patients")
    trained["widths"] = [partial(smallest, width, p["width_steps"]) for width in p["widths"]]
    trained["patients"] = [partial(real, p["patients"], d, 100, round(40 / d)) for d in p["decays"]]
    data = {name: run.table(arms, seeds, name) for name, arms in trained.items()}
    fixed = schedule(first) * first  # the prior's precision, nλ
    solved = {
        "noisy_schedule": [partial(solve, n, schedule(n), noise) for n in sizes],
        "noisy_fixed": [partial(solve, n, fixed / n, noise) for n in sizes],
    }
    data |= {name: run.table(arms, noisy_seeds, name) for name, arms in solved.items()}
    data["clean_fixed"] = run.table([partial(solve, n, fixed / n, 0) for n in sizes], [0], "clean")

    statistics = {name: _summary(arm) for name, arm in data.items()}
    for name in ("grid", "heavy", *solved, "clean_fixed"):
        statistics[name]["gap_power"] = _power(sizes, np.abs(data[name]["norm"] - LEAST))
        statistics[name]["error_power"] = _power(sizes, data[name]["error"])
    statistics["patients"]["least"] = blr.minimum_barron_norm(*patients(p["patients"]))
    scalars = {name: {k: x for k, x in arm.items() if x.ndim == 2} for name, arm in data.items()}
    shown = {"curves": data["grid"]["curve"][0], "paths": data["widths"]["path"]}
    return statistics | {"seeds": seeds, "noisy_seeds": noisy_seeds}, scalars | shown


STUDY = Study(SETTINGS, QUICK, compute, PANELS, requirements)
