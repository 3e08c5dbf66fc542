"""The report's Figure 4: GD, SGD and SAG, each through the rule, on a linear SVM.

The first panel has the report's settings, whose steps are too short to show how the three
differ at the end. The second standardises the features and runs on until they do.
"""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

import blr_ref as blr
from blr_ref._base.types import Array
from blr_ref.algorithms import gradient_descent, sag, sgd
from blr_ref.datasets import breast_cancer
from blr_ref.figures import FigureError, style
from blr_ref.figures.making import Run
from blr_ref.figures.results import Numbers
from blr_ref.figures.summaries import stack

_METHODS: dict[str, Any] = {"GD": gradient_descent, "SGD": sgd, "SAG": sag}
_VARIANTS = {"at_mean": 0, "sampled": 1}  # The number of draws θ ~ q in each step.
_REPORT_RHO = 0.001
_ROUNDING = 1e-12  # Below this, ℓ − ℓ* is rounding error.


@dataclass(frozen=True)
class Problem:
    """The loss is the sum of smoothed hinges (or their mean), plus the prior's penalty."""

    standardize: bool
    mean_loss: bool
    prior_precision: float
    start: float
    precision: float = 1e4
    batch_size: int = 10

    def risk(self) -> blr.Risk:
        X, y = breast_cancer()
        if self.standardize:
            X = (X - X.mean(axis=0)) / X.std(axis=0)
        return blr.Risk(
            blr.Linear(X.shape[1]),
            X,
            y,
            likelihood="smoothed_hinge",
            prior_precision=self.prior_precision,
            weight=1 / len(y) if self.mean_loss else 1.0,
        )


@dataclass(frozen=True)
class Task:
    problem: Problem
    method: str
    rho: float
    steps: int
    n_samples: int
    seed: int = 0


REPORT = Problem(standardize=False, mean_loss=True, prior_precision=0.0, start=1.0)
SOUND = Problem(standardize=True, mean_loss=False, prior_precision=10.0, start=0.0)


def compute(run: Run) -> Numbers:
    steps, passes, n_seeds = (6000, 100, 3) if run.quick else (60_000, 250, 5)
    seeds = run.seeds(n_seeds)
    X, _ = breast_cancer()
    n_rows, zero = len(X), np.zeros(X.shape[1] + 1)
    # At θ = 0 every margin lies in the hinge's quadratic part, so the curvature is greatest.
    smoothness = np.linalg.eigvalsh(SOUND.risk().hessian(zero))[-1]
    rho = SOUND.precision / smoothness
    best = minimum(SOUND.risk(), zero)

    tasks = [Task(REPORT, method, _REPORT_RHO, steps, 1, seeds[0]) for method in _METHODS]
    traces = run.sweep(trace, tasks, "the report's settings")
    data: Numbers = {"report": dict(zip(_METHODS, traces, strict=True))}

    steps_per_pass = {m: 1 if m == "GD" else n_rows / SOUND.batch_size for m in _METHODS}
    for variant, n_samples in _VARIANTS.items():
        arms = [Task(SOUND, m, rho, round(passes * steps_per_pass[m]), n_samples) for m in _METHODS]
        done = run.repeat(trace, arms, seeds, f"standardised, {variant.replace('_', ' ')}")
        data[variant] = {}
        for arm in arms:
            by_seed = stack(done[arm])
            at, gaps = by_seed["steps"][0], by_seed["losses"] - best
            data[variant][arm.method] = {
                "steps": at,
                "passes": at / steps_per_pass[arm.method],
                "median": np.median(gaps, axis=0),
                "low": gaps.min(axis=0),
                "high": gaps.max(axis=0),
            }

    return {
        "settings": {
            "seeds": seeds,
            "report": vars(REPORT) | {"rho": _REPORT_RHO, "steps": steps},
            "sound": vars(SOUND) | {"rho": rho, "passes": passes},
        },
        "statistics": {"minimum": best, "smoothness": smoothness, **_statistics(data)},
        "data": data,
    }


def trace(task: Task) -> Numbers:
    """Run one algorithm once, and return the loss at its mean along the way."""
    problem = task.problem
    risk = problem.risk()
    start = np.full(risk.model.n_params, problem.start)
    options: Numbers = {
        "steps": task.steps,
        "rho": task.rho,
        "precision": problem.precision,
        "n_samples": task.n_samples,
        "rng": task.seed,
        "records": 125,
    }
    if task.method != "GD":
        options["batch_size"] = problem.batch_size
    with warnings.catch_warnings():
        if not problem.standardize:  # That raw columns stall a run is the first panel's point.
            warnings.filterwarnings("ignore", "the run has not converged")
        result = _METHODS[task.method](risk, start, **options)
    return {"steps": result.history.steps, "losses": result.history.losses}


def minimum(risk: blr.Risk, start: Array) -> float:
    """Return ℓ* by SciPy's trust-region method, which owes nothing to the rule."""
    from scipy.optimize import minimize

    options = {"gtol": 1e-8}
    fit = minimize(
        risk.value,
        start,
        jac=risk.gradient,
        hess=risk.hessian,
        method="trust-exact",
        options=options,
    )
    if np.linalg.norm(fit.jac) > 1e-6:
        raise FigureError(f"the SVM's minimum was not found: {fit.message}")
    return float(fit.fun)


def _statistics(data: Numbers) -> Numbers:
    report, linear = data["report"], data["at_mean"]["SAG"]
    statistics: Numbers = {
        "report_first_loss": report["GD"]["losses"][0],
        "report_final_loss": {method: report[method]["losses"][-1] for method in _METHODS},
    }
    for variant in _VARIANTS:
        statistics[f"gap_in_last_tenth_{variant}"] = {
            method: np.median(curve["median"][-(len(curve["median"]) // 10) :])
            for method, curve in data[variant].items()
        }
    statistics["steps_to_gap_below_1"] = {
        method: next(iter(curve["steps"][curve["median"] < 1]), None)
        for method, curve in data["at_mean"].items()
    }
    # A linear rate is a straight line on the log axis, once the first plunge is over.
    straight = (linear["median"] > 100 * _ROUNDING) & (linear["passes"] >= 10)
    passes, decades = linear["passes"][straight], np.log10(linear["median"][straight])
    statistics["sag_passes_per_decade"] = -1 / np.polyfit(passes, decades, 1)[0]
    statistics["sag_line_r_squared"] = np.corrcoef(passes, decades)[0, 1] ** 2
    return statistics


def draw(result: Numbers) -> Figure:
    data, settings = result["data"], result["settings"]
    figure, (a, b) = style.panels(
        "The report's settings", "Standardised features, step size 1/L", height=3.9
    )
    # In (a) the curves all but coincide: nested widths keep all three in sight.
    for method, width in zip(_METHODS, (5.0, 2.8, 1.0), strict=True):
        color, curve = style.COLORS[method], data["report"][method]
        a.plot(curve["steps"], curve["losses"], color=color, linewidth=width, label=method)
        for variant, line in zip(_VARIANTS, ("-", ":"), strict=True):
            curve = data[variant][method]
            median, low, high = (np.maximum(curve[k], _ROUNDING) for k in ("median", "low", "high"))
            b.plot(curve["passes"], median, line, color=color)
            style.band(b, curve["passes"], low, high, color)
    a.set(xlabel="steps", ylabel="mean smoothed hinge loss", yscale="log")
    a.legend()
    b.set(xlabel="passes over the data", ylabel=r"$\ell(m) - \ell^*$", yscale="log")
    b.set_ylim(bottom=10 * _ROUNDING)
    lines = [Line2D([], [], color=style.BLACK, linestyle=line) for line in ("-", ":")]
    b.legend(lines, ["gradient at the mean", r"gradient at $\theta \sim q$"], loc="center right")
    style.note(
        figure,
        f"Linear SVM on the breast-cancer data; batches of {settings['report']['batch_size']}; "
        f"q has standard deviation {settings['report']['precision'] ** -0.5:g}.\n"
        f"In (b) lines are medians, and bands the full range over {len(settings['seeds'])} seeds.",
    )
    return figure
