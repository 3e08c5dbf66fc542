"""The report's protocol on CartPole, and its claim "matches Adam, and is more stable".

Returns are averaged in blocks of episodes, and each run gets two scores.

- Level: its mean return over the second half of the run.
- Drawdown: how far a block lies below the best block so far, as a share of that best, on average.

One agent matches another if the 95% interval for the ratio of their levels lies above 0.8, and is
more stable if the interval for the difference of their drawdowns lies below 0. Both compare
interquartile means over seeds. A run that diverges scores 0 from then on.
"""

from contextlib import suppress
from functools import partial

import numpy as np

import blr_ref as blr
from blr_ref._base.types import Array
from blr_ref.figures.report._tuning import Arm, tune
from blr_ref.figures.study import (
    Findings,
    Numbers,
    Run,
)
from blr_ref.figures.summaries import interval

AGENTS = ("adam", "vadam", "adam_independent", "natural")
MATCHING_RATIO = 0.8
LEARNED = 50  # A block with this mean return shows learning: random pushes score about 22.


def play(agent: blr.rl.Settings, episodes: int, block: int, seed: int) -> Array:
    """The mean return in each block of episodes."""
    returns, training = np.zeros(episodes), blr.rl.train(agent, episodes=episodes, rng=seed)
    with suppress(blr.DomainError):
        for i, value in enumerate(training):
            returns[i] = value
    return returns.reshape(-1, block).mean(axis=1)


def level(blocks: Array) -> Array:
    return blocks[..., blocks.shape[-1] // 2 :].mean(axis=-1)


def drawdown(blocks: Array) -> Array:
    peak = np.maximum.accumulate(blocks, axis=-1)
    return 1 - np.divide(blocks, peak, out=np.zeros(blocks.shape), where=peak > 0).mean(axis=-1)


def summarise(blocks: Array) -> Numbers:
    """One agent's scores, from a row of blocks for each seed."""
    learned = blocks.max(axis=1) >= LEARNED
    return {
        "level": interval(level(blocks)),
        "drawdown": interval(drawdown(blocks)),
        "mean_level": level(blocks).mean(),  # the authors' measure
        "mean_last_block": blocks[:, -1].mean(),
        "never_learned": (~learned).sum(),
        "collapsed": (learned & (blocks[:, -1] < LEARNED)).sum(),
        "diverged": (blocks[:, -1] == 0).sum(),
    }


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


def compute(p: Numbers, shared: Numbers, run: Run) -> Findings:
    """Tune each agent at full length, then run the winners and the report's rate on other seeds."""

    def call(arm: Arm) -> partial[Array]:
        agent = blr.rl.Settings(*arm, discount=p["discount"], **shared)
        return partial(play, agent, p["episodes"], p["block"])

    def score(arms: list[Arm]) -> list[float]:
        seeds = run.seeds(p["tuning_seeds"], stream=1)
        trials = run.repeat({arm: call(arm) for arm in arms}, seeds, "tuning the level")
        return [interval(level(np.array(blocks)))[0] for blocks in trials.values()]

    tuning = tune(score, AGENTS, p["rates"], p["extensions"]) if p["tuning_seeds"] else {}
    arms = {f"{agent}, report": (agent, p["report_rate"]) for agent in ("adam", "vadam")}
    arms |= {f"{agent}, tuned": (agent, tuning[agent]["best"]) for agent in tuning}
    calls = {name: call(arm) for name, arm in arms.items()}
    played = run.repeat(calls, run.seeds(p["seeds"]), "the report's protocol")
    blocks = {name: np.array(each) for name, each in played.items()}
    pairs = [
        ("vadam, report", "adam, report"),
        ("vadam, tuned", "adam, tuned"),
        ("natural, tuned", "adam_independent, tuned"),
    ]
    pairs = [(a, b) for a, b in pairs if a in arms]
    statistics = {
        "agents": {name: {"rate": arms[name][1]} | summarise(blocks[name]) for name in arms},
        "comparisons": {f"{a} against {b}": compare(blocks[a], blocks[b]) for a, b in pairs},
    }
    return statistics, {"block_returns": blocks, "tuning": tuning}
