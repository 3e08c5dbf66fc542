"""A protocol under which CartPole can be solved: a mean return of 475 on 100 fresh episodes.

Every so many steps the mean weights play greedy episodes, and training stops once they pass. A
check that is repeated until it passes flatters the agent, so a last test on other episodes decides.
A run that fails that test, runs out of steps or diverges is unsolved.
"""

from functools import partial

import numpy as np
from scipy.stats import binomtest, fisher_exact, mannwhitneyu

import blr_ref as blr
from blr_ref._base.types import Array
from blr_ref.figures.report._tuning import Arm, tune
from blr_ref.figures.report.cartpole_report import AGENTS
from blr_ref.figures.study import (
    Findings,
    Numbers,
    Run,
)
from blr_ref.figures.summaries import interval, stack


def solve(
    agent: blr.rl.Settings, steps: int, check_every: int, episodes: int, pass_mark: float, seed: int
) -> Numbers:
    """Train until a check passes or the steps run out, and then take the last test."""
    for_training, for_checks, for_test = np.random.default_rng(seed).spawn(3)
    # An episode has at least one step, so it is the steps that run out.
    training = blr.rl.train(agent, episodes=steps, rng=for_training)
    checked, passed, diverged = training.steps, False, False
    try:
        for _ in training:
            if training.steps > steps:
                break
            if training.steps >= checked + check_every:
                checked = training.steps
                score = training.evaluate(episodes, rng=for_checks).mean()
                if passed := score >= pass_mark:
                    break
    except blr.DomainError:
        diverged = True
    score = 0.0 if diverged else training.evaluate(episodes, rng=for_test).mean()
    return {
        "steps": training.steps,
        "passed_check": passed,
        "fresh_return": score,
        "solved": passed and score >= pass_mark,
        "diverged": diverged,
    }


def spared(runs: Numbers, budget: int) -> Array:
    """The share of its steps that each run had left when solved, or 0: the score for tuning."""
    return np.where(runs["solved"], 1 - runs["steps"] / budget, 0.0)


def summarise(runs: Numbers) -> Numbers:
    solved = runs["solved"]
    share = binomtest(int(solved.sum()), len(solved))
    return {
        "solved": solved.sum(),
        "share": [share.statistic, *share.proportion_ci(method="wilson")],
        "steps_when_solved": interval(runs["steps"][solved]) if solved.any() else None,
        "failed_fresh_test": (runs["passed_check"] & ~solved).sum(),
        "diverged": runs["diverged"].sum(),
    }


def compare(ours: Numbers, control: Numbers, budget: int) -> Numbers:
    """Two-sided p-values for equal shares solved, and for equal speed with unsolved runs last."""
    table = [[runs["solved"].sum(), (~runs["solved"]).sum()] for runs in (ours, control)]
    ranks = mannwhitneyu(spared(ours, budget), spared(control, budget))
    return {
        "p_equal_shares": fisher_exact(table).pvalue,
        "chance_of_being_sooner": ranks.statistic / len(ours["solved"]) / len(control["solved"]),
        "p_equal_speed": ranks.pvalue if table[0][0] + table[1][0] else 1.0,
    }


def compute(p: Numbers, shared: Numbers, run: Run) -> Findings:
    """Tune each agent by this very protocol, then run the winners on other seeds."""
    options = shared | {"discount": p["discount"], "warmup": p["warmup"]}
    rules = p["steps"], p["check_every"], p["test_episodes"], p["pass_mark"]

    def runs_of(arms: list[Arm], seeds: list[int], label: str) -> list[Numbers]:
        calls = {arm: partial(solve, blr.rl.Settings(*arm, **options), *rules) for arm in arms}
        return [stack(done) for done in run.repeat(calls, seeds, label).values()]

    def score(arms: list[Arm]) -> list[float]:
        trials = runs_of(arms, run.seeds(p["tuning_seeds"], stream=2), "tuning for solving")
        return [spared(runs, p["steps"]).mean() for runs in trials]

    tuning = tune(score, AGENTS, p["rates"], p["extensions"])
    arms = [(agent, tuning[agent]["best"]) for agent in AGENTS]
    runs = dict(zip(AGENTS, runs_of(arms, run.seeds(p["seeds"], stream=3), "solving"), strict=True))
    pairs = [("vadam", "adam"), ("natural", "adam_independent"), ("natural", "adam")]
    statistics = {
        "agents": {agent: {"rate": rate} | summarise(runs[agent]) for agent, rate in arms},
        "comparisons": {
            f"{a} against {b}": compare(runs[a], runs[b], p["steps"]) for a, b in pairs
        },
    }
    return statistics, {"runs": runs, "tuning": tuning}
