"""The report's Figure 2: gradient descent finds one network, the rule a distribution of them.

With a diagonal Gaussian the rule is section 2.2's RMSprop-like update,

    s ← (1 − ρ) s + ρ E_q[diag ∇²ℓ],      m ← m − ρ E_q[∇ℓ] / s.

The Gauss–Newton matrix stands in for the Hessian, which keeps the precision s positive.
Each fit is made twice: tempered, with every row counted `likelihood_weight` times, and untempered.
"""

from functools import partial

import numpy as np
from matplotlib import rcParams
from matplotlib.axes import Axes
from scipy.spatial import KDTree
from scipy.special import expit, log_expit, logsumexp

import blr_ref as blr
from blr_ref._base.types import Array
from blr_ref.figures import own_data
from blr_ref.figures.errors import FigureError
from blr_ref.figures.study import (
    Findings,
    Numbers,
    Panel,
    Requirements,
    Result,
    Run,
    Study,
)
from blr_ref.figures.summaries import each, mean_and_error, stack

SETTINGS: Numbers = {
    "n_train": 200,  # These three describe the moons, which a user's own data replaces.
    "n_test": 2000,
    "noise": 0.15,
    "test_share": 0.25,  # of a user's own rows
    "sizes": [2, 16, 1],
    "likelihood_weight": 10.0,
    "prior_precision": 1.0,
    "steps": 3000,
    "gd_rate": 5e-4,  # for 2,000 weighted rows, as is initial_precision: see `fit`
    "rho": 0.02,
    "initial_precision": 100.0,
    "samples_per_step": 2,
    "predictive_samples": 200,
    "boundaries": 12,
    "far": 1.0,  # A point this far from every training point counts as away from the data.
    "seeds": 3,
}
QUICK: Numbers = {"steps": 1000, "seeds": 2}


def requirements(s: Numbers) -> Requirements:
    yield "test_share", s["test_share"] < 1, "between 0 and 1"
    yield "sizes", s["sizes"][0] == 2 and s["sizes"][-1] == 1, "[2, …, 1], as [2, 16, 1] is"
    yield "boundaries", 0 <= s["boundaries"] <= s["predictive_samples"], "0 to predictive_samples"
    yield "rho", s["rho"] <= 1, "at most 1, or the precision can turn negative"
    for name, least in (("noise", 0), ("n_train", 2), ("seeds", 2)):
        yield name, s[name] >= least, f"{least} or more"


def compute(settings: Numbers, run: Run) -> Findings:
    own_data.refuse_idle(settings, SETTINGS, own := run.data, "n_train", "n_test", "noise")
    if own and own.X.shape[1] != 2:
        raise FigureError(
            f"moons draws a plane, so X must have two features, not {own.X.shape[1]}. "
            "Pass two numeric columns."
        )
    if own and not np.ptp(own.X, axis=0).all():
        raise FigureError("moons draws a plane, but a column of X is constant. Choose another.")
    seeds = run.seeds(settings["seeds"])
    trials = run.sweep([partial(trial, settings, own, seed) for seed in seeds], "data sets")
    scores = stack([done["scores"] for done in trials])
    statistics = {"seeds": seeds} | each(lambda x: mean_and_error(x) | {"by_seed": x}, scores)
    names = {"features": own.features, "classes": own.classes} if own else {}
    return statistics, trials[0]["picture"] | names


def trial(settings: Numbers, own: own_data.Examples | None, seed: int) -> Numbers:
    """Fit one data set by both methods at both weights, and score them on unseen points."""
    rng, model = np.random.default_rng(seed), blr.MLP(settings["sizes"])
    if own is None:
        X, y = blr.datasets.two_moons(settings["n_train"], settings["noise"], rng)
        X_test, y_test = blr.datasets.two_moons(settings["n_test"], settings["noise"], rng)
        low, high = np.minimum(X.min(axis=0), [-2.5, -2.25]), np.maximum(X.max(axis=0), [3.5, 2.75])
    else:
        train, test = own_data.split(own.y, settings["test_share"], rng)
        X, y, X_test, y_test = own.X[train], own.y[train], own.X[test], own.y[test]
        margin = np.ptp(own.X, axis=0) / 2
        low, high = own.X.min(axis=0) - margin, own.X.max(axis=0) + margin
    x1, x2 = np.linspace(low[0], high[0], 49), np.linspace(low[1], high[1], 41)
    grid = np.stack(np.meshgrid(x1, x2), axis=-1).reshape(-1, 2)
    # The network sees a user's features standardised, and the picture keeps their units.
    Z, Z_test, grid = (own_data.standardized(A, X) if own else A for A in (X, X_test, grid))
    is_far = KDTree(Z).query(grid)[0] > settings["far"]

    def image(values: Array) -> Array:
        return values.reshape(len(x2), len(x1)).round(2)

    start, scores, pictures = model.init(rng), {}, []
    for suffix, weight in (("", settings["likelihood_weight"]), ("_untempered", 1.0)):
        point, q = fit(model, Z, y, start, weight, settings, rng)
        networks = {"GD": point[None], "rule": q.sample(settings["predictive_samples"], rng)}
        logits = {method: model(thetas, grid) for method, thetas in networks.items()}
        for method, thetas in networks.items():
            far_logits = logits[method][:, is_far]
            scores[method + suffix] = _scores(model(thetas, Z_test), y_test, far_logits)
        picture = {
            "probability": {name: image(expit(f).mean(axis=0)) for name, f in logits.items()},
            "mean_logit": {"GD": image(logits["GD"]), "rule": image(model(q.mean, grid))},
            "sampled_logits": [image(f) for f in logits["rule"][: settings["boundaries"]]],
        }
        pictures.append(picture)
    points = {"X": X, "y": y.astype(int), "x1": x1, "x2": x2}
    return {"scores": scores, "picture": points | pictures[0] | {"untempered": pictures[1]}}


def fit(
    model: blr.MLP,
    X: Array,
    y: Array,
    start: Array,
    weight: float,
    settings: Numbers,
    rng: np.random.Generator,
) -> tuple[Array, blr.DiagonalGaussian]:
    """One rule, two choices. Return gradient descent's weights, and the diagonal Gaussian."""
    prior, steps = settings["prior_precision"], settings["steps"]
    risk = blr.Risk(model, X, y, likelihood="logistic", weight=weight, prior_precision=prior)
    load = weight * len(y) / 2000  # The gradient and the curvature both grow with this.

    # A fixed Gaussian with the delta method is gradient descent, which is stable at rates to 1/L.
    point = blr.FixedGaussian(start, precision=1.0)
    for done in range(0, steps, 100):
        L = np.linalg.norm(risk.gauss_newton(point.mean), 2)
        rate = min(settings["gd_rate"] / load, 1 / L)
        *_, point = blr.learn(point, risk, rho=rate, steps=min(100, steps - done))

    *_, q = blr.learn(
        blr.DiagonalGaussian(start, precision=settings["initial_precision"] * max(1, load)),
        risk,
        rho=settings["rho"],
        steps=steps,
        expectation=blr.monte_carlo(settings["samples_per_step"], rng),
        curvature="gauss_newton",
    )
    return point.mean, q


def _scores(test_logits: Array, y: Array, far_logits: Array) -> Numbers:
    """Score the prediction averaged over networks; logits have a row for each network."""
    log_truth = logsumexp(log_expit((2 * y - 1) * test_logits), axis=0, b=1 / len(test_logits))
    scores = {
        "test_accuracy": np.mean(log_truth > np.log(0.5)),
        "test_log_loss": -np.mean(log_truth),
        "disagreement_on_data": _disagreement(test_logits),
    }
    sure = np.abs(expit(far_logits).mean(axis=0) - 0.5) > 0.49
    return scores | {  # With no point that far away, the saved numbers say null.
        "disagreement_far_away": _disagreement(far_logits) if sure.size else np.nan,
        "share_99_percent_sure_far_away": np.mean(sure) if sure.size else np.nan,
    }


def _disagreement(logits: Array) -> float:
    """Return the chance that two networks drawn at random give a point different labels."""
    votes = np.mean(logits > 0, axis=0)
    return float(np.mean(2 * votes * (1 - votes)))


def _draw(method: str, tempered: bool, axes: Axes, result: Result) -> str:
    settings, statistics, data = result.settings, result.statistics, result.data
    fits, classes = data if tempered else data["untempered"], data.get("classes")
    X, y, names = np.array(data["X"]), np.array(data["y"]), classes or ["0", "1"]
    groups = {f"class {name}": X[y == code] for code, name in enumerate(names)}
    sampled = fits["sampled_logits"] if method == "rule" else []
    images = fits["probability"][method], [fits["mean_logit"][method]], sampled
    shading = blr.plot.draw_boundary(axes, data["x1"], data["x2"], *images, groups)
    for line in axes.lines:  # Points and boundaries grow with the style, for slides.
        line.set_markersize(0.6 * rcParams["lines.markersize"])
    for contour in axes.collections[1:]:
        contour.set_linewidth(np.ravel(contour.get_linewidth()) * rcParams["lines.linewidth"] / 1.6)
    bar = axes.figure.colorbar(shading, ax=axes, ticks=[0, 0.5, 1])
    bar.set_label(f"probability of class {names[1]}", parse_math=False)
    if features := data.get("features"):
        axes.set_xlabel(features[0], parse_math=False)
        axes.set_ylabel(features[1], parse_math=False)
    lines, labels = axes.get_legend_handles_labels()
    labels[2:] = ["mean", "samples"] if sampled else ["boundary"]
    look = {"frameon": True, "edgecolor": "none", "columnspacing": 1, "handlelength": 1}
    axes.legend(lines, labels, loc="upper left", ncols=2, **look)

    weight = settings["likelihood_weight"] if tempered else 1
    how = "untempered" if weight == 1 else f"tempered by {weight:g}"
    axes.set_title(f"{_NAMES[method]}, {how}")
    accuracy = statistics[method if tempered else f"{method}_untempered"]["test_accuracy"]["mean"]
    sizes, count = "-".join(map(str, settings["sizes"])), settings["predictive_samples"]
    what = f"One {sizes} network" if method == "GD" else f"The average of {count} sampled networks"
    text = f"{what}, with each row at weight {weight:g}; mean test accuracy {accuracy:.3f}."
    if method == "rule" and statistics["rule"]["test_accuracy"]["mean"] > accuracy + 0.05:
        text += " Tempering decides the boundary's shape."
    return text


_NAMES = {"GD": "Gradient descent", "rule": "The rule"}
PANELS = (
    Panel("Gradient descent, tempered", partial(_draw, "GD", True)),
    Panel("The rule, tempered", partial(_draw, "rule", True)),
    Panel("Gradient descent, untempered", partial(_draw, "GD", False), needs="untempered"),
    Panel("The rule, untempered", partial(_draw, "rule", False), needs="untempered"),
)
STUDY = Study(
    SETTINGS, QUICK, compute, PANELS, requirements, ["noise", "boundaries"], takes_data=True
)
