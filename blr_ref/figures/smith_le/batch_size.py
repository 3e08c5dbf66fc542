"""Smith & Le: small batches generalise better, and the best batch size is B ∝ εN/(1 − m).

A ReLU network with one hidden layer learns digits by SGD with rate ε and momentum m. Every run
covers the same time, steps · ε/(1 − m), so that runs differ in their noise and not in their drift.
A seed fixes the split and the first weights of all arms, so comparisons are paired.

- A gain in accuracy is real if its 95% interval lies above 0.
- The best batch size is the mean of log B, weighted by how far accuracy exceeds its peak less half
  a point, because the arg max is jumpy. A fit's arms share a grid, which favours no exponent.
- An exponent is reproduced if its interval lies within 1 ± 0.35, not reproduced if the interval
  lies wholly outside, and otherwise partly.
"""

import warnings
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from blr_ref import MLP, DomainError, Risk, datasets
from blr_ref._base.types import Array
from blr_ref.algorithms import momentum
from blr_ref.figures import style
from blr_ref.figures.making import Run
from blr_ref.figures.results import Numbers
from blr_ref.figures.summaries import interval, stack

N_TEST = 3000
GUESSING = {"test_accuracy": 10.0, "train_accuracy": 10.0, "test_cross_entropy": np.log(10)}
NEAR_THE_PEAK = 0.5
TOLERANCE = 0.35


@dataclass(frozen=True)
class Protocol:
    seeds: int = 5
    time: float = 1000.0
    width: int = 100
    large_width: int = 400
    batches: tuple[int, ...] = (5, 8, 13, 20, 32, 50, 80, 128, 200)
    size_batches: tuple[int, ...] = (5, 8, 13, 20, 32, 50, 80)  # where N varies
    rates: tuple[float, ...] = (0.05, 0.1, 0.2, 0.4)
    momenta: tuple[float, ...] = (0.8, 0.9, 0.95, 0.975)
    sizes: tuple[int, ...] = (250, 500, 1000, 2000)
    large_sizes: tuple[int, ...] = (250, 2000)
    small_batch: int = 13
    decay: float = 1e-3
    weight_noise: float = 0.15


QUICK = Protocol(
    seeds=2, time=400.0, width=20, large_width=40, batches=(4, 13, 40, 128),
    size_batches=(4, 13, 40), rates=(0.1, 0.4), momenta=(0.9, 0.975), sizes=(250, 500),
    large_sizes=(250, 500), small_batch=40,
)  # fmt: skip


@dataclass(frozen=True)
class Task:
    time: float
    width: int
    n_examples: int = 500
    batch: int = 500
    rate: float = 0.1
    momentum: float = 0.9
    decay: float = 0.0
    weight_noise: float = 0.0
    seed: int = 0


_digits = cache(datasets.digits)


def train(task: Task) -> Numbers:
    """Train one network and score it. A run that diverges scores as guessing does."""
    (X, y), rng, n = _digits(), np.random.default_rng(task.seed), task.n_examples
    order = rng.permutation(len(X))
    seen, unseen = order[:n], order[-N_TEST:]
    model = MLP([X.shape[1], task.width, 10], activation="relu")
    prior = n * task.decay * model.is_weight
    risk = Risk(model, X[seen], y[seen], likelihood="softmax", prior_precision=prior)
    # The precision sets the weight noise, and rho / precision is the rate on the summed loss.
    precision = task.weight_noise**-2 if task.weight_noise else n
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*rho")  # The smallest batches are meant to fail.
            theta = momentum(
                risk,
                model.init(rng),
                steps=round(task.time * (1 - task.momentum) / task.rate),
                rho=task.rate * precision / n,
                beta1=task.momentum,
                batch_size=task.batch,
                precision=precision,
                n_samples=1 if task.weight_noise else 0,
                rng=rng,
                records=1,
            ).q.mean
    except DomainError:
        return GUESSING
    test = Risk(model, X[unseen], y[unseen], likelihood="softmax", prior_precision=0.0)
    right = model(theta, X).argmax(axis=1) == y
    return {
        "test_accuracy": 100 * right[unseen].mean(),
        "train_accuracy": 100 * right[seen].mean(),
        "test_cross_entropy": test.value(theta) / N_TEST,
    }


def best_batch(batches: tuple[int, ...], accuracy: Array) -> Array:
    """The centre of the peak of each curve along the last axis."""
    weights = np.maximum(0, accuracy - accuracy.max(axis=-1, keepdims=True) + NEAR_THE_PEAK)
    return np.exp(weights @ np.log(batches) / weights.sum(axis=-1))


def scaling(factors: list[float], batches: tuple[int, ...], accuracy: Array) -> Numbers:
    """Fit best batch ∝ factorᵖ to accuracies indexed by seed, factor and batch size."""
    x = np.log(factors) - np.log(factors).mean()
    exponent = interval(accuracy, combine=lambda a: np.log(best_batch(batches, a)) @ x / (x @ x))
    low, high = exponent[1] - 1, exponent[2] - 1
    holds, fails = max(-low, high) < TOLERANCE, max(low, -high) > TOLERANCE
    peaks = interval(accuracy)[0].argmax(axis=-1)
    return {
        "factors": factors,
        "batches": batches,
        "best_batch": interval(accuracy, combine=lambda a: best_batch(batches, a)),
        "peak_is_interior": (peaks > 0) & (peaks < len(batches) - 1),
        "exponent": exponent,
        "verdict": "reproduced" if holds else "not reproduced" if fails else "partly",
    }


def compute(run: Run) -> Numbers:
    p = QUICK if run.quick else Protocol()
    full, seeds = Task(p.time, p.width), run.seeds(p.seeds)
    small, large = replace(full, batch=p.small_batch), replace(full, width=p.large_width)
    gap = {
        "full": full,
        "small": small,
        "weight_noise": replace(full, weight_noise=p.weight_noise),
        "full_decay": replace(full, decay=p.decay),
        "small_decay": replace(small, decay=p.decay),
    }
    studies: dict[str, dict[Any, Any]] = {
        "rate": {rate: replace(full, rate=rate) for rate in p.rates},
        "momentum": {round(1 / (1 - m), 9): replace(full, momentum=m) for m in p.momenta},
        "size": {n: replace(full, n_examples=n) for n in p.sizes},
        "size_large": {n: replace(large, n_examples=n) for n in p.large_sizes},
    }
    batches = {name: p.size_batches if "size" in name else p.batches for name in studies}
    curves = {
        (name, factor): [replace(arm, batch=batch) for batch in batches[name]]
        for name, study in studies.items()
        for factor, arm in study.items()
    }
    done = run.repeat(train, sum(curves.values(), list(gap.values())), seeds, "runs")

    def scores(curve: list[Task]) -> Numbers:
        return stack([stack(done[arm]) for arm in curve], axis=1)

    data = {  # by seed, factor and batch size
        name: stack([scores(curves[name, factor]) for factor in study], axis=1)
        for name, study in studies.items()
    }
    data["gap"] = {name: stack(done[arm]) for name, arm in gap.items()}
    right = {name: arm["test_accuracy"] for name, arm in data["gap"].items()}
    gains = {
        "small": right["small"] - right["full"],
        "weight_noise": right["weight_noise"] - right["full"],
        "small_decay": right["small_decay"] - right["full_decay"],
    }
    gains["narrowing"] = gains["small"] - gains["small_decay"]
    statistics = {
        "arms": {
            name: {score: interval(values) for score, values in arm.items()}
            for name, arm in data["gap"].items()
        },
        "gains": {name: interval(gain) for name, gain in gains.items()},
        "scaling": {
            name: scaling(list(study), batches[name], data[name]["test_accuracy"])
            for name, study in studies.items()
        },
    }
    settings = {"protocol": p, "arms": gap, "seeds": seeds}
    return {"settings": settings, "statistics": statistics, "data": data}


def draw(result: Numbers) -> Figure:
    p, statistics = result["settings"]["protocol"], result["statistics"]
    figure, (gap, peaks, sizes, *fits) = style.panels(
        "The generalisation gap", "A best batch for each rate", "And for each training set",
        "Learning rate", "Momentum", "Training-set size", columns=3,
    )  # fmt: skip
    small = f"B = {p['small_batch']}"
    gains = {
        "small": (small, style.COLORS["SGD"]),
        "small_decay": (f"{small},\nboth with\ndecay", style.COLORS["SGD"]),
        "weight_noise": (f"full batch,\nweight noise\nσ = {p['weight_noise']:g}", style.GREEN),
    }
    for x, (name, (_, color)) in enumerate(gains.items()):
        _bars(gap, x, statistics["gains"][name], color=color, marker="o")
    gap.axhline(0, color=style.GREY, linewidth=0.8)
    gap.set_xticks(range(len(gains)), [label for label, _ in gains.values()], fontsize=8)
    gap.set(ylabel="gain over the full batch (points)", xlim=(-0.5, 2.5))

    for axes, name, letter in ((peaks, "rate", "ε"), (sizes, "size", "N")):
        fit = statistics["scaling"][name]
        curves = interval(result["data"][name]["test_accuracy"])
        for i, (factor, middle, low, high) in enumerate(zip(fit["factors"], *curves, strict=True)):
            axes.plot(fit["batches"], middle, f"C{i}-" + "os^D"[i], label=f"{letter} = {factor}")
            style.band(axes, fit["batches"], low, high, f"C{i}")
        tops = curves[0].max(axis=1)
        axes.set(xscale="log", xlabel="batch size B", ylabel="test accuracy (%)")
        axes.set_ylim(tops.min() - 3, tops.max() + 1.5 + 0.25 * np.ptp(tops))
        style.ticks(axes.xaxis, fit["batches"][::2])
        axes.legend(loc="upper left", ncols=2, handlelength=1, columnspacing=1, borderaxespad=0)

    for axes, names, xlabel in zip(
        fits, (["rate"], ["momentum"], ["size", "size_large"]), ("ε", "1/(1 − m)", "N"), strict=True
    ):
        for name, color, marker in zip(names, (style.BLUE, style.VERMILION), "os", strict=False):
            fit = statistics["scaling"][name]
            width = p["large_width" if name == "size_large" else "width"]
            label = "{} units: {:.2f} [{:.2f}, {:.2f}]".format(width, *fit["exponent"])
            _bars(axes, fit["factors"], fit["best_batch"], color=color, marker=marker, label=label)
        fit = statistics["scaling"][names[0]]
        at, best = np.array(fit["factors"]), np.array(fit["best_batch"][0])
        axes.plot(at, at * np.exp(np.log(best / at).mean()), "--", color=style.GREY, linewidth=1)
        axes.set(xscale="log", yscale="log", xlabel=xlabel, ylabel="best batch size", ylim=(4, 300))
        style.ticks(axes.xaxis, fit["factors"])
        style.ticks(axes.yaxis, [5, 10, 20, 50, 100])
        axes.legend(loc="upper left", handlelength=1, borderaxespad=0.1)
    style.note(
        figure,
        f"Interquartile means over {p['seeds']} seeds; bands and bars are 95% bootstrap intervals. "
        "Unless varied, ε = 0.1, m = 0.9 and N = 500.\nCurves leave (b) and (c) where training "
        "breaks down. Legends in (d) to (f) give fitted exponents; dashes have the paper's, 1.",
    )
    return figure


def _bars(axes: Axes, x: Any, estimate: list[Any], **look: Any) -> None:
    middle, low, high = estimate
    axes.plot(x, middle, **look)
    axes.vlines(x, low, high, color=look["color"], linewidth=1)
