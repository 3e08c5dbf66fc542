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

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from blr_ref import MLP, Risk, algorithms
from blr_ref._base.types import Array
from blr_ref.analysis.barron import barron_norm
from blr_ref.figures import style
from blr_ref.figures.interpolation.bump import minimum_norm_bump
from blr_ref.figures.making import Run
from blr_ref.figures.results import Numbers
from blr_ref.figures.summaries import interval, stack


@dataclass(frozen=True)
class Arm:
    optimiser: str
    rate: float  # for the mean loss
    noise: float = 0.0  # q's standard deviation, or 0 for the delta method


ARMS = {
    "SGD": Arm("sgd", 0.1),
    "momentum": Arm("momentum", 0.05),
    "Adam 0.001": Arm("adam", 0.001),
    "Adam 0.01": Arm("adam", 0.01),
    "weight noise": Arm("momentum", 0.05, noise=0.01),
}
RADII = np.linspace(0, 3, 61)
SCORES = ("mse", "norm", "error", "rescaled_error", "stretch", "spread", "alignment")
MATCHING_ERROR = 0.1  # a tenth of the bump's height


@dataclass(frozen=True)
class Protocol:
    seeds: int = 6
    dimensions: tuple[int, ...] = (3, 15, 31)  # Momentum runs in each,
    compared_in: int = 15  # and every arm in this one.
    examples: int = 2000
    width: int = 500
    batch_size: int = 50
    steps: int = 8000
    directions: int = 200


QUICK = Protocol(3, (3, 5, 7), 7, examples=500, width=60, steps=2000, directions=50)


@dataclass(frozen=True)
class Task:
    protocol: Protocol
    arm: Arm
    dimension: int
    seed: int = 0


def directions(n: int, d: int, rng: np.random.Generator) -> Array:
    x = rng.standard_normal((n, d))
    return x / np.linalg.norm(x, axis=1, keepdims=True)


def examples(n: int, d: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """A fifth at the origin, a fifth on the unit sphere, and the rest at radii from 1 to 3."""
    radii = np.concatenate([np.repeat([0.0, 1.0], n // 5), rng.uniform(1, 3, n - 2 * (n // 5))])
    return radii[:, None] * directions(n, d, rng), (radii == 0).astype(float)


def alignment(model: MLP, theta: Array) -> float:
    d, width, _ = model.sizes
    weights = theta[model.is_weight]
    w, a = weights[:-width].reshape(d, width), weights[-width:]
    lengths = np.linalg.norm(w, axis=0)
    return (d + 2) / 3 * np.average(((w / lengths) ** 4).sum(axis=0), weights=np.abs(a) * lengths)


def measure(model: MLP, theta: Array, rays: Array) -> Numbers:
    """Score a network from its values along some unit vectors."""
    f = np.array([model(theta, r * rays) for r in RADII])
    profile, deviation = f.mean(axis=1), f.std(axis=1)
    stretches = np.geomspace(1, 8, 301)
    references = minimum_norm_bump(model.sizes[0]).profile(RADII / stretches[:, None])
    errors = np.abs(references - profile).max(axis=1)
    return {
        "profile": profile,
        "deviation": deviation,
        "norm": barron_norm(model, theta),
        "error": errors[0],
        "rescaled_error": errors.min(),
        "stretch": stretches[errors.argmin()],
        "spread": deviation.mean(),
        "alignment": alignment(model, theta),
    }


def train(task: Task) -> Numbers:
    """One run. The seed fixes the data, the start and the minibatches for every arm."""
    p, arm, rng = task.protocol, task.arm, np.random.default_rng(task.seed)
    model = MLP([task.dimension, p.width, 1], activation="relu")
    X, y = examples(p.examples, task.dimension, rng)
    start, rays = model.init(rng, hidden_biases=True), directions(p.directions, X.shape[1], rng)
    precision = arm.noise**-2 if arm.noise else p.examples
    rho = arm.rate * precision / p.examples  # The loss is a sum, and a step divides by precision.
    theta = getattr(algorithms, arm.optimiser)(
        Risk(model, X, y, likelihood="squared", prior_precision=0.0),
        start,
        steps=p.steps,
        rho=lambda t: rho * min(1.0, 2 * (1 - t / p.steps)),
        batch_size=p.batch_size,
        precision=precision,
        n_samples=int(arm.noise > 0),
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


def compute(run: Run) -> Numbers:
    p = QUICK if run.quick else Protocol()
    cells = [(arm, p.compared_in) for arm in ARMS]
    cells += [("momentum", d) for d in p.dimensions if d != p.compared_in]
    seeds = run.seeds(p.seeds)
    tasks = {(arm, d): Task(p, ARMS[arm], d) for arm, d in cells}
    done = run.repeat(train, tasks.values(), seeds, "networks")
    runs = {cell: stack(done[task]) for cell, task in tasks.items()}
    summary = {_name(a, d): _summarise(runs[a, d], runs.get(("SGD", d))) for a, d in cells}
    least = {f"d = {d}": minimum_norm_bump(d).norm for d in p.dimensions}
    return {
        "settings": {"protocol": p, "arms": ARMS, "seeds": seeds},
        "statistics": {"least_norms": least, "networks": summary},
        "data": {"radii": RADII, "runs": {_name(*cell): runs[cell] for cell in cells}},
    }


def _draw_profile(axes: Axes, result: Numbers, d: int) -> None:
    name, radii = _name("momentum", d), np.array(result["data"]["radii"])
    runs, color = result["data"]["runs"][name], style.COLORS["momentum"]
    profile, deviation = (np.mean(runs[key], axis=0) for key in ("profile", "deviation"))
    stretch = result["statistics"]["networks"][name]["stretch"][0]
    fine, exact = np.linspace(0, radii[-1], 601), minimum_norm_bump(d).profile
    axes.plot(radii, profile, color=color, linewidth=2.5, label="network")
    style.band(axes, radii, profile - deviation, profile + deviation, color)
    axes.plot(fine, exact(fine), color=style.BLACK, linewidth=1, label="minimiser")
    label = f"stretched {stretch:.1f}-fold"
    axes.plot(fine, exact(fine / stretch), "--", color=style.BLACK, linewidth=1, label=label)
    axes.set(xlabel="radius ‖x‖", ylabel="f", xlim=(0, 2), ylim=(-0.2, 1.05))
    axes.legend()


def draw(result: Numbers) -> Figure:
    p = result["settings"]["protocol"]
    d = p["compared_in"]
    figure, (*profiles, spreads, norms, alignments) = style.panels(
        *(f"Profile, d = {each}" for each in p["dimensions"]),
        *(f"{title}, d = {d}" for title in ("Broken symmetry", "Norm", "Pull of the axes")),
        columns=3,
    )
    for axes, each in zip(profiles, p["dimensions"], strict=True):
        _draw_profile(axes, result, each)
    for row, arm in enumerate(ARMS):
        like = "natural gradient" if ARMS[arm].noise else arm.split()[0]
        color, name = style.COLORS[like], _name(arm, d)
        for axes, score in ((spreads, "spread"), (norms, "norm"), (alignments, "alignment")):
            middle, *ends = result["statistics"]["networks"][name][score]
            values = result["data"]["runs"][name][score]
            axes.plot(values, [row + 0.25] * len(values), "|", color=color)
            axes.plot(ends, [row, row], color=color)
            axes.plot(middle, row, color=color, marker=style.MARKERS[like])
            axes.set(yticks=range(len(ARMS)), yticklabels=[], ylim=(len(ARMS) - 0.4, -0.6))
    spreads.set(yticklabels=list(ARMS), xlabel="spread of f over directions", xlim=(0, None))
    norms.axvline(result["statistics"]["least_norms"][f"d = {d}"], color=style.BLACK, linewidth=1)
    norms.set(xlabel="Barron norm Σ |a| ‖w‖", xlim=(0, None))
    alignments.axvline(1, color=style.BLACK, linewidth=1)
    alignments.set(xlabel="alignment of the hidden units")
    style.note(
        figure,
        f"Top: momentum, averaged over {p['seeds']} seeds; bands are one standard deviation over "
        "directions.\nBottom: interquartile means, 95% bootstrap intervals, and a tick for each "
        "seed. The line in (e) is the minimiser's norm.\nThe line in (f) is the expectation for an "
        "optimiser that commutes with rotations.",
    )
    return figure
