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

from functools import partial

import numpy as np
from matplotlib.axes import Axes

import blr_ref as blr
from blr_ref._base.types import Array
from blr_ref.figures import marks, style
from blr_ref.figures.interpolation.bump import minimum_norm_bump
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


def requirements(s: Numbers) -> Requirements:
    p = s["protocol"]
    for name in "dimensions", "compared_in":
        odd = all(d >= 3 and d % 2 for d in np.ravel(p[name]))
        yield f"protocol.{name}", odd, "odd and at least 3"
    least = max(5, p["batch_size"])
    yield "protocol.examples", p["examples"] >= least, "at least 5, and protocol.batch_size"
    for name, arm in s["arms"].items():
        valid = arm["noise"] >= 0 if arm["optimiser"] in ("sgd", "momentum") else not arm["noise"]
        yield f"arms.{name}.noise", valid, "0, or positive for sgd and momentum"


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


def train(d: int, p: Numbers, optimiser: str, rate: float, noise: float, seed: int) -> Numbers:
    """One run. The seed fixes the data, the start and the minibatches for every arm."""
    model, rng = blr.MLP([d, p["width"], 1], activation="relu"), np.random.default_rng(seed)
    X, y = examples(p["examples"], d, rng)
    start, rays = model.init(rng, hidden_biases=True), directions(p["directions"], d, rng)
    precision = noise**-2 if noise else len(y)
    rho = rate * precision / len(y)  # The loss is a sum, and a step divides by precision.
    theta = getattr(blr.algorithms, optimiser)(
        blr.Risk(model, X, y, likelihood="squared", prior_precision=0.0),
        start,
        steps=p["steps"],
        rho=lambda step: rho * min(1.0, 2 * (1 - step / p["steps"])),
        batch_size=p["batch_size"],
        precision=precision,
        n_samples=int(noise > 0),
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


def compute(settings: Numbers, run: Run) -> Findings:
    p, arms = settings["protocol"], settings["arms"]
    cells = [(arm, p["compared_in"]) for arm in arms]
    cells += [("momentum", d) for d in p["dimensions"] if d != p["compared_in"]]
    sizes = {key: p[key] for key in ("examples", "width", "batch_size", "steps", "directions")}
    calls = {_name(arm, d): partial(train, d, sizes, **arms[arm]) for arm, d in cells}
    seeds = run.seeds(p["seeds"])
    runs = each(stack, run.repeat(calls, seeds, "networks"))
    controls = {_name(arm, d): runs.get(_name("SGD", d)) for arm, d in cells}
    summary = {name: _summarise(runs[name], controls[name]) for name in runs}
    least = {f"d = {d}": minimum_norm_bump(d).norm for d in sorted({d for _, d in cells})}
    statistics = {"seeds": seeds, "least_norms": least, "networks": summary}
    return statistics, {"radii": RADII, "runs": runs}


def _draw_profile(which: int, axes: Axes, result: Result) -> str:
    p, radii = result.settings["protocol"], np.array(result.data["radii"])
    d = (min(p["dimensions"]), p["compared_in"], max(p["dimensions"]))[which]
    runs, color = result.data["runs"][_name("momentum", d)], style.LOOKS["momentum"]["color"]
    profile, deviation = (np.mean(runs[key], axis=0) for key in ("profile", "deviation"))
    stretch = result.statistics["networks"][_name("momentum", d)]["stretch"][0]
    fine, exact = np.linspace(0, radii[-1], 601), minimum_norm_bump(d).profile
    spread = profile + np.outer([0, -1, 1], deviation)
    marks.curve(axes, radii, spread, "trained network", color=color)
    axes.plot(fine, exact(fine), color=style.BLACK, label="least norm")
    if stretch > 1.1:
        label = f"that, {stretch:.1f} times wider"
        axes.plot(fine, exact(fine / stretch), ":", color=style.BLACK, label=label)
    axes.set(title=f"The bump in {d} dimensions", xlim=(0, 2), ylim=(-0.2, 1.05))
    marks.label(axes, "radius", "$f$", "upper right")
    band = "The band is one standard deviation over directions."
    return f"Momentum, averaged over {p['seeds']} seeds. {band}"


def _draw_score(score: str, label: str, axes: Axes, result: Result) -> str:
    p, arms, names = result.settings["protocol"], result.settings["arms"], []
    d = p["compared_in"]
    rows = [result.statistics["networks"][_name(arm, d)][score] for arm in arms]
    widest = 20 * np.median(np.ptp(rows, axis=1))  # A wider interval would crush the others.
    for y, (arm, values) in enumerate(zip(arms.values(), rows, strict=True)):
        name = "weight noise" if arm["noise"] else NAMES[arm["optimiser"]]
        names.append(f"{name} {arm['rate']:g}")
        if np.ptp(values) <= widest:
            marks.row(axes, y, values, **style.LOOKS[name])
        else:
            text, place = "erratic: {1:.3g} to {2:.3g}".format(*values), axes.get_yaxis_transform()
            axes.text(0.03, y, text, transform=place, va="center", size="small")
    marks.name_rows(axes, names)
    axes.set_xlabel(label)
    axes.locator_params(axis="x", nbins=4)
    if score == "alignment":
        axes.axvline(1, **marks.DOTTED)
    else:
        axes.set_xlim(0, 1.05 * axes.get_xlim()[1])
    meaning = {
        "spread": "A radial function has no spread.",
        "norm": f"The exact bump has {result.statistics['least_norms'][f'd = {d}']:.0f}.",
        "alignment": "One that commutes with rotations expects 1, the dotted line.",
    }[score]
    return f"Each optimiser at its rate, in {d} dimensions. {meaning} {marks.intervals(p['seeds'])}"


PANELS = (
    Panel("The bump in the fewest dimensions", partial(_draw_profile, 0)),
    Panel("The bump where the arms are compared", partial(_draw_profile, 1)),
    Panel("The bump in the most dimensions", partial(_draw_profile, 2)),
    Panel("Asymmetry", partial(_draw_score, "spread", "spread over directions")),
    Panel("Norm", partial(_draw_score, "norm", "Barron norm")),
    Panel("Pull of the axes", partial(_draw_score, "alignment", "alignment of the units")),
)
STUDY = Study(SETTINGS, QUICK, compute, PANELS, requirements, choices=CHOICES)
