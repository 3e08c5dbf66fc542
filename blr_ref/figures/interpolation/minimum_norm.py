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

import blr_ref as blr
from blr_ref._base.types import Array
from blr_ref.figures.interpolation import _minimum_norm_panels
from blr_ref.figures.interpolation.lasso import best_network
from blr_ref.figures.making import Run
from blr_ref.figures.results import Numbers
from blr_ref.figures.summaries import interval, stack

LEAST = 2.0  # The semi-norm of |x|.
RECORDS = 40
CANVAS = np.linspace(-2.0, 2.0, 81)
PANELS = _minimum_norm_panels.PANELS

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


def check(settings: Numbers) -> None:
    p = settings["protocol"]
    if len(set(p["sizes"])) < 2 or any(n < 4 or n % 2 for n in p["sizes"]):
        raise ValueError(f"protocol.sizes must be two or more even numbers from 4: {p['sizes']}.")
    if min(p["steps"], p["width_steps"]) < RECORDS:
        raise ValueError(f"protocol.steps and protocol.width_steps must be at least {RECORDS}.")
    if max(p["decays"]) > 1:
        raise ValueError(f"protocol.decays must be at most 1, not {p['decays']}.")
    if p["patients"] < 3:
        raise ValueError(f"protocol.patients must be at least 3, not {p['patients']}.")


@dataclass(frozen=True)
class Task:
    data: str
    n: int
    decay: float
    width: int = 0
    steps: int = 0
    rate: float = 0.02
    noise: float = 0.0
    seed: int = 0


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


def own_data(task: Task, rng: np.random.Generator) -> tuple[Array, Array]:
    if task.data == "patients":
        return patients(task.n)
    x = rng.standard_t(3, task.n) if task.data == "heavy" else two_intervals(task.n)
    return x, np.abs(x) + (rng.normal(0, task.noise, task.n) if task.noise else 0)


def _population_error(task: Task, model: blr.MLP, theta: Array) -> float:
    """The mean of (f − |x|)² over 20,000 quantiles of the inputs' distribution."""
    from scipy.special import stdtrit

    n = 20_000
    x = stdtrit(3, (np.arange(n) + 0.5) / n) if task.data == "heavy" else two_intervals(n)
    return float(np.mean((model(theta, x) - np.abs(x)) ** 2))


def solve(task: Task) -> Numbers:
    """The exact minimiser, with no training."""
    model, theta = best_network(*own_data(task, np.random.default_rng(task.seed)), task.decay)
    return {"norm": blr.weight_norm(model, theta), "error": _population_error(task, model, theta)}


def train(task: Task) -> Numbers:
    rng, model = np.random.default_rng(task.seed), blr.MLP([1, task.width, 1], activation="relu")
    x, y = own_data(task, rng)

    def risk(model: blr.MLP) -> blr.Risk:
        delta = task.n * task.decay * model.is_weight
        return blr.Risk(model, x, y, likelihood="squared", prior_precision=delta)

    start = model.init(rng, scale=2.0, hidden_biases=True)
    rho = task.rate / max(1.0, np.mean(x**2) / 3)  # An outlier raises the curvature.
    fit = blr.algorithms.momentum(
        risk(model), start, steps=task.steps, rho=rho, precision=task.n, records=RECORDS
    )
    theta, (best, best_theta) = fit.q.mean, best_network(x, y, task.decay)
    numbers = {
        "norm": blr.weight_norm(model, theta),
        "exact_norm": blr.weight_norm(best, best_theta),
        "imbalance": blr.weight_norm(model, theta) - blr.barron_norm(model, theta),
        "excess": risk(model).value(theta) / risk(best).value(best_theta) - 1,
        "training_error": np.mean((model(theta, x) - y) ** 2),
        "path": [blr.weight_norm(model, mean) for mean in fit.history.means],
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


def _power(sizes: list[int], values: Array) -> list[Any]:
    """The exponent of n, fitted to each seed."""
    return interval(np.polyfit(np.log(sizes), np.log(values).T, 1)[0])


def compute(settings: Numbers, run: Run) -> Numbers:
    p, noise = settings["protocol"], settings["noise"]
    seeds, noisy_seeds = run.seeds(p["seeds"]), run.seeds(p["noisy_seeds"], stream=1)
    sizes, first = p["sizes"], p["sizes"][0]
    trained = {
        data: [Task(data, n, schedule(n), round(4 * n**0.5), p["steps"]) for n in sizes]
        for data in ("grid", "heavy")
    } | {
        "widths": [Task("grid", first, schedule(first), m, p["width_steps"]) for m in p["widths"]],
        "patients": [
            Task("patients", p["patients"], d, 100, round(40 / d), 0.01) for d in p["decays"]
        ],
    }
    solved = {
        "noisy_schedule": [Task("grid", n, schedule(n), noise=noise) for n in sizes],
        "noisy_fixed": [Task("grid", n, schedule(first) * first / n, noise=noise) for n in sizes],
    }
    data = {name: _sweep(run, train, arms, seeds, name) for name, arms in trained.items()}
    data |= {name: _sweep(run, solve, arms, noisy_seeds, name) for name, arms in solved.items()}
    clean = [replace(task, noise=0.0) for task in solved["noisy_fixed"]]
    data["clean_fixed"] = _sweep(run, solve, clean, [0], "clean_fixed")

    statistics = {name: _summary(arm) for name, arm in data.items()}
    for name in ("grid", "heavy", *solved, "clean_fixed"):
        statistics[name]["gap_power"] = _power(sizes, np.abs(data[name]["norm"] - LEAST))
        statistics[name]["error_power"] = _power(sizes, data[name]["error"])
    statistics["patients"]["least"] = blr.minimum_barron_norm(*patients(p["patients"]))
    scalars = {
        name: {key: x for key, x in arm.items() if x.ndim == 2} for name, arm in data.items()
    }
    return {
        "statistics": statistics | {"seeds": seeds, "noisy_seeds": noisy_seeds},
        "data": scalars | {"curves": data["grid"]["curve"][0], "paths": data["widths"]["path"]},
    }
