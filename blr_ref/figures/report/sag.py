"""The report's Figure 4: GD, SGD and SAG, each through the rule, on a linear SVM.

The `report` runs have the report's settings, first with the conventions of its authors' code
(derivations/errata.md) and then corrected. Their steps are too short to tell the methods apart,
so the `sound` runs standardise the features and go on until they do.
"""

import warnings
from functools import partial

import numpy as np
from scipy.optimize import minimize

import blr_ref as blr
from blr_ref._base.types import Array
from blr_ref.figures import own_data
from blr_ref.figures.errors import FigureError
from blr_ref.figures.report._sag_panels import PANELS, ROUNDING
from blr_ref.figures.study import (
    Findings,
    Numbers,
    Requirements,
    Run,
    Study,
)
from blr_ref.figures.summaries import stack

SETTINGS: Numbers = {
    "seeds": 5,
    "test_share": 0.25,  # of a user's own rows
    "report": {
        "standardize": False,
        "mean_loss": True,
        "prior_precision": 0.0,
        "start": 1.0,
        "precision": 1e4,
        "batch_size": 10,
        "rho": 0.001,
        "steps": 60_000,
    },
    "sound": {
        "standardize": True,
        "mean_loss": False,
        "prior_precision": 10.0,
        "start": 0.0,
        "precision": 1e4,
        "batch_size": 10,
        "rate": 1.0,  # The step size ρ/precision is rate/L.
        "passes": 250,
    },
}
QUICK: Numbers = {"seeds": 3}  # The time goes into compiling, which shorter runs would not spare.

METHODS = {
    "GD": blr.algorithms.gradient_descent,
    "SGD": blr.algorithms.sgd,
    "SAG": blr.algorithms.sag,
}
VARIANTS = {"at_mean": 0, "sampled": 1}  # The number of draws θ ~ q in each step.


def requirements(s: Numbers) -> Requirements:
    yield "test_share", s["test_share"] < 1, "between 0 and 1"
    yield "report.prior_precision", s["report"]["prior_precision"] >= 0, "0 or more"


def compute(settings: Numbers, run: Run) -> Findings:
    report, sound, seeds = settings["report"], settings["sound"], run.seeds(settings["seeds"])
    X, y = blr.datasets.breast_cancer()
    rho, own, data = report["rho"], run.data, {}
    own_data.refuse_idle(settings, SETTINGS, own)
    if own:
        # The report's ρ suits only its own data. We keep its ratio to the longest safe step.
        rho *= smoothness(X, y, report)
        train, test = own_data.split(own.y, settings["test_share"], np.random.default_rng(seeds))
        X, y = own.X[train], own.y[train]
        rho /= smoothness(X, y, report)
    for name in ("report", "sound"):
        if settings[name]["batch_size"] > len(y):
            raise FigureError(f"{name}.batch_size must be at most the {len(y)} training rows.")

    calls = [partial(trace, X, y, report, m, rho, report["steps"], 1, run.seed) for m in METHODS]
    traces = run.sweep(calls, "the report's settings")
    data["report"] = {
        method: {key: each[key] for key in ("steps", "losses")}
        for method, each in zip(METHODS, traces, strict=True)
    }
    statistics: Numbers = {
        "training_rows": len(y),
        "report_rho": rho,
        "report_first_loss": traces[0]["losses"][0],
        "report_final_loss": {m: curve["losses"][-1] for m, curve in data["report"].items()},
    }
    if not own:
        data["printed"], statistics["printed"] = as_printed(X, y, report, run)

    L, best = smoothness(X, y, sound), minimum(svm(X, y, sound))
    rho = sound["rate"] * sound["precision"] / L
    scores: Numbers = {}
    for variant, n_samples in VARIANTS.items():
        data[variant], scores[variant] = {}, {}
        for method in METHODS:
            per_pass = 1 if method == "GD" else len(y) / sound["batch_size"]
            steps = round(sound["passes"] * per_pass)
            calls = [partial(trace, X, y, sound, method, rho, steps, n_samples, s) for s in seeds]
            by_seed = stack(run.sweep(calls, f"{method}, {variant.replace('_', ' ')}"))
            at = {"steps": by_seed["steps"][0], "passes": by_seed["steps"][0] / per_pass}
            data[variant][method] = at | _spread(by_seed["losses"] - best)
            if own:
                rows = features(own.X[test], sound, like=X)
                right = (blr.Linear(X.shape[1])(by_seed["means"][:, -1], rows) > 0) == own.y[test]
                scores[variant][method] = np.median(right.mean(axis=1))
    if own:
        statistics["test_rows"] = len(test)
        statistics["test_accuracy_of_commoner_class"] = np.mean(own.y[test] == (y.mean() > 0.5))
        statistics["test_accuracy"] = scores
    statistics |= {"seeds": seeds, "minimum": best, "smoothness": L, "sound_rho": rho}
    return statistics | _convergence(data, best), data


def features(X: Array, part: Numbers, like: Array) -> Array:
    return own_data.standardized(X, like) if part["standardize"] else X


def svm(X: Array, y: Array, part: Numbers) -> blr.Risk:
    """The sum of the smoothed hinges (or their mean), plus the prior's penalty."""
    return blr.Risk(
        blr.Linear(X.shape[1]),
        features(X, part, like=X),
        y,
        likelihood="smoothed_hinge",
        prior_precision=part["prior_precision"],
        weight=1 / len(y) if part["mean_loss"] else 1.0,
    )


def smoothness(X: Array, y: Array, part: Numbers) -> float:
    """Return L, the largest curvature of the loss, or twice a batch's along its own rows."""
    # At θ = 0 every margin lies in the hinge's quadratic part, so the curvature is greatest.
    H = svm(X, y, part).hessian(np.zeros(X.shape[1] + 1))
    return float(max(np.linalg.eigvalsh(H)[-1], 2 * np.trace(H) / part["batch_size"]))


def trace(
    X: Array, y: Array, part: Numbers, method: str, rho: float, steps: int, draws: int, seed: int
) -> Numbers:
    """One run's mean and its loss, along the way. `part` is the "report" or "sound" settings."""
    with warnings.catch_warnings():
        if not part["standardize"]:  # That raw columns stall a run is the second panel's point.
            warnings.simplefilter("ignore", UserWarning)
        history = METHODS[method](
            svm(X, y, part),
            np.full(X.shape[1] + 1, part["start"]),
            steps=steps,
            rho=rho,
            precision=part["precision"],
            n_samples=draws,
            rng=seed,
            records=125 if "passes" in part else 300,
            **({} if method == "GD" else {"batch_size": part["batch_size"]}),
        ).history
    return {"steps": history.steps, "means": history.means, "losses": history.losses}


def as_printed(X: Array, y: Array, part: Numbers, run: Run) -> tuple[Numbers, Numbers]:
    """Follow the authors' code: no draws, SGD's steps cut by M/N, and the hinge of Σ yᵢfᵢ."""
    rhos = {method: part["rho"] for method in METHODS}
    rhos["SGD"] *= part["batch_size"] / len(y)
    calls = [partial(trace, X, y, part, m, rhos[m], part["steps"], 0, run.seed) for m in METHODS]
    curves, statistics = {}, {}
    for method, path in zip(METHODS, run.sweep(calls, "as printed"), strict=True):
        z = blr.Linear(X.shape[1])(path["means"], features(X, part, like=X)) @ (2 * y - 1)
        plotted = np.where(z < 0, 0.5 - z, np.maximum(1 - z, 0) ** 2 / 2)
        curves[method] = {"steps": path["steps"], "plotted": plotted, "losses": path["losses"]}
        zero = next(iter(np.flatnonzero(plotted == 0)), None)
        statistics[method] = {
            "first": plotted[0],
            "last": plotted[-1],
            "first_step_at_zero": None if zero is None else path["steps"][zero],
            "true_loss_there": None if zero is None else path["losses"][zero],
        }
    return curves, statistics


def minimum(risk: blr.Risk) -> float:
    """Return ℓ* by SciPy's trust-region method, which owes nothing to the rule."""
    zero, exact = np.zeros(risk.model.n_params), {"jac": risk.gradient, "hess": risk.hessian}
    fit = minimize(risk.value, zero, method="trust-exact", options={"gtol": 1e-8}, **exact)
    if np.linalg.norm(fit.jac) > 1e-6 * max(1.0, float(np.linalg.norm(risk.gradient(zero)))):
        raise FigureError(
            f"the SVM's minimum was not found: {fit.message} "
            "Set sound.standardize to true, or raise sound.prior_precision."
        )
    return float(fit.fun)


def _spread(by_seed: Array) -> Numbers:
    return dict(zip(("low", "median", "high"), np.quantile(by_seed, [0, 0.5, 1], 0), strict=True))


def _convergence(data: Numbers, best: float) -> Numbers:
    statistics: Numbers = {}
    for variant in VARIANTS:
        statistics[f"gap_in_last_tenth_{variant}"] = {
            method: np.median(curve["median"][-max(1, len(curve["median"]) // 10) :])
            for method, curve in data[variant].items()
        }
    statistics["steps_to_gap_below_1"] = {
        method: next(iter(curve["steps"][curve["median"] < 1]), None)
        for method, curve in data["at_mean"].items()
    }
    # A linear rate is a straight line on the log axis, once the first plunge is over.
    linear = data["at_mean"]["SAG"]
    straight = (linear["median"] > 10 * ROUNDING * best) & (linear["passes"] >= 10)
    passes, decades = linear["passes"][straight], np.log10(linear["median"][straight])
    falls = len(passes) > 2 and (slope := np.polyfit(passes, decades, 1)[0]) < 0
    statistics["sag_passes_per_decade"] = -1 / slope if falls else None
    statistics["sag_line_r_squared"] = np.corrcoef(passes, decades)[0, 1] ** 2 if falls else None
    return statistics


STUDY = Study(SETTINGS, QUICK, compute, PANELS, requirements, ["report.start"], takes_data=True)
