"""Park et al.'s radial bump: do optimisers find the symmetric interpolant of least norm?

A shallow ReLU network learns f(0) = 1 and f = 0 on ‖x‖ ≥ 1 from samples, without weight decay.
The minimiser is in `bump`. Each trained network gets these scores, besides its loss and its norm.

- Error: the largest gap between its profile (the mean of f over directions) and the minimiser's.
- Rescaled error: the same after widening the minimiser by the best factor, the stretch.
- Spread: the standard deviation of f over directions, averaged over radii. A radial f has none.
- Alignment: (d + 2)/3 · Σᵢ uᵢ⁴ for the hidden units' directions u, each weighted by |a|‖w‖. Units
  along the axes raise it, and units along the diagonals lower it. The data and the start favour no
  direction, so its expectation is exactly 1 for an optimiser that commutes with rotations.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
from matplotlib.axes import Axes

import blr_ref as blr
from blr_ref._base.types import Array
from blr_ref.figures import style
from blr_ref.figures.interpolation._drawing import intervals, look, name_rows, row
from blr_ref.figures.interpolation.bump import minimum_norm_bump
from blr_ref.figures.making import Run
from blr_ref.figures.results import Numbers
from blr_ref.figures.study import Panel
from blr_ref.figures.summaries import interval, stack

RADII = np.linspace(0, 3, 61)
SCORES = ("mse", "norm", "error", "rescaled_error", "stretch", "spread", "alignment")
MATCHING_ERROR = 0.1  # a tenth of the bump's height
NAMES = {name.lower(): name for name in ("SGD", "momentum", "Adam", "RMSprop", "AdaGrad")}

SETTINGS: Numbers = {
    "protocol": {
        "seeds": 6,
        "dimensions": [3, 15, 31],  # Momentum runs in each,
        "compared_in": 15,  # and every arm in this one.
        "examples": 2000,
        "width": 500,
        "batch_size": 50,
        "steps": 8000,
        "directions": 200,
    },
    # Rates are for the mean loss. The noise is q's standard deviation, or 0 for the delta method.
    # AdaGrad's rates are Adam's times about √steps/2: a steady gradient takes both as far.
    "arms": {
        "SGD": {"optimiser": "sgd", "rate": 0.1, "noise": 0.0},
        "momentum": {"optimiser": "momentum", "rate": 0.05, "noise": 0.0},
        "weight noise": {"optimiser": "momentum", "rate": 0.05, "noise": 0.01},
        "Adam 0.001": {"optimiser": "adam", "rate": 0.001, "noise": 0.0},
        "Adam 0.01": {"optimiser": "adam", "rate": 0.01, "noise": 0.0},
        "RMSprop 0.001": {"optimiser": "rmsprop", "rate": 0.001, "noise": 0.0},
        "RMSprop 0.01": {"optimiser": "rmsprop", "rate": 0.01, "noise": 0.0},
        "AdaGrad 0.05": {"optimiser": "adagrad", "rate": 0.05, "noise": 0.0},
        "AdaGrad 0.5": {"optimiser": "adagrad", "rate": 0.5, "noise": 0.0},
    },
}
QUICK = {
    "protocol": {
        "seeds": 3,
        "dimensions": [3, 5, 7],
        "compared_in": 5,
        "examples": 500,
        "width": 60,
        "steps": 2000,
        "directions": 50,
    }
}
CHOICES = {f"arms.{arm}.optimiser": tuple(NAMES) for arm in SETTINGS["arms"]}


def check(settings: Numbers) -> None:
    p = settings["protocol"]
    for name, values in ("dimensions", p["dimensions"]), ("compared_in", [p["compared_in"]]):
        if any(d < 3 or d % 2 == 0 for d in values):
            raise ValueError(f"protocol.{name} must be odd and at least 3, not {p[name]}.")
    if p["examples"] < max(5, p["batch_size"]):
        raise ValueError("protocol.examples must be at least 5, and at least protocol.batch_size.")
    for name, arm in settings["arms"].items():
        if arm["noise"] < 0 or (arm["noise"] and arm["optimiser"] not in ("sgd", "momentum")):
            raise ValueError(f"arms.{name}.noise must be 0, or positive for sgd and momentum.")


@dataclass(frozen=True)
class Task:
    dimension: int
    optimiser: str
    rate: float
    noise: float
    examples: int
    width: int
    batch_size: int
    steps: int
    directions: int
    seed: int = 0


def directions(n: int, d: int, rng: np.random.Generator) -> Array:
    x = rng.standard_normal((n, d))
    return x / np.linalg.norm(x, axis=1, keepdims=True)


def examples(n: int, d: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """A fifth at the origin, a fifth on the unit sphere, and the rest at radii from 1 to 3."""
    radii = np.concatenate([np.repeat([0.0, 1.0], n // 5), rng.uniform(1, 3, n - 2 * (n // 5))])
    return radii[:, None] * directions(n, d, rng), (radii == 0).astype(float)


def alignment(model: blr.MLP, theta: Array) -> float:
    d, width, _ = model.sizes
    weights = theta[model.is_weight]
    w, a = weights[:-width].reshape(d, width), weights[-width:]
    lengths = np.linalg.norm(w, axis=0)
    return (d + 2) / 3 * np.average(((w / lengths) ** 4).sum(axis=0), weights=np.abs(a) * lengths)


def measure(model: blr.MLP, theta: Array, rays: Array) -> Numbers:
    """Score a network from its values along some unit vectors."""
    f = np.array([model(theta, r * rays) for r in RADII])
    profile, deviation = f.mean(axis=1), f.std(axis=1)
    stretches = np.geomspace(1, 8, 301)
    references = minimum_norm_bump(model.sizes[0]).profile(RADII / stretches[:, None])
    errors = np.abs(references - profile).max(axis=1)
    return {
        "profile": profile,
        "deviation": deviation,
        "norm": blr.barron_norm(model, theta),
        "error": errors[0],
        "rescaled_error": errors.min(),
        "stretch": stretches[errors.argmin()],
        "spread": deviation.mean(),
        "alignment": alignment(model, theta),
    }


def train(t: Task) -> Numbers:
    """One run. The seed fixes the data, the start and the minibatches for every arm."""
    model, rng = (
        blr.MLP([t.dimension, t.width, 1], activation="relu"),
        np.random.default_rng(t.seed),
    )
    X, y = examples(t.examples, t.dimension, rng)
    start, rays = model.init(rng, hidden_biases=True), directions(t.directions, t.dimension, rng)
    precision = t.noise**-2 if t.noise else t.examples
    rho = t.rate * precision / t.examples  # The loss is a sum, and a step divides by precision.
    theta = getattr(blr.algorithms, t.optimiser)(
        blr.Risk(model, X, y, likelihood="squared", prior_precision=0.0),
        start,
        steps=t.steps,
        rho=lambda step: rho * min(1.0, 2 * (1 - step / t.steps)),
        batch_size=t.batch_size,
        precision=precision,
        n_samples=int(t.noise > 0),
        rng=rng,
        records=1,
    ).q.mean
    return measure(model, theta, rays) | {"mse": np.mean((model(theta, X) - y) ** 2)}


def _name(arm: str, dimension: int) -> str:
    return f"{arm}, d = {dimension}"


def _summarise(runs: Numbers, control: Numbers | None) -> Numbers:
    """Intervals for each score, and for its ratio to the control's on the same seed."""
    summary: Numbers = {score: interval(runs[score]) for score in SCORES}
    summary["matches"] = summary["error"][2] < MATCHING_ERROR
    summary["matches_rescaled"] = summary["rescaled_error"][2] < MATCHING_ERROR
    summary["feels_the_axes"] = not summary["alignment"][1] <= 1 <= summary["alignment"][2]
    if control is not None:
        for score in ("spread", "norm"):
            summary[f"{score}_over_sgd"] = interval(runs[score] / control[score])
        summary["less_symmetric_than_sgd"] = summary["spread_over_sgd"][1] > 1
    return summary


def compute(settings: Numbers, run: Run) -> Numbers:
    p, arms = settings["protocol"], settings["arms"]
    cells = [(arm, p["compared_in"]) for arm in arms]
    cells += [("momentum", d) for d in p["dimensions"] if d != p["compared_in"]]
    sizes = {key: p[key] for key in ("examples", "width", "batch_size", "steps", "directions")}
    tasks, seeds = {(a, d): Task(d, **arms[a], **sizes) for a, d in cells}, run.seeds(p["seeds"])
    done = run.repeat(train, tasks.values(), seeds, "networks")
    runs = {cell: stack(done[task]) for cell, task in tasks.items()}
    summary = {_name(a, d): _summarise(runs[a, d], runs.get(("SGD", d))) for a, d in cells}
    least = {f"d = {d}": minimum_norm_bump(d).norm for d in sorted({d for _, d in cells})}
    return {
        "statistics": {"seeds": seeds, "least_norms": least, "networks": summary},
        "data": {"radii": RADII, "runs": {_name(*cell): runs[cell] for cell in cells}},
    }


def _dimension(result: Numbers, which: int) -> int:
    """The least dimension, the one in which the arms are compared, or the greatest."""
    p = result["settings"]["protocol"]
    return (min(p["dimensions"]), p["compared_in"], max(p["dimensions"]))[which]


def _draw_profile(axes: Axes, result: Numbers, which: int) -> None:
    d, radii = _dimension(result, which), np.array(result["data"]["radii"])
    runs, color = result["data"]["runs"][_name("momentum", d)], style.COLORS["momentum"]
    profile, deviation = (np.mean(runs[key], axis=0) for key in ("profile", "deviation"))
    stretch = result["statistics"]["networks"][_name("momentum", d)]["stretch"][0]
    fine, exact = np.linspace(0, radii[-1], 601), minimum_norm_bump(d).profile
    axes.plot(radii, profile, color=color, label="trained network")
    style.band(axes, radii, profile - deviation, profile + deviation, color)
    axes.plot(fine, exact(fine), color=style.BLACK, label="least norm")
    if stretch > 1.1:
        label = f"that, {stretch:.1f} times wider"
        axes.plot(fine, exact(fine / stretch), ":", color=style.BLACK, label=label)
    axes.set(xlabel="radius", ylabel="$f$", xlim=(0, 2), ylim=(-0.2, 1.05))
    axes.legend(loc="upper right")


def _draw_score(axes: Axes, result: Numbers, score: str, label: str) -> None:
    d, arms, names = _dimension(result, 1), result["settings"]["arms"], []
    rows = [result["statistics"]["networks"][_name(arm, d)][score] for arm in arms]
    widest = 20 * np.median(np.ptp(rows, axis=1))  # A wider interval would crush the others.
    for y, (arm, values) in enumerate(zip(arms.values(), rows, strict=True)):
        name = "weight noise" if arm["noise"] else NAMES[arm["optimiser"]]
        names.append(f"{name} {arm['rate']:g}")
        if np.ptp(values) <= widest:
            row(axes, y, values, **look(name))
        else:
            text, place = "erratic: {1:.3g} to {2:.3g}".format(*values), axes.get_yaxis_transform()
            axes.text(0.03, y, text, transform=place, va="center", size="small")
    name_rows(axes, names)
    axes.set_xlabel(label)
    axes.locator_params(axis="x", nbins=4)
    if score == "alignment":
        axes.axvline(1, color=style.GREY, linestyle=":")
    else:
        axes.set_xlim(0, 1.05 * axes.get_xlim()[1])


def _profile(which: int) -> Panel:
    return Panel(
        lambda result: f"The bump in {_dimension(result, which)} dimensions",
        partial(_draw_profile, which=which),
        lambda result: (
            f"Momentum, averaged over {result['settings']['protocol']['seeds']} seeds. "
            "The band is one standard deviation over directions."
        ),
    )


def _comparison(title: str, score: str, label: str, meaning: str) -> Panel:
    def caption(result: Numbers) -> str:
        d, seeds = _dimension(result, 1), result["settings"]["protocol"]["seeds"]
        text = meaning.format(least=result["statistics"]["least_norms"][f"d = {d}"])
        return f"Each optimiser at its rate, in {d} dimensions. {text} {intervals(seeds)}"

    return Panel(title, partial(_draw_score, score=score, label=label), caption)


PANELS = (
    _profile(0),
    _profile(1),
    _profile(2),
    _comparison(
        "Asymmetry", "spread", "spread over directions", "A radial function has no spread."
    ),
    _comparison("Norm", "norm", "Barron norm", "The exact bump has {least:.0f}."),
    _comparison(
        "Pull of the axes",
        "alignment",
        "alignment of the units",
        "One that commutes with rotations expects 1, the dotted line.",
    ),
)
