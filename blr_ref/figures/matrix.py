"""K-FAC, Shampoo, SOAP, Muon and EVON beside Adam and IVON, on digits with some classes unseen."""

from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from scipy import special, stats

import blr_ref as blr
from blr_ref._base.types import Array
from blr_ref.algorithms import adam, evon, ivon, kfac, muon, shampoo, soap
from blr_ref.figures import marks, style
from blr_ref.figures.study import Findings, Numbers, Panel, Requirements, Result, Run, Study
from blr_ref.figures.summaries import each, mean_and_error, stack

_METHODS = {"Adam": adam, "Shampoo": shampoo, "SOAP": soap, "Muon": muon}
_METHODS |= {"IVON": ivon, "K-FAC": kfac, "EVON": evon}  # These three average over q.
_PAIRS = [*((name, "Adam") for name in _METHODS if name != "Adam"), ("EVON", "IVON")]
_LEVEL = 1 - 0.05 / len(_PAIRS)  # Bonferroni

SETTINGS: Numbers = {"seen_classes": 7, "width": 32, "prior_precision": 1.0, "steps": 1000}
SETTINGS |= {"batch_size": 100, "rhos": [0.01, 0.03, 0.1, 0.3, 1.0, 3.0], "extensions": 6}
SETTINGS |= {"tuning_seeds": 3, "seeds": 10, "predictive_samples": 64}
QUICK: Numbers = {"width": 8, "steps": 25, "rhos": [0.03, 0.3], "extensions": 0}
QUICK |= {"tuning_seeds": 1, "seeds": 3, "predictive_samples": 8}


def requirements(s: Numbers) -> Requirements:
    yield "seen_classes", 3 <= s["seen_classes"] <= 9, "from 3 to 9"
    rows = 300 * s["seen_classes"]
    yield "batch_size", s["batch_size"] <= rows, f"at most the training rows ({rows})"
    yield "seeds", s["seeds"] >= 2, "2 or more to give a spread"
    yield "extensions", s["extensions"] >= 0, "0 or more"


def split(seen_classes: int, seed: int) -> list[Any]:
    """Training, validation and test rows (60, 15 and 25%) at 7 × 7, then the unseen images."""
    X, y = blr.datasets.digits()
    X = X.reshape(-1, 7, 2, 7, 2).mean(axis=(2, 4)).reshape(-1, 49)
    seen = np.random.default_rng(seed).permutation(np.flatnonzero(y < seen_classes))
    parts = np.split(seen, [300 * seen_classes, 375 * seen_classes])
    return [*((X[rows], y[rows]) for rows in parts), X[y >= seen_classes]]


def decaying(algorithm: Any, *problem: Any, steps: int, rho: float, **options: Any) -> Any:
    """Run with a rate that falls from rho to zero, so that `compare` tunes its start."""
    return algorithm(*problem, steps=steps, rho=lambda t: rho * (1 - t / steps), **options)


def auroc(seen: Array, unseen: Array) -> float:
    """The chance that an unseen class's prediction has more entropy than a seen class's."""
    entropies = (special.entr(p).sum(axis=1) for p in (unseen, seen))
    return float(stats.mannwhitneyu(*entropies).statistic / (len(seen) * len(unseen)))


def _doubt(seen: Array, unseen: Array, draws: int, result: Any) -> float:
    return auroc(*(result.predict(X, n_samples=draws) for X in (seen, unseen)))


def compute(s: Numbers, run: Run) -> Findings:
    for_rows, for_runs = run.seeds(2)
    train, validation, test, unseen = split(s["seen_classes"], for_rows)
    model = blr.MLP([49, s["width"], s["seen_classes"]])
    shared = ("steps", "batch_size", "seeds", "tuning_seeds", "extensions", "predictive_samples")
    study = blr.compare(
        {name: partial(decaying, algorithm) for name, algorithm in _METHODS.items()},
        blr.Risk(model, *train, likelihood="softmax", prior_precision=s["prior_precision"]),
        validation=validation, test=test, grids={"rho": s["rhos"]}, records=1, rng=for_runs,
        keep=partial(_doubt, test[0], unseen, s["predictive_samples"]),
        jobs=run.jobs, executor=run.executor, checkpoints=run.checkpoints, progress=run.progress,
        **{key: s[key] for key in shared},
    )  # fmt: skip
    scores = {m: study.scores[m] | {"auroc": np.array(study.kept[m], float)} for m in _METHODS}
    differences = {}
    for a, b in _PAIRS:
        gap = mean_and_error(scores[a]["auroc"] - scores[b]["auroc"])
        half = stats.t.ppf((1 + _LEVEL) / 2, s["seeds"] - 1) * gap["standard_error"]
        found = {k: study.difference(a, b, k, level=_LEVEL)[:3] for k in ("log_loss", "ece")}
        differences[f"{a} − {b}"] = found | {"auroc": gap["mean"] + half * np.array([0, -1, 1])}
    statistics = {"scores": each(mean_and_error, scores), "differences": differences}
    statistics |= {"best": study.best, "diverged": each(np.sum, study.diverged)}
    statistics["bracketed"] = {name: found.bracketed for name, found in study.tuning.items()}
    tuning = {
        name: stack([{"rho": rho, "log_loss": loss} for rho, loss in found.by_rho.items()])
        for name, found in study.tuning.items()
    }
    return statistics, {"tuning": tuning, "scores": scores}


def _draw_tuning(axes: Axes, result: Result) -> str:
    for name, line in result.data["tuning"].items():
        axes.plot(line["rho"], np.array(line["log_loss"], float), label=name, **_LOOKS[name])
    least = min(np.nanmin(line.get_ydata()) for line in axes.lines)
    axes.set(xscale="log", ylim=(0.9 * least, 3 * least))
    marks.label(axes, r"first rate $\rho$", "validation log loss", "upper right", handlelength=1)
    return f"Means of {result.settings['tuning_seeds']} seeds; a rate that diverged has no point."


def _draw_differences(score: str, label: str, axes: Axes, result: Result) -> str:
    differences = result.statistics["differences"]
    for y, (pair, found) in enumerate(differences.items()):
        marks.row(axes, y, found[score], **_LOOKS[pair.split()[0]])
    marks.name_rows(axes, list(differences))
    axes.axvline(0, **marks.GUIDE)
    axes.set_xlabel(f"difference in {label}")
    axes.locator_params(axis="x", nbins=5)
    over = f"{result.settings['seeds']} seeds" + " and the test rows" * (score != "auroc")
    return f"Paired intervals over {over}, at 95% for the seven together."


_LOOKS = style.LOOKS | {
    "Shampoo": {"color": style.ORANGE, "marker": "s"},
    "SOAP": {"color": style.GREEN, "marker": "^"},
    "Muon": {"color": style.BLACK, "marker": "v"},
    "K-FAC": {"color": style.SKY, "marker": "X"},
    "EVON": {"color": style.BLUE, "marker": "o"},
}
PANELS = (
    Panel("Tuning the rate", _draw_tuning),
    Panel("Log loss: left is better", partial(_draw_differences, "log_loss", "test log loss")),
    Panel("Calibration: left is better", partial(_draw_differences, "ece", "calibration error")),
    Panel("Unseen digits: right is better", partial(_draw_differences, "auroc", "entropy's AUROC")),
)
STUDY = Study(SETTINGS, QUICK, compute, PANELS, requirements, any_sign=["extensions"])
