"""The report's Figure 3: NoisyNet on CartPole, under two protocols.

`cartpole_report.py` holds the report's protocol and scores, and `cartpole_solving.py` one under
which the game can be solved. Here are their settings and their panels.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np
from matplotlib.axes import Axes

import blr_ref as blr
from blr_ref.figures import marks, style
from blr_ref.figures.report import cartpole_report, cartpole_solving
from blr_ref.figures.report.cartpole_report import AGENTS
from blr_ref.figures.settings import flatten
from blr_ref.figures.study import (
    Findings,
    Numbers,
    Panel,
    Requirements,
    Result,
    Run,
    Study,
)
from blr_ref.figures.summaries import interval

SETTINGS: Numbers = {
    "agent": {"batch_size": 30, "capacity": 10**6, "width": 24, "sigma0": 0.5, "target_period": 0},
    "protocol": {
        "seeds": 20,
        "episodes": 1300,
        "block": 50,
        "discount": 0.95,
        "report_rate": 0.01,
        "rates": [0.001, 0.003, 0.01],  # where each agent's grid starts
        "extensions": 4,  # how often the grid may grow
        "tuning_seeds": 4,  # With 0, only the report's rate is run.
    },
    "solving": {
        "seeds": 12,  # With 0, this protocol is left out.
        "steps": 80_000,
        "check_every": 2000,
        "test_episodes": 100,
        "pass_mark": 475.0,
        "discount": 0.99,
        "warmup": 1000,
        "rates": [0.0003, 0.001, 0.003],
        "extensions": 4,
        "tuning_seeds": 3,
    },
}
# A preview is the start of the report's own comparison. So few seeds could tune nothing.
QUICK = {
    "protocol": {"seeds": 3, "episodes": 120, "block": 10, "tuning_seeds": 0},
    "solving": {"seeds": 0},
}
COUNTS = "protocol.extensions", "protocol.tuning_seeds", "solving.extensions", "solving.seeds"

# Mean returns in the second half of the runs that the report's authors saved with their code.
AUTHORS = {"adam, report": 159, "vadam, report": 191}
_LOOKS = {
    "adam": ("Adam", "Adam"),
    "vadam": ("VAdam", "Vadam"),
    "adam_independent": ("control", "momentum"),
    "natural": ("natural gradient", "natural gradient"),
}  # label, and whose colour


def requirements(s: Numbers) -> Requirements:
    for name in "protocol", "solving":
        blr.rl.Settings(discount=s[name]["discount"], warmup=s[name].get("warmup", 0), **s["agent"])
    for name in COUNTS:
        yield name, flatten(s)[name] >= 0, "0 or more"
    p, solving = s["protocol"], s["solving"]
    yield "protocol.episodes", p["episodes"] % p["block"] == 0, "a multiple of protocol.block"
    yield "solving.pass_mark", solving["pass_mark"] <= 500, "at most 500, the highest return"
    first_check = solving["warmup"] + solving["check_every"]
    yield "solving.steps", solving["steps"] > first_check, "over solving.warmup plus check_every"


def compute(settings: Numbers, run: Run) -> Findings:
    statistics, data = cartpole_report.compute(settings["protocol"], settings["agent"], run)
    statistics["authors_mean_level"] = AUTHORS
    if settings["solving"]["seeds"]:
        solving = cartpole_solving.compute(settings["solving"], settings["agent"], run)
        statistics["solving"], data["solving"] = solving
    return statistics, data


def _arms(arms: Numbers) -> Iterator[tuple[str, str, Numbers]]:
    """Each arm's name, label and look. Markers are hollow at the report's rate."""
    for name, arm in arms.items():
        label, like = _LOOKS[name.split(",")[0]]
        label += rf", $\rho$ = {arm['rate']:g}" if "rate" in arm else ""
        hollow = {"mfc": "white"} if name.endswith("report") else {}
        yield name, label, style.LOOKS[like] | hollow


def _curves(agents: tuple[str, str], rate: str, axes: Axes, result: Result) -> str:
    p, arms = result.settings["protocol"], result.statistics["agents"]
    episodes = np.arange(p["block"] / 2, p["episodes"], p["block"])
    for name, label, look in _arms({f"{a}, {rate}": arms[f"{a}, {rate}"] for a in agents}):
        returns = interval(result.data["block_returns"][name])
        marks.curve(axes, episodes, returns, label, markevery=2, **look)
    axes.set(xlim=(0, p["episodes"]), ylim=(0, 500))
    marks.label(axes, "episode", "return", "upper right")
    text = f"Interquartile means of {p['seeds']} seeds in blocks of {p['block']} episodes, "
    text += "with 95% bootstrap bands."
    if result.quick and rate == "report":
        text += " Too short to judge stability: in the full run, most of Adam's seeds collapse."
    return "The control is Adam with the same noise and objective. " * ("natural" in agents) + text


def _stability(axes: Axes, result: Result) -> str:
    arms = result.statistics["agents"]
    for name, label, look in _arms(arms):
        (x, *x_ends), (y, *y_ends) = arms[name]["drawdown"], arms[name]["level"]
        axes.plot(x_ends, [y, y], [x, x], y_ends, color=look["color"], linewidth=1)
        axes.plot(x, y, linestyle="", label=label, **look)
    axes.set(xlim=(0, 1), ylim=(0, 500))
    marks.label(axes, "drawdown (lower is more stable)", "level", "upper right", labelspacing=0.2)
    return (
        "Level is the mean return in the second half, and drawdown the share by which a block "
        "falls short of the best so far. Interquartile means, with 95% bootstrap intervals."
    )


def _seeds(axes: Axes, result: Result) -> str:
    arms, labels = result.statistics["agents"], []
    for row, (name, label, look) in enumerate(_arms(arms)):
        levels = cartpole_report.level(np.array(result.data["block_returns"][name]))
        axes.plot(levels, row + np.linspace(-0.25, 0.25, len(levels)), linestyle="", **look)
        labels.append(label.replace(" gradient", ""))
    p, usual = result.settings["protocol"], SETTINGS["protocol"]
    same = all(p.get(key) == usual[key] for key in ("episodes", "discount", "report_rate"))
    if same and result.settings.get("agent") == SETTINGS["agent"]:  # as the authors ran it
        ends = np.add.outer([-0.45, 0.45], [list(arms).index(name) for name in AUTHORS])
        axes.vlines([*AUTHORS.values()], ends[0], ends[1], "k", label="authors'\nmean", zorder=3)
        axes.legend(loc="upper right", handlelength=0.8)
    axes.set_yticks(range(len(arms)), labels, fontsize="small")
    axes.set(xlabel="level", xlim=(-15, 500), ylim=(len(arms) - 0.5, -0.6))
    return "The mean return in the second half of each run."


def _tuning(group: str, axis: str, score: str, axes: Axes, result: Result) -> str:
    tuning = (result.data["solving"] if group == "solving" else result.data)["tuning"]
    for agent, label, look in _arms(tuning):
        grid = tuning[agent]
        axes.plot(grid["rates"], grid["scores"], label=label, **look)
        axes.plot(grid["best"], max(grid["scores"]), "o", color=look["color"], mfc="none", ms=12)
    highest = max(max(grid["scores"]) for grid in tuning.values())
    axes.set(xscale="log", ylim=(0, 1.5 * highest or 1))
    look = {"ncols": 2, "columnspacing": 1, "labelspacing": 0.2}
    marks.label(axes, r"learning rate $\rho$", axis, "upper center", **look)
    edges = ", ".join(_LOOKS[agent][0] for agent in tuning if not tuning[agent]["bracketed"])
    seeds = result.settings[group]["tuning_seeds"]
    text = f"{score} in full runs on {seeds} separate seeds. Rings mark the chosen rates."
    return text + (f" The grid does not bracket the best rate of: {edges}." if edges else "")


def _solved(axes: Axes, result: Result) -> str:
    arms, p = result.statistics["solving"]["agents"], result.settings["solving"]
    for i, (agent, label, look) in enumerate(_arms(arms)):
        runs, (share, low, high) = result.data["solving"]["runs"][agent], arms[agent]["share"]
        steps = np.r_[0, np.sort(np.compress(runs["solved"], runs["steps"])), p["steps"]]
        shares = np.minimum(np.arange(len(steps)) / len(runs["solved"]), share)
        axes.step(steps / 1000, shares, where="post", label=label, markevery=[-1], **look)
        axes.vlines(p["steps"] / 1000 * (1.04 + 0.03 * i), low, high, look["color"])
    axes.set(xlabel="steps (thousands)", ylabel="share of seeds solved", ylim=(-0.02, 1.04))
    axes.legend(loc="lower right", labelspacing=0.2, handlelength=1, borderaxespad=0)
    return (
        f"Solved: the mean weights score {p['pass_mark']:g} or more on {p['test_episodes']} fresh "
        f"episodes. Discount {p['discount']:g}, {p['warmup']} random steps first, {p['seeds']} "
        "seeds. Bars are 95% Wilson intervals of the final shares."
    )


_TUNED = "block_returns.adam, tuned"
_LEVEL = "protocol", "level", "Interquartile mean of the level"
_SPARED = "solving", "steps spared", "Mean share of steps left when solved"
PANELS = (
    Panel("The report's rate", partial(_curves, AGENTS[:2], "report")),
    Panel("Tuned rates", partial(_curves, AGENTS[:2], "tuned"), _TUNED),
    Panel("The natural gradient", partial(_curves, AGENTS[2:], "tuned"), _TUNED),
    Panel("Level and stability", _stability),
    Panel("Every seed", _seeds),
    Panel("Tuning for the level", partial(_tuning, *_LEVEL), needs="tuning"),
    Panel("Solving CartPole", _solved, needs="solving"),
    Panel("Tuning for solving", partial(_tuning, *_SPARED), needs="solving"),
)
STUDY = Study(SETTINGS, QUICK, compute, PANELS, requirements, [*COUNTS, "solving.warmup"])
