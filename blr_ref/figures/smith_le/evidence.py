"""Smith & Le's evidence for logistic regression on zeros and ones, with true and random labels.

Every evidence is given as R = log p(y) + n log 2, its log ratio to that of tossing a coin.
A claim holds if it does so on every split of the data:

- Memorising: under the weakest prior both labellings are fitted without error, and test accuracy
  is over 0.98 for the true labels and within 0.06 of chance for the random ones.
- Telling them apart: Laplace's highest R is over 40 for the true labels, under 1 for the random.
- Tracking: the rank correlation over priors of −R with the test cross-entropy is over 0.7.
"""

from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes

import blr_ref as blr
from blr_ref._base.types import Array, Function
from blr_ref.figures import style
from blr_ref.figures.making import Run
from blr_ref.figures.results import Numbers
from blr_ref.figures.smith_le._logistic import anneal, best_diagonal, best_full
from blr_ref.figures.study import Panel
from blr_ref.figures.summaries import interval, stack

LABELS = ("true", "random")
LOOKS = ((style.BLUE, "o"), (style.VERMILION, "s"))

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


def check(settings: Numbers) -> None:
    p = settings["protocol"]
    if len(p["precisions"]) < 2 or (np.diff(p["precisions"]) >= 0).any():
        raise ValueError(
            f"protocol.precisions must be two or more falling values, not {p['precisions']}."
        )
    if p["n_train"] >= 1000:
        raise ValueError(
            "protocol.n_train must be under 1000, to leave some zeros and ones for testing, "
            f"not {p['n_train']}."
        )


@dataclass(frozen=True)
class Task:
    protocol: Numbers
    labels: str
    seed: int


def _split(task: Task) -> list[tuple[Array, Array]]:
    """The training and test sets. Both labellings of one seed share their images."""
    (images, digit), rng = blr.datasets.digits(), np.random.default_rng(task.seed)
    rows, n = rng.permutation(np.flatnonzero(digit <= 1)), task.protocol["n_train"]
    X = images[rows]
    y = digit[rows] if task.labels == "true" else 1.0 * rng.integers(2, size=len(rows))
    return [(X[:n], y[:n]), (X[n:], y[n:])]


def _risk(X: Array, y: Array, delta: float) -> blr.Risk:
    return blr.Risk(blr.Linear(X.shape[1]), X, y, likelihood="logistic", prior_precision=delta)


def fit(task: Task) -> Numbers:
    """The minimum and Laplace's evidence for each prior, each found from the one before."""
    (train, test), mean, rows = _split(task), None, []
    for delta in task.protocol["precisions"]:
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


def estimate(task: Task) -> Numbers:
    """The two bounds and the two sampled estimates for each prior."""
    (train, _), p, rows = _split(task), task.protocol, []
    rng, coin = np.random.default_rng([task.seed, 1]), -p["n_train"] * np.log(2)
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


def compute(settings: Numbers, run: Run) -> Numbers:
    p = settings["protocol"]
    seeds = run.seeds(p["splits"])
    fits = {
        labels: stack(run.sweep(fit, [Task(p, labels, seed) for seed in seeds], f"{labels} labels"))
        for labels in LABELS
    }
    first = run.sweep(estimate, [Task(p, labels, seeds[0]) for labels in LABELS], "estimates")
    scores = {labels: _scores(fits[labels], p["precisions"]) for labels in LABELS}
    statistics = {
        labels: {
            key: {"interval": interval(values), "range": [values.min(), values.max()]}
            for key, values in scores[labels].items()
        }
        for labels in LABELS
    }
    return {
        "statistics": statistics | {"splits_passing": _splits_passing(*scores.values())},
        "data": {"fits": fits, "first_split": dict(zip(LABELS, first, strict=True))},
    }


def _curves(axes: Axes, result: Numbers, key: str, line: str = "-", name: str = "labels") -> None:
    """One of the fits' scores against the prior, for both labellings."""
    deltas = result["settings"]["protocol"]["precisions"]
    for labels, (color, marker) in zip(LABELS, LOOKS, strict=True):
        middle, low, high = interval(result["data"]["fits"][labels][key])
        look = line + marker if line == "-" else line
        axes.plot(deltas, middle, look, color=color, label=f"{labels} {name}")
        style.band(axes, deltas, low, high, color)
    axes.set(xscale="log", xlabel=r"prior precision $\delta$")


def memorising(axes: Axes, result: Numbers) -> None:
    _curves(axes, result, "train_accuracy", "--", "(train)")
    _curves(axes, result, "test_accuracy", "-", "(test)")
    axes.set(ylabel="accuracy", ylim=(0.2, 1.03))
    axes.legend(loc="lower center", ncols=2, columnspacing=1, borderaxespad=0)


def ratio(axes: Axes, result: Numbers) -> None:
    _curves(axes, result, "laplace")
    axes.axhline(0, color=style.GREY, linewidth=0.8)
    axes.set_ylabel("log evidence ratio")
    axes.legend(loc="lower right")


def generalising(axes: Axes, result: Numbers) -> None:
    _curves(axes, result, "test_cross_entropy")
    axes.axhline(np.log(2), color=style.GREY, linewidth=0.8)
    axes.set(ylabel="test cross-entropy", yscale="log")
    axes.legend(loc="upper right")


def shortfall(axes: Axes, result: Numbers) -> None:
    deltas, data = result["settings"]["protocol"]["precisions"], result["data"]
    for labels, (color, marker) in zip(LABELS, LOOKS, strict=True):
        laplace, annealed = (
            data["fits"][labels]["laplace"][0],
            data["first_split"][labels]["annealed"],
        )
        error = np.subtract(laplace, annealed)
        axes.plot(deltas, error, color=color, marker=marker, label=f"{labels} labels")
    axes.axhline(0, color=style.GREY, linewidth=0.8)
    axes.set(xscale="log", xlabel=r"prior precision $\delta$", ylabel="error in log evidence")
    axes.legend(loc="lower right")


def _caption(text: str) -> Function:
    return lambda result: text.format(**result["settings"]["protocol"])


_BANDS = " 95% bands, {splits} splits."
PANELS = (
    Panel(
        "Can it memorise random labels?",
        memorising,
        _caption("Logistic regression on {n_train} zeros and ones." + _BANDS),
    ),
    Panel(
        "Can the evidence tell?",
        ratio,
        _caption("Laplace's evidence over that of tossing a coin." + _BANDS),
    ),
    Panel(
        "Does the test loss agree?",
        generalising,
        _caption("Nats an image; grey is tossing a coin." + _BANDS),
    ),
    Panel(
        "How good is Laplace's estimate?",
        shortfall,
        _caption(
            "Laplace less annealed importance sampling ({chains} chains), on the first split."
        ),
    ),
)
