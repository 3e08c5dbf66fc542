"""Smith & Le: small batches generalise better, and the best batch size is B ∝ εN/(1 − m).

Each claim is one part of the study, which trains the networks of `_network` and judges them:

- A gain is reproduced if its 95% interval lies above 0.
- The best batch size is the mean of log B, weighted by how far accuracy exceeds its peak less half
  a point, because the arg max is jumpy. A fit's arms share a grid, which favours no exponent.
- An exponent is reproduced if its interval lies within 1 ± 0.35, not reproduced if the interval
  lies wholly outside, and otherwise partly.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from blr_ref._base.types import Array
from blr_ref.figures.smith_le._batch_panels import PANELS, TOLERANCE
from blr_ref.figures.smith_le._network import (
    Task,
    train,
    train_as_data_arrives,
    train_with_evidence,
)
from blr_ref.figures.study import (
    Findings,
    Numbers,
    Requirements,
    Run,
    Study,
)
from blr_ref.figures.summaries import each, interval, stack

NEAR_THE_PEAK = 0.5
NOT_REPRODUCED = "not reproduced at this scale"

SETTINGS = {
    "protocol": {
        "seeds": 5,
        "time": 1000.0,  # steps · ε/(1 − m)
        "width": 100,
        "n_examples": 500,
        "rate": 0.1,
        "momentum": 0.9,
        "small_batch": 13,
        "decay": 1e-3,
        "weight_noise": 0.15,
        "batches": [5, 8, 13, 20, 32, 50, 80, 128, 200],
        "rates": [0.05, 0.1, 0.2, 0.4],
        "momenta": [0.8, 0.9, 0.95, 0.975],
        "size_batches": [5, 8, 13, 20, 32, 50, 80],  # where N varies
        "sizes": [250, 500, 1000, 2000],
        "large_width": 400,
        "large_sizes": [250, 2000],
        "budgets": [300.0, 1000.0, 3000.0, 10000.0],  # times
        "budget_sizes": [250, 2000],
        "evidence_batches": [8, 13, 20, 50, 128, 500],
    }
}
QUICK = {
    "protocol": {
        "seeds": 2, "time": 400.0, "width": 20, "small_batch": 40,
        "batches": [4, 13, 40, 128], "rates": [0.1, 0.4], "momenta": [0.9, 0.975],
        "size_batches": [4, 13, 40], "sizes": [250, 500], "large_width": 40,
        "large_sizes": [250, 500], "budgets": [100.0, 400.0], "budget_sizes": [250, 500],
        "evidence_batches": [20, 128],
    }
}  # fmt: skip


def requirements(s: Numbers) -> Requirements:
    p = s["protocol"]
    for name, value in p.items():
        rising = not isinstance(value, list) or (len(value) > 1 and all(np.diff(value) > 0))
        yield f"protocol.{name}", rising, "two or more rising values"
    for name in ("momentum", "momenta"):
        yield f"protocol.{name}", 0 <= np.min(p[name]) <= np.max(p[name]) < 1, "from 0 to under 1"
    fewest = min(p["sizes"] + p["large_sizes"] + p["budget_sizes"])
    for names, most, reason in (
        (["n_examples", "sizes", "large_sizes", "budget_sizes"], 2000, "the rest are for testing"),
        (["batches", "evidence_batches", "small_batch"], p["n_examples"], "protocol.n_examples"),
        (["size_batches", "small_batch"], fewest, "the smallest training set"),
    ):
        for name in names:
            yield f"protocol.{name}", np.max(p[name]) <= most, f"at most {most} ({reason})"


def compute(settings: Numbers, run: Run) -> Findings:
    p = settings["protocol"]
    full = Task(p["time"], p["width"], p["n_examples"], p["n_examples"], p["rate"], p["momentum"])
    parts = [part(p, full, run) for part in (gap, scalings, budgets, evidence, arrival)]
    statistics = {key: value for quoted, _ in parts for key, value in quoted.items()}
    return statistics, {key: value for _, plotted in parts for key, value in plotted.items()}


def gap(p: Numbers, full: Task, run: Run) -> Findings:
    """Do small batches beat the full one, less so with decay? Does weight noise do the same?"""
    small = replace(full, batch=p["small_batch"])
    arms = {
        "full": full,
        "small": small,
        "weight_noise": replace(full, weight_noise=p["weight_noise"]),
        "full_decay": replace(full, decay=p["decay"]),
        "small_decay": replace(small, decay=p["decay"]),
    }
    calls = {name: partial(train, arm) for name, arm in arms.items()}
    data = each(stack, run.repeat(calls, run.seeds(p["seeds"]), "gap"))
    right = {name: scores["test_accuracy"] for name, scores in data.items()}
    gains = {
        "small": right["small"] - right["full"],
        "weight_noise": right["weight_noise"] - right["full"],
        "small_decay": right["small_decay"] - right["full_decay"],
    }
    gains["narrowing"] = gains["small"] - gains["small_decay"]
    return each(interval, {"arms": data, "gains": gains}), {"gap": data}


def scalings(p: Numbers, full: Task, run: Run) -> Findings:
    """How does the best batch size grow with ε, 1/(1 − m) and N?"""
    large = replace(full, width=p["large_width"])
    studies = {
        "rate": {rate: replace(full, rate=rate) for rate in p["rates"]},
        "momentum": {round(1 / (1 - m), 9): replace(full, momentum=m) for m in p["momenta"]},
        "size": {n: replace(full, n_examples=n) for n in p["sizes"]},
        "size_large": {n: replace(large, n_examples=n) for n in p["large_sizes"]},
    }
    fits, data = {}, {}
    for name, arms in studies.items():
        batches = p["size_batches" if "size" in name else "batches"]
        data[name] = _curves(list(arms.values()), batches, p, run, name)
        fits[name] = scaling(list(arms), batches, data[name]["test_accuracy"])
    return {"scaling": fits}, data


def budgets(p: Numbers, full: Task, run: Run) -> Findings:
    """Does the exponent in N approach 1 with shorter or longer training?"""
    sizes, batches, data = p["budget_sizes"], p["size_batches"], []
    for time in p["budgets"]:
        arms = [replace(full, time=time, n_examples=n) for n in sizes]
        data.append(_curves(arms, batches, p, run, f"time {time:g}"))
    fits = [scaling(sizes, batches, scores["test_accuracy"]) for scores in data]
    return {"budgets": fits}, {"budgets": data}


def evidence(p: Numbers, full: Task, run: Run) -> Findings:
    """Does the batch size that tests best have more evidence than the largest, and the most?"""
    arms = [replace(full, batch=batch, decay=p["decay"]) for batch in p["evidence_batches"]]
    calls = [partial(train_with_evidence, arm) for arm in arms]
    data = run.table(calls, run.seeds(p["seeds"]), "evidence")
    data["log_evidence"] = data["log_occam_factor"] - data["cost"]
    return {"evidence": agreement(p["evidence_batches"], data)}, {"evidence": data}


def agreement(batches: Sequence[int], scores: Numbers) -> Numbers:
    """Compare evidence with test accuracy, both by seed and batch size, as paired gains."""
    gains = each(lambda values: interval(values - values[:, -1:]), scores)
    by_test, by_evidence = (gains[key][0].argmax() for key in ("test_accuracy", "log_evidence"))
    more, most = gains["log_evidence"][1][by_test] > 0, by_test == by_evidence
    return {
        "over_largest": gains,
        "best_by_test": batches[by_test],
        "best_by_evidence": batches[by_evidence],
        "verdict": "reproduced" if more and most else "partly" if more else NOT_REPRODUCED,
    }


def arrival(p: Numbers, full: Task, run: Run) -> Findings:
    """As data arrives, does a batch that grows with N beat keeping its first size, and its last?"""
    sizes = p["sizes"]
    grown = [round(p["small_batch"] * n / sizes[0]) for n in sizes]
    plans = [grown, grown[:1] * len(sizes), grown[-1:] * len(sizes)]
    arms = [replace(full, arrivals=tuple(zip(sizes, plan, strict=True))) for plan in plans]
    calls = [partial(train_as_data_arrives, arm) for arm in arms]
    data = run.table(calls, run.seeds(p["seeds"]), "arrival")  # by seed, plan and stage
    right = data["test_accuracy"]
    gains = each(interval, {"first": right[:, 0] - right[:, 1], "last": right[:, 0] - right[:, 2]})
    wins = sum(int(low[-1] > 0) for _, low, _ in gains.values())
    verdict = (NOT_REPRODUCED, "partly", "reproduced")[wins]
    found = {"batches": grown, "gain_over": gains, "verdict": verdict}
    return {"arrival": found}, {"arrival": data}


def best_batch(batches: Sequence[int], accuracy: Array) -> Array:
    """The centre of the peak of each curve along the last axis."""
    weights = np.maximum(0, accuracy - accuracy.max(axis=-1, keepdims=True) + NEAR_THE_PEAK)
    return np.exp(weights @ np.log(batches) / weights.sum(axis=-1))


def scaling(factors: Sequence[float], batches: Sequence[int], accuracy: Array) -> Numbers:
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
        "verdict": "reproduced" if holds else NOT_REPRODUCED if fails else "partly",
    }


def _curves(arms: list[Task], batches: list[int], p: Numbers, run: Run, label: str) -> Numbers:
    """Each score, by seed, arm and batch size."""
    calls = [partial(train, replace(arm, batch=batch)) for arm in arms for batch in batches]
    scores = run.table(calls, run.seeds(p["seeds"]), label)
    return each(lambda values: values.reshape(-1, len(arms), len(batches)), scores)


STUDY = Study(
    SETTINGS, QUICK, compute, PANELS, requirements, ["protocol.momentum", "protocol.momenta"]
)
