"""The report's Figure 3: NoisyNet on CartPole, under two protocols.

`cartpole_report.py` holds the report's protocol and scores, and `cartpole_solving.py` one under
which the game can be solved. Here are their settings and their panels.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np
from matplotlib.axes import Axes

import blr_ref as blr
from blr_ref.figures import style
from blr_ref.figures.making import Run
from blr_ref.figures.report import cartpole_report, cartpole_solving
from blr_ref.figures.results import Numbers
from blr_ref.figures.study import Panel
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
        "tuning_seeds": 4,
    },
    "solving": {
        "seeds": 12,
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
_FEW = {"seeds": 3, "rates": [0.003, 0.01], "extensions": 0, "tuning_seeds": 1}
QUICK = {
    "protocol": _FEW | {"episodes": 120, "block": 10},
    "solving": _FEW | {"steps": 8000, "check_every": 1000, "test_episodes": 20, "pass_mark": 150.0},
}
ANY_SIGN = ("protocol.extensions", "solving.extensions", "solving.warmup")

# Mean returns in the second half of the runs that the report's authors saved with their code.
AUTHORS = {"adam, report": 159, "vadam, report": 191}
_LOOKS = {
    "adam": ("Adam", "Adam"),
    "vadam": ("VAdam", "Vadam"),
    "adam_independent": ("control", "momentum"),
    "natural": ("natural gradient", "natural gradient"),
}  # label, and whose colour


def check(settings: Numbers) -> None:
    p, solving = settings["protocol"], settings["solving"]
    for name in "protocol", "solving":
        group = settings[name]
        blr.rl.Settings(
            discount=group["discount"], warmup=group.get("warmup", 0), **settings["agent"]
        )
        if group["extensions"] < 0:
            raise ValueError(f"{name}.extensions must be 0 or more, not {group['extensions']}.")
    if p["episodes"] % p["block"]:
        raise ValueError(f"protocol.episodes must be a multiple of protocol.block, {p['block']}.")
    if solving["pass_mark"] > 500:
        raise ValueError("solving.pass_mark must be at most 500, the highest return.")
    if solving["steps"] <= solving["warmup"] + solving["check_every"]:
        raise ValueError("solving.steps must exceed solving.warmup plus solving.check_every.")


def compute(settings: Numbers, run: Run) -> Numbers:
    report = cartpole_report.compute(settings["protocol"], settings["agent"], run)
    solving = cartpole_solving.compute(settings["solving"], settings["agent"], run)
    more = {"authors_mean_level": AUTHORS, "solving": solving["statistics"]}
    return {
        "statistics": report["statistics"] | more,
        "data": report["data"] | {"solving": solving["data"]},
    }


def _arms(arms: Numbers) -> Iterator[tuple[str, str, Numbers]]:
    """Each arm's name, label and look. Markers are hollow at the report's rate."""
    for name, arm in arms.items():
        label, like = _LOOKS[name.split(",")[0]]
        color = style.COLORS[like]
        face = "white" if name.endswith("report") else color
        label += rf", $\rho$ = {arm['rate']:g}" if "rate" in arm else ""
        yield name, label, {"color": color, "marker": style.MARKERS[like], "mfc": face}


def _has_authors(result: Numbers) -> bool:
    """Whether the authors' numbers are saved, and belong beside runs with these settings."""
    settings, same = result["settings"], ("episodes", "discount", "report_rate")
    return settings.get("agent") == SETTINGS["agent"] and all(
        settings["protocol"][key] == SETTINGS["protocol"][key] for key in same
    )


def _curves(axes: Axes, result: Numbers, names: tuple[str, str]) -> None:
    p, arms = result["settings"]["protocol"], result["statistics"]["agents"]
    for name, label, look in _arms({name: arms[name] for name in names}):
        middle, low, high = interval(result["data"]["block_returns"][name])
        episodes = (np.arange(len(middle)) + 0.5) * p["block"]
        axes.plot(episodes, middle, label=label, markevery=2, **look)
        style.band(axes, episodes, low, high, look["color"])
    axes.set(xlabel="episode", ylabel="return", ylim=(0, 500), xlim=(0, p["episodes"]))
    axes.legend(loc="upper right")


def _stability(axes: Axes, result: Numbers) -> None:
    arms = result["statistics"]["agents"]
    for name, label, look in _arms(arms):
        (x, *x_ends), (y, *y_ends) = arms[name]["drawdown"], arms[name]["level"]
        axes.plot(x_ends, [y, y], [x, x], y_ends, color=look["color"], linewidth=1)
        axes.plot(x, y, linestyle="", label=label, **look)
    axes.set(xlabel="drawdown (lower is more stable)", ylabel="level", xlim=(0, 1), ylim=(0, 500))
    axes.legend(loc="upper right", labelspacing=0.2)


def _seeds(axes: Axes, result: Numbers) -> None:
    arms, labels = result["statistics"]["agents"], []
    for row, (name, label, look) in enumerate(_arms(arms)):
        levels = cartpole_report.level(np.array(result["data"]["block_returns"][name]))
        axes.plot(levels, row + np.linspace(-0.25, 0.25, len(levels)), linestyle="", **look)
        labels.append(label.replace(" gradient", ""))
    if _has_authors(result):
        rows = [list(arms).index(name) for name in AUTHORS]
        ends = np.add.outer([-0.45, 0.45], rows)
        axes.vlines(
            list(AUTHORS.values()), ends[0], ends[1], style.BLACK, label="authors'\nmean", zorder=3
        )
        axes.legend(loc="upper right", handlelength=0.8)
    axes.set_yticks(range(len(arms)), labels, fontsize="small")
    axes.set(xlabel="level", xlim=(-15, 500), ylim=(len(arms) - 0.5, -0.6))


def _tuning(axes: Axes, tuning: Numbers, score: str) -> None:
    for agent, label, look in _arms(tuning):
        grid = tuning[agent]
        axes.plot(grid["rates"], grid["scores"], label=label, **look)
        axes.plot(grid["best"], max(grid["scores"]), "o", color=look["color"], mfc="none", ms=12)
    highest = max(max(grid["scores"]) for grid in tuning.values())
    axes.set(xscale="log", xlabel=r"learning rate $\rho$", ylabel=score)
    axes.set_ylim(0, 1.5 * highest or 1)
    axes.legend(loc="upper center", ncols=2, columnspacing=1, labelspacing=0.2)


def _solved(axes: Axes, result: Numbers) -> None:
    arms, end = result["statistics"]["solving"]["agents"], result["settings"]["solving"]["steps"]
    for i, (agent, label, look) in enumerate(_arms(arms)):
        runs, (share, low, high) = result["data"]["solving"]["runs"][agent], arms[agent]["share"]
        steps = np.r_[0, np.sort(np.compress(runs["solved"], runs["steps"])), end]
        shares = np.minimum(np.arange(len(steps)) / len(runs["solved"]), share)
        axes.step(steps / 1000, shares, where="post", label=label, markevery=[-1], **look)
        axes.vlines(end / 1000 * (1.04 + 0.03 * i), low, high, look["color"])
    axes.set(xlabel="steps (thousands)", ylabel="share of seeds solved", ylim=(-0.02, 1.04))
    axes.legend(loc="lower right", labelspacing=0.2, handlelength=1, borderaxespad=0)


def _bands(result: Numbers) -> str:
    p = result["settings"]["protocol"]
    return (
        f"Interquartile means of {p['seeds']} seeds in blocks of {p['block']} episodes, "
        "with 95% bootstrap bands."
    )


def _tuning_caption(result: Numbers, group: str, score: str) -> str:
    tuning = (result["data"]["solving"] if group == "solving" else result["data"])["tuning"]
    edges = ", ".join(_LOOKS[agent][0] for agent in tuning if not tuning[agent]["bracketed"])
    seeds = result["settings"][group]["tuning_seeds"]
    text = f"{score} in full runs on {seeds} separate seeds. Rings mark the chosen rates."
    return text + (f" The grid does not bracket the best rate of: {edges}." if edges else "")


def _solved_caption(result: Numbers) -> str:
    p = result["settings"]["solving"]
    return (
        f"Solved: the mean weights score {p['pass_mark']:g} or more on {p['test_episodes']} fresh "
        f"episodes. Discount {p['discount']:g}, {p['warmup']} random steps first, {p['seeds']} "
        "seeds. Bars are 95% Wilson intervals of the final shares."
    )


PANELS = (
    Panel("The report's rate", partial(_curves, names=("adam, report", "vadam, report")), _bands),
    Panel("Tuned rates", partial(_curves, names=("adam, tuned", "vadam, tuned")), _bands),
    Panel(
        "The natural gradient",
        partial(_curves, names=("adam_independent, tuned", "natural, tuned")),
        lambda result: f"The control is Adam with the same noise and objective. {_bands(result)}",
    ),
    Panel(
        "Level and stability",
        _stability,
        "Level is the mean return in the second half, and drawdown the share by which a block "
        "falls short of the best so far. Interquartile means, with 95% bootstrap intervals.",
    ),
    Panel("Every seed", _seeds, "The mean return in the second half of each run."),
    Panel(
        "Tuning for the level",
        lambda axes, result: _tuning(axes, result["data"]["tuning"], "level"),
        partial(_tuning_caption, group="protocol", score="Interquartile mean of the level"),
        needs="tuning",
    ),
    Panel("Solving CartPole", _solved, _solved_caption, needs="solving"),
    Panel(
        "Tuning for solving",
        lambda axes, result: _tuning(axes, result["data"]["solving"]["tuning"], "steps spared"),
        partial(_tuning_caption, group="solving", score="Mean share of steps left when solved"),
        needs="solving",
    ),
)
