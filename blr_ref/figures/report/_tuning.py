"""Choosing learning rates on a grid that grows until it brackets each winner."""

from collections.abc import Callable, Iterable

import numpy as np

Arm = tuple[str, float]  # an agent and its learning rate


def tune(
    score: Callable[[list[Arm]], list[float]],
    agents: Iterable[str],
    rates: list[float],
    extensions: int,
) -> dict[str, dict]:
    """Each agent's rates, their scores, and the rate that scores highest.

    While an agent's best score is at an end of its grid, the grid gains a rate beyond that end, at
    most `extensions` times. `bracketed` says whether both ends score below the winner.
    """
    scores: dict[str, dict[float, float]] = {agent: {} for agent in agents}
    arms = [(agent, rate) for agent in scores for rate in rates]
    for _ in range(extensions + 1):
        for (agent, rate), value in zip(arms, score(arms), strict=True):
            scores[agent][rate] = value
        arms = [(agent, rate) for agent in scores for rate in _beyond(scores[agent])]
        if not arms:
            break
    return {
        agent: {
            "rates": sorted(tried),
            "scores": [tried[rate] for rate in sorted(tried)],
            "best": max(tried, key=tried.__getitem__),
            "bracketed": not _beyond(tried),
        }
        for agent, tried in scores.items()
    }


def _beyond(scores: dict[float, float]) -> list[float]:
    """The next rate of ... 0.001, 0.003, 0.01 ... past each end that has the best score."""
    return [
        float(f"{10 ** ((round(2 * np.log10(end)) + side) / 2):.0e}")
        for end, side in ((min(scores), -1), (max(scores), 1))
        if scores[end] == max(scores.values())
    ]
