"""Smith & Le's evidence for logistic regression on zeros and ones, with true and random labels.

Every evidence is given as R = log p(y) + n log 2, its log ratio to that of tossing a coin.
A claim holds if it does so on every split of the data:

- Memorising: under the weakest prior both labellings are fitted without error, and test accuracy
  is over 0.98 for the true labels and within 0.06 of chance for the random ones.
- Telling them apart: Laplace's highest R is over 40 for the true labels, under 1 for the random.
- Tracking: the rank correlation over priors of −R with the test cross-entropy is over 0.7.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from blr_ref import Linear, Risk, datasets
from blr_ref._base.types import Array
from blr_ref.analysis.evidence import importance_evidence, laplace_evidence
from blr_ref.figures import style
from blr_ref.figures.making import Run
from blr_ref.figures.results import Numbers
from blr_ref.figures.smith_le._logistic import anneal, best_diagonal, best_full
from blr_ref.figures.summaries import interval, stack

LABELS = ("true", "random")
TRUSTED = 100  # effective draws, below which plain importance sampling is drawn hollow


@dataclass(frozen=True)
class Protocol:
    splits: int = 10
    n_train: int = 100
    precisions: tuple[float, ...] = (1e4, 1e3, 1e2, 10.0, 1.0, 0.1, 1e-2, 1e-3, 1e-4)
    draws: int = 20000
    chains: int = 100
    temperatures: int = 400


QUICK = Protocol(2, 100, (1e4, 1e2, 1.0, 1e-2), draws=1000, chains=20, temperatures=30)


@dataclass(frozen=True)
class Task:
    protocol: Protocol
    labels: str
    seed: int = 0


def _split(task: Task) -> list[tuple[Array, Array]]:
    """The training and test sets. Both labellings of one seed share their images."""
    (images, digit), rng = datasets.digits(), np.random.default_rng(task.seed)
    rows, n = rng.permutation(np.flatnonzero(digit <= 1)), task.protocol.n_train
    X = images[rows]
    y = digit[rows] if task.labels == "true" else 1.0 * rng.integers(2, size=len(rows))
    return [(X[:n], y[:n]), (X[n:], y[n:])]


def _risk(X: Array, y: Array, delta: float) -> Risk:
    return Risk(Linear(X.shape[1]), X, y, likelihood="logistic", prior_precision=delta)


def fit(task: Task) -> Numbers:
    """The minimum and Laplace's evidence for each prior, each found from the one before."""
    (train, test), mean, rows = _split(task), None, []
    for delta in task.protocol.precisions:
        laplace = laplace_evidence(_risk(*train, delta), mean)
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


def estimate(task: Task) -> Numbers:
    """The two bounds and the two sampled estimates for each prior."""
    (train, _), p, rows = _split(task), task.protocol, []
    rng, coin = np.random.default_rng([task.seed, 1]), -p.n_train * np.log(2)
    for delta in p.precisions:
        risk = _risk(*train, delta)
        q, bound = best_full(risk)
        row = {"full": bound - coin, "diagonal": best_diagonal(risk, q)[1] - coin}
        for name, sampled in (
            ("importance", importance_evidence(q, risk, n_samples=p.draws, rng=rng)),
            ("annealed", anneal(risk, q, p.chains, p.temperatures, rng)),
        ):
            row[name] = sampled.log_evidence - coin
            row[f"{name}_effective"] = sampled.effective_sample_size
        rows.append(row)
    return stack(rows)


def _scores(fits: Numbers, precisions: tuple[float, ...]) -> Numbers:
    """One number a split for each statistic."""
    from scipy.stats import spearmanr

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


def compute(run: Run) -> Numbers:
    p = QUICK if run.quick else Protocol()
    seeds = run.seeds(p.splits)
    done = run.repeat(fit, [Task(p, labels) for labels in LABELS], seeds, "fits")
    fits = {task.labels: stack(results) for task, results in done.items()}
    first = run.sweep(estimate, [Task(p, labels, seeds[0]) for labels in LABELS], "estimates")
    scores = {labels: _scores(fits[labels], p.precisions) for labels in LABELS}
    statistics = {
        labels: {
            key: {"interval": interval(values), "range": [values.min(), values.max()]}
            for key, values in scores[labels].items()
        }
        for labels in LABELS
    }
    return {
        "settings": {"protocol": p, "seeds": seeds},
        "statistics": statistics | {"splits_passing": _splits_passing(*scores.values())},
        "data": {"fits": fits, "first_split": dict(zip(LABELS, first, strict=True))},
    }


def draw(result: Numbers) -> Figure:
    p, data = result["settings"]["protocol"], result["data"]
    figure, axes = style.panels(
        "Accuracy", "Test cross-entropy", "Laplace's evidence",
        "Estimates: true labels", "Estimates: random labels", "Effective sample size",
        columns=3,
    )  # fmt: skip
    accuracy, loss, evidence, *estimates, effective = axes
    deltas, colors = np.array(p["precisions"]), (style.BLUE, style.VERMILION)
    for labels, color, marker, panel in zip(LABELS, colors, "os", estimates, strict=True):
        fits, first = data["fits"][labels], data["first_split"][labels]
        for where, key, line, label in (
            (accuracy, "train_accuracy", "--", f"{labels}, train"),
            (accuracy, "test_accuracy", f"-{marker}", f"{labels}, test"),
            (loss, "test_cross_entropy", f"-{marker}", f"{labels} labels"),
            (evidence, "laplace", f"-{marker}", f"{labels} labels"),
        ):
            middle, low, high = interval(fits[key])
            where.plot(deltas, middle, line, color=color, label=label, markersize=3)
            style.band(where, deltas, low, high, color)
        panel.plot(deltas, fits["laplace"][0], color=color, label="Laplace")
        panel.plot(deltas, first["full"], "--", color=style.GREEN, label="bound, full")
        panel.plot(deltas, first["diagonal"], ":", color=style.PURPLE, label="bound, diagonal")
        dots: dict[str, Any] = {"color": style.BLACK, "linestyle": "none", "marker": "o"}
        sampled = np.array(first["importance"])
        trusted = np.array(first["importance_effective"]) >= TRUSTED
        panel.plot(deltas[trusted], sampled[trusted], label="importance", **dots)
        panel.plot(deltas[~trusted], sampled[~trusted], mfc="none", **dots)
        panel.plot(deltas, first["annealed"], "x", color=style.ORANGE, label="annealed")
        for key, line in (("importance", f"-{marker}"), ("annealed", ":x")):
            sizes, label = first[f"{key}_effective"], f"{labels}, {key}"
            effective.plot(deltas, sizes, line, color=color, label=label, markersize=3)
    accuracy.set(ylabel="share of labels predicted", ylim=(0.15, 1.03))
    loss.set(ylabel="nats an image", yscale="log")
    loss.axhline(np.log(2), color=style.GREY, linewidth=0.8)
    effective.set(ylabel=f"of {p['draws']:,} draws or {p['chains']} chains", yscale="log")
    for panel in (evidence, *estimates):
        panel.set_ylabel("log evidence ratio")
        panel.axhline(0, color=style.GREY, linewidth=0.8)
    for panel in axes:
        panel.set(xscale="log", xlabel="prior precision δ")
        panel.legend(fontsize=7)
    style.note(
        figure,
        f"(a) to (c): interquartile means over {p['splits']} splits, with 95% bootstrap bands. "
        "(d) to (f): the first split.\nRatios are to tossing a coin, which grey lines mark. "
        f"Hollow dots rest on fewer than {TRUSTED} effective draws.",
    )
    return figure
