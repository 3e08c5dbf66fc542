"""The report's Figure 2: gradient descent finds one network, the rule a distribution of them.

With a diagonal Gaussian the rule is section 2.2's RMSprop-like update,

    s ← (1 − ρ) s + ρ E_q[diag ∇²ℓ],      m ← m − ρ E_q[∇ℓ] / s.

The Gauss–Newton matrix stands in for the Hessian, which keeps the precision s positive.
"""

from collections import deque
from dataclasses import dataclass

import numpy as np
from matplotlib.figure import Figure
from scipy.spatial.distance import cdist
from scipy.special import expit

import blr_ref as blr
from blr_ref import plot
from blr_ref._base.types import Array
from blr_ref.datasets import two_moons
from blr_ref.figures import style
from blr_ref.figures.making import Run
from blr_ref.figures.results import Numbers
from blr_ref.figures.summaries import mean_and_error, stack

_X1, _X2 = np.linspace(-2.5, 3.5, 49), np.linspace(-2.25, 2.75, 41)
_GRID = np.stack(np.meshgrid(_X1, _X2), axis=-1).reshape(-1, 2)


@dataclass(frozen=True)
class Settings:
    """Both methods get the same data, loss, starting weights and number of steps."""

    n_train: int = 200
    n_test: int = 2000
    noise: float = 0.15
    sizes: tuple[int, ...] = (2, 16, 1)
    likelihood_weight: float = 10.0
    prior_precision: float = 1.0
    steps: int = 3000
    gd_rate: float = 5e-4
    rho: float = 0.02
    initial_precision: float = 100.0
    samples_per_step: int = 2
    predictive_samples: int = 200
    boundaries: int = 12
    far: float = 1.0  # A point this far from every training point counts as away from the data.


def compute(run: Run) -> Numbers:
    settings = Settings(steps=1000) if run.quick else Settings()
    seeds = run.seeds(2 if run.quick else 3)
    trials = run.sweep(trial, [(settings, seed) for seed in seeds], "data sets")
    statistics = {}
    for method in trials[0]["scores"]:
        scores = stack([each["scores"][method] for each in trials])
        statistics[method] = {key: mean_and_error(x) | {"by_seed": x} for key, x in scores.items()}
    return {
        "settings": vars(settings) | {"seeds": seeds},
        "statistics": statistics,
        "data": trials[0]["picture"],
    }


def trial(task: tuple[Settings, int]) -> Numbers:
    """Fit one data set by both methods, and score them on fresh points."""
    settings, seed = task
    rng = np.random.default_rng(seed)
    X, y = two_moons(settings.n_train, settings.noise, rng)
    X_test, y_test = two_moons(settings.n_test, settings.noise, rng)
    model = blr.MLP(settings.sizes)
    risk = blr.Risk(
        model,
        X,
        y,
        likelihood="logistic",
        weight=settings.likelihood_weight,
        prior_precision=settings.prior_precision,
    )
    start = model.init(rng)

    # One rule, two choices. A fixed Gaussian with the delta method is gradient descent.
    descent = blr.learn(
        blr.FixedGaussian(start, precision=1.0), risk, rho=settings.gd_rate, steps=settings.steps
    )
    bayesian = blr.learn(
        blr.DiagonalGaussian(start, precision=settings.initial_precision),
        risk,
        rho=settings.rho,
        steps=settings.steps,
        expectation=blr.monte_carlo(settings.samples_per_step, rng),
        curvature="gauss_newton",
    )
    point, q = (deque(iterates, maxlen=1).pop() for iterates in (descent, bayesian))

    is_far = cdist(_GRID, X).min(axis=1) > settings.far
    networks = {"GD": point.mean[None], "rule": q.sample(settings.predictive_samples, rng)}
    scores, logits = {}, {}
    for method, thetas in networks.items():
        logits[method] = model(thetas, _GRID)
        scores[method] = _scores(model(thetas, X_test), y_test, logits[method][:, is_far])
    picture = {
        "X": X,
        "y": y.astype(int),
        "x1": _X1,
        "x2": _X2,
        "probability": {name: _image(expit(f).mean(axis=0)) for name, f in logits.items()},
        "mean_logit": {"GD": _image(logits["GD"]), "rule": _image(model(q.mean, _GRID))},
        "sampled_logits": [_image(f) for f in logits["rule"][: settings.boundaries]],
    }
    return {"scores": scores, "picture": picture}


def _scores(test_logits: Array, y: Array, far_logits: Array) -> Numbers:
    """Score the prediction averaged over networks; logits have a row for each network."""
    probability_of_truth = expit((2 * y - 1) * test_logits).mean(axis=0)
    far_probability = expit(far_logits).mean(axis=0)
    return {
        "test_accuracy": np.mean(probability_of_truth > 0.5),
        "test_log_loss": -np.mean(np.log(probability_of_truth)),
        "disagreement_on_data": _disagreement(test_logits),
        "disagreement_far_away": _disagreement(far_logits),
        "share_99_percent_sure_far_away": np.mean(np.abs(far_probability - 0.5) > 0.49),
    }


def _disagreement(logits: Array) -> float:
    """Return the chance that two networks drawn at random give a point different labels."""
    votes = np.mean(logits > 0, axis=0)
    return float(np.mean(2 * votes * (1 - votes)))


def _image(values: Array) -> Array:
    return values.reshape(len(_X2), len(_X1)).round(2)


def draw(result: Numbers) -> Figure:
    data, settings = result["data"], result["settings"]
    figure, panels = style.panels(
        "Gradient descent: one network", "The rule: a Gaussian over networks", height=3.9
    )
    groups = plot.labelled_groups(np.array(data["X"]), data["y"], [0, 1], signs=False)
    samples = {"GD": [], "rule": data["sampled_logits"]}
    # The panels share one legend: the classes on the left, and the boundaries on the right.
    for axes, method, entries in zip(panels, samples, (slice(2), slice(2, 4)), strict=True):
        images = data["probability"][method], [data["mean_logit"][method]], samples[method]
        shading = plot.draw_boundary(axes, data["x1"], data["x2"], *images, groups)
        axes.set_aspect("equal")
        axes.legend(handles=axes.get_legend_handles_labels()[0][entries], loc="upper left")
    figure.colorbar(shading, ax=panels, shrink=0.8, label="predicted probability of class 1")
    style.note(
        figure,
        f"A {'–'.join(map(str, settings['sizes']))} tanh network. Both methods weight the "
        f"likelihood by {settings['likelihood_weight']:g}, so the posterior is tempered.\n"
        f"The shading in (b) averages {settings['predictive_samples']} sampled networks.",
    )
    return figure
