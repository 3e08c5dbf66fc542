"""Smith & Le's evidence for logistic regression on zeros and ones, with true and random labels.

Every evidence is given as R = log p(y) + n log 2, its log ratio to that of tossing a coin.
A claim holds if it does so on every split of the data:

- Memorising: under the weakest prior both labellings are fitted without error, and test accuracy
  is over 0.98 for the true labels and within 0.06 of chance for the random ones.
- Telling them apart: Laplace's highest R is over 40 for the true labels, under 1 for the random.
- Tracking: the rank correlation over priors of −R with the test cross-entropy is over 0.7.
"""

from functools import partial

import numpy as np
from matplotlib.axes import Axes
from scipy.stats import spearmanr

import blr_ref as blr
from blr_ref._base.types import Array
from blr_ref.figures import marks, style
from blr_ref.figures.smith_le._logistic import anneal, best_diagonal, best_full
from blr_ref.figures.study import (
    Findings,
    Numbers,
    Panel,
    Requirements,
    Result,
    Run,
    Study,
)
from blr_ref.figures.summaries import each, interval, stack

LABELS = {"true": style.FIRST, "random": style.SECOND}

SETTINGS = {
    "protocol": {
        "splits": 10,
        "n_train": 100,
        "precisions": [1e4, 1e3, 1e2, 10.0, 1.0, 0.1, 1e-2, 1e-3, 1e-4],
        "draws": 20000,  # for importance sampling
        "chains": 100,  # for annealing
        "temperatures": 400,
    }
}
QUICK = {
    "protocol": {
        "splits": 2, "precisions": [1e4, 1e2, 1.0, 1e-2],
        "draws": 1000, "chains": 20, "temperatures": 30,
    }
}  # fmt: skip


def requirements(s: Numbers) -> Requirements:
    deltas, n = s["protocol"]["precisions"], s["protocol"]["n_train"]
    falling = len(deltas) > 1 and all(np.diff(deltas) < 0)
    yield "protocol.precisions", falling, "two or more falling values"
    yield "protocol.n_train", n < 1000, "under 1000, to leave some zeros and ones for testing"


def _split(n: int, labels: str, seed: int) -> list[tuple[Array, Array]]:
    """The training and test sets. Both labellings of one seed share their images."""
    (images, digit), rng = blr.datasets.digits(), np.random.default_rng(seed)
    rows = rng.permutation(np.flatnonzero(digit <= 1))
    X, y = images[rows], digit[rows] if labels == "true" else 1.0 * rng.integers(2, size=len(rows))
    return [(X[:n], y[:n]), (X[n:], y[n:])]


def _risk(X: Array, y: Array, delta: float) -> blr.Risk:
    return blr.Risk(blr.Linear(X.shape[1]), X, y, likelihood="logistic", prior_precision=delta)


def fit(p: Numbers, labels: str, seed: int) -> Numbers:
    """The minimum and Laplace's evidence for each prior, each found from the one before."""
    (train, test), mean, rows = _split(p["n_train"], labels, seed), None, []
    for delta in p["precisions"]:
        laplace = blr.laplace_evidence(_risk(*train, delta), mean)
        mean = laplace.q.mean
        row = {
            "laplace": laplace.log_evidence + len(train[1]) * np.log(2),
            "cost": laplace.cost,
            "log_occam_factor": laplace.log_occam_factor,
        }
        for name, (X, y) in (("train", train), ("test", test)):
            risk = _risk(X, y, 0.0)
            row[f"{name}_accuracy"] = np.mean((risk.model(mean, X) > 0) == y)
            row[f"{name}_cross_entropy"] = risk.value(mean) / len(y)
        rows.append(row)
    return stack(rows)


def estimate(p: Numbers, labels: str, seed: int) -> Numbers:
    """The two bounds and the two sampled estimates for each prior."""
    (train, _), rows = _split(p["n_train"], labels, seed), []
    rng, coin = np.random.default_rng([seed, 1]), -p["n_train"] * np.log(2)
    for delta in p["precisions"]:
        risk = _risk(*train, delta)
        q, bound = best_full(risk)
        row = {"full": bound - coin, "diagonal": best_diagonal(risk, q)[1] - coin}
        for name, sampled in (
            ("importance", blr.importance_evidence(q, risk, n_samples=p["draws"], rng=rng)),
            ("annealed", anneal(risk, q, p["chains"], p["temperatures"], rng)),
        ):
            row[name] = sampled.log_evidence - coin
            row[f"{name}_effective"] = sampled.effective_sample_size
        rows.append(row)
    return stack(rows)


def _scores(fits: Numbers, precisions: list[float]) -> Numbers:
    """One number a split for each statistic."""
    R, loss, powers = fits["laplace"], fits["test_cross_entropy"], np.log10(precisions)
    weakest = ("train_accuracy", "test_accuracy", "test_cross_entropy", "laplace")
    return {f"weakest_prior_{key}": fits[key][:, -1] for key in weakest} | {
        "highest_ratio": R.max(axis=1),
        "rank_correlation": np.array([spearmanr(-a, b)[0] for a, b in zip(R, loss, strict=True)]),
        "log10_precision_by_evidence": powers[R.argmax(axis=1)],
        "log10_precision_by_test": powers[loss.argmin(axis=1)],
    }


def _splits_passing(true: Numbers, random: Numbers) -> Numbers:
    def worse(key: str) -> Array:
        return np.minimum(true[key], random[key])

    accuracy = "weakest_prior_test_accuracy"
    predicts = (true[accuracy] > 0.98) & (abs(random[accuracy] - 0.5) < 0.06)
    return {
        "memorises": np.sum((worse("weakest_prior_train_accuracy") == 1) & predicts),
        "accepts_true": np.sum(true["highest_ratio"] > 40),
        "rejects_random": np.sum(random["highest_ratio"] < 1),
        "tracks_test_loss": np.sum(worse("rank_correlation") > 0.7),
    }


def compute(settings: Numbers, run: Run) -> Findings:
    p = settings["protocol"]
    seeds = run.seeds(p["splits"])
    arms = {labels: partial(fit, p, labels) for labels in LABELS}
    fits = each(stack, run.repeat(arms, seeds, "fits"))
    first = run.sweep([partial(estimate, p, labels, seeds[0]) for labels in LABELS], "estimates")
    scores = {labels: _scores(fits[labels], p["precisions"]) for labels in LABELS}
    statistics = each(lambda x: {"interval": interval(x), "range": [x.min(), x.max()]}, scores)
    statistics["splits_passing"] = _splits_passing(*scores.values())
    return statistics, {"fits": fits, "first_split": dict(zip(LABELS, first, strict=True))}


_PRIOR = r"prior precision $\delta$"


def _curves(axes: Axes, result: Result, key: str, name: str = "labels", **line: str) -> str:
    """Draw one of the fits' scores against the prior, and say what the bands are."""
    p = result.settings["protocol"]
    for labels, look in LABELS.items():
        estimate = interval(result.data["fits"][labels][key])
        marks.curve(axes, p["precisions"], estimate, f"{labels} {name}", **look | line)
    axes.set_xscale("log")
    return f"95% bands, {p['splits']} splits."


def _memorising(axes: Axes, result: Result) -> str:
    _curves(axes, result, "train_accuracy", "(train)", linestyle="--", marker="")
    bands = _curves(axes, result, "test_accuracy", "(test)")
    axes.set_ylim(0.2, 1.03)
    marks.label(axes, _PRIOR, "accuracy", "lower center", ncols=2, columnspacing=1, borderaxespad=0)
    n = result.settings["protocol"]["n_train"]
    return f"Logistic regression on {n} zeros and ones. {bands}"


def _ratio(axes: Axes, result: Result) -> str:
    bands = _curves(axes, result, "laplace")
    axes.axhline(0, **marks.GUIDE)
    marks.label(axes, _PRIOR, "log evidence ratio", "lower right")
    return f"Laplace's evidence over that of tossing a coin. {bands}"


def _generalising(axes: Axes, result: Result) -> str:
    bands = _curves(axes, result, "test_cross_entropy")
    axes.axhline(np.log(2), **marks.GUIDE)
    axes.set_yscale("log")
    marks.label(axes, _PRIOR, "test cross-entropy", "upper right")
    return f"Nats an image; grey is tossing a coin. {bands}"


def _shortfall(axes: Axes, result: Result) -> str:
    p, fits, first = result.settings["protocol"], result.data["fits"], result.data["first_split"]
    for labels, look in LABELS.items():
        error = np.subtract(fits[labels]["laplace"][0], first[labels]["annealed"])
        axes.semilogx(p["precisions"], error, label=f"{labels} labels", **look)
    axes.axhline(0, **marks.GUIDE)
    marks.label(axes, _PRIOR, "error in log evidence", "lower right")
    return f"Laplace less annealed importance sampling ({p['chains']} chains), on the first split."


PANELS = (
    Panel("Can it memorise random labels?", _memorising),
    Panel("Can the evidence tell?", _ratio),
    Panel("Does the test loss agree?", _generalising),
    Panel("How good is Laplace's estimate?", _shortfall),
)
STUDY = Study(SETTINGS, QUICK, compute, PANELS, requirements)
