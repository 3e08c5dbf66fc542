"""The report's Figure 3: NoisyNet on CartPole, and the claim "matches Adam, and is more stable".

Returns are averaged in blocks of episodes, and each run gets two scores.

- Level: its mean return over the second half of the run.
- Drawdown: how far a block lies below the best block so far, as a share of that best, on average.

One agent matches another if the 95% interval for the ratio of their levels lies above 0.8, and is
more stable if the interval for the difference of their drawdowns lies below 0. Both compare
interquartile means over seeds. A run that diverges scores 0 from then on.
"""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from blr_ref import DomainError, rl
from blr_ref._base.types import Array
from blr_ref.figures import style
from blr_ref.figures.making import Run
from blr_ref.figures.results import Numbers
from blr_ref.figures.summaries import interval

AGENTS = {
    "adam": ("Adam", "Adam"),
    "vadam": ("VAdam", "Vadam"),
    "adam_independent": ("Adam, same noise", "momentum"),
    "natural": ("natural gradient", "natural gradient"),
}  # label, and whose colour
MATCHING_RATIO = 0.8


@dataclass(frozen=True)
class Protocol:
    seeds: int = 20
    episodes: int = 1300
    block: int = 50
    report_rate: float = 0.01
    rates: tuple[float, ...] = (0.001, 0.003, 0.01, 0.03)  # tried for every agent
    tuning_seeds: int = 3
    tuning_episodes: int = 400


QUICK = Protocol(3, 80, 10, rates=(0.003, 0.01), tuning_seeds=1, tuning_episodes=80)


@dataclass(frozen=True)
class Task:
    settings: rl.Settings
    episodes: int
    block: int
    seed: int = 0


def play(task: Task) -> Array:
    """The mean return in each block of episodes."""
    returns = np.zeros(task.episodes)
    with suppress(DomainError):
        for i, value in enumerate(rl.train(task.settings, episodes=task.episodes, rng=task.seed)):
            returns[i] = value
    return returns.reshape(-1, task.block).mean(axis=1)


def level(blocks: Array) -> Array:
    return blocks[..., blocks.shape[-1] // 2 :].mean(axis=-1)


def drawdown(blocks: Array) -> Array:
    peak = np.maximum.accumulate(blocks, axis=-1)
    return 1 - np.divide(blocks, peak, out=np.zeros(blocks.shape), where=peak > 0).mean(axis=-1)


def compare(ours: Array, control: Array) -> Numbers:
    ratio = interval(level(ours), level(control), combine=lambda a, b: a / np.maximum(b, 1.0))
    change = interval(drawdown(ours), drawdown(control), combine=np.subtract)
    return {
        "level_ratio": ratio,
        "drawdown_difference": change,
        "matches": _verdict(ratio[1] > MATCHING_RATIO, ratio[2] < MATCHING_RATIO),
        "more_stable": _verdict(change[2] < 0, change[1] > 0),
    }


def _verdict(holds: bool, fails: bool) -> str:
    return "yes" if holds else "no" if fails else "undecided"


def _tune(run: Run, p: Protocol) -> dict[str, list[float]]:
    """Each agent's level at each rate, on seeds that the comparison does not use."""
    grid = {
        agent: [Task(rl.Settings(agent, rate), p.tuning_episodes, p.block) for rate in p.rates]
        for agent in AGENTS
    }
    trials = run.repeat(play, sum(grid.values(), []), run.seeds(p.tuning_seeds, stream=1), "tuning")
    return {agent: [level(np.array(trials[task])).mean() for task in grid[agent]] for agent in grid}


def compute(run: Run) -> Numbers:
    p = QUICK if run.quick else Protocol()
    scores, seeds = _tune(run, p), run.seeds(p.seeds)
    arms = {f"{agent}, report": rl.Settings(agent, p.report_rate) for agent in ("adam", "vadam")}
    for agent, levels in scores.items():
        arms[f"{agent}, tuned"] = rl.Settings(agent, p.rates[np.argmax(levels)])
    tasks = {name: Task(arm, p.episodes, p.block) for name, arm in arms.items()}
    played = run.repeat(play, tasks.values(), seeds, "runs")
    blocks = {name: np.array(played[task]) for name, task in tasks.items()}
    summary = {
        name: {
            "rate": arms[name].rho,
            "level": interval(level(values)),
            "drawdown": interval(drawdown(values)),
            "diverged": (values[:, -1] == 0).sum(),
        }
        for name, values in blocks.items()
    }
    pairs = [
        ("vadam, report", "adam, report"),
        ("vadam, tuned", "adam, tuned"),
        ("natural, tuned", "adam_independent, tuned"),
    ]
    comparisons = {f"{a} against {b}": compare(blocks[a], blocks[b]) for a, b in pairs}
    return {
        "settings": {"protocol": p, "agents": arms, "seeds": seeds},
        "statistics": {"tuning_levels": scores, "agents": summary, "comparisons": comparisons},
        "data": {"block_returns": blocks},
    }


def draw(result: Numbers) -> Figure:
    p, summary = result["settings"]["protocol"], result["statistics"]["agents"]
    figure, (*curves, scores) = style.panels(
        "The report's learning rate", "Tuned learning rates",
        "The natural gradient and its control", "Level and stability",
    )  # fmt: skip
    names = list(summary)
    for index, name in enumerate(names):
        label, like = AGENTS[name.split(",")[0]]
        color, axes, arm = style.COLORS[like], curves[index // 2], summary[name]
        middle, low, high = interval(result["data"]["block_returns"][name])
        episodes = (np.arange(len(middle)) + 0.5) * p["block"]
        look: dict[str, Any] = {
            "color": color,
            "marker": style.MARKERS[like],
            "mfc": "white" if index < 2 else color,
        }
        axes.plot(episodes, middle, label=f"{label}, ρ = {arm['rate']:g}", markersize=3.5, **look)
        style.band(axes, episodes, low, high, color)
        (x, *x_ends), (y, *y_ends) = arm["drawdown"], arm["level"]
        scores.plot(x_ends, [y, y], [x, x], y_ends, color=color, linewidth=1)
        scores.plot(x, y, markersize=7, **look)
    for axes in curves:
        axes.set(xlabel="episode", ylabel="return", ylim=(0, 500), xlim=(0, p["episodes"]))
        axes.legend(loc="upper right")
    scores.set(xlabel="mean drawdown (lower is more stable)", ylabel="return in the second half")
    scores.set(xlim=(0, None), ylim=(0, None))
    style.note(
        figure,
        f"Interquartile means over {p['seeds']} seeds, in blocks of {p['block']} episodes; "
        "bands and bars are 95% bootstrap intervals.\nDrawdown is the share by which a block falls "
        "short of the best one before it. Markers in (d) are those of (a) to (c).",
    )
    return figure
