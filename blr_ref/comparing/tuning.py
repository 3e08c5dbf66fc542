"""A grid search that widens each method's grid of step sizes until it brackets the winner."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

Setting = dict[str, Any]
Arm = tuple[str, Setting]  # a method's name, and its keywords


class Tuning(NamedTuple):
    """The settings tried for one method, and the loss of each: infinite if it diverged."""

    settings: list[Setting]
    losses: list[float]
    margin: float = 0.0  # A loss is clearly worse than the least if it is so by this share of it.

    @property
    def best(self) -> Setting:
        if np.isinf(self.losses).all():
            return min(self.settings, key=lambda setting: setting.get("rho", 0))
        return self.settings[int(np.argmin(self.losses))]

    @property
    def by_rho(self) -> dict[float, float]:
        """The loss at each step size, rising, with the other settings at their best."""
        others = {key: value for key, value in self.best.items() if key != "rho"}
        tried = zip(self.settings, self.losses, strict=True)
        line = [(s, loss) for s, loss in tried if all(s[key] is others[key] for key in others)]
        return dict(sorted((s["rho"], loss) for s, loss in line if "rho" in s))

    @property
    def bracketed(self) -> bool:
        """Whether a lower and a higher step size both did clearly worse than the best."""
        return not self.beyond()

    def beyond(self) -> list[float]:
        """The next of … 0.001, 0.003, 0.01 … past each end not clearly worse, the nearer first."""
        if not (line := self.by_rho):
            return []
        least, (first, *rest) = min(self.losses), line.values()
        # As rho falls to 0, the loss settles at that of the start, and no lower rho can help.
        has_settled = self.margin and rest and abs(rest[0] - first) < 0.01 * (first - least)
        ends = [(max(line), 1)] if has_settled else [(min(line), -1), (max(line), 1)]
        return [
            float(f"{10 ** ((round(2 * np.log10(end)) + side) / 2):.0e}")
            for end, side in sorted(ends, key=lambda end: abs(np.log(end[0] / self.best["rho"])))
            if line[end] == least or line[end] <= least + self.margin * abs(least)
        ]

    def between(self) -> float:
        """The geometric middle of the wider gap beside a bracketed winner."""
        rhos, best = list(self.by_rho), self.best["rho"]
        at = rhos.index(best)
        far = max(rhos[at - 1], rhos[at + 1], key=lambda rho: abs(np.log(rho / best)))
        middle = float(np.sqrt(best * far))
        return short if (short := float(f"{middle:.2g}")) not in rhos else middle


def tune(
    losses: Callable[[list[Arm]], list[float]],
    grids: Mapping[str, list[Setting]],
    extensions: int,
    *,
    equal: bool = True,
    margin: float = 0.0,
) -> dict[str, Tuning]:
    """Try each grid, and widen it up to `extensions` times while an end is within `margin`.

    With `equal`, every method that tunes rho gets as many trials as any other. One that has no
    need to widen its grid spends them closer to its winner.
    """
    tunings = {name: Tuning([], [], margin) for name in grids}
    arms = [(name, setting) for name, grid in grids.items() for setting in grid]
    budget = max(map(len, grids.values()))
    while arms:
        for (name, setting), loss in zip(arms, losses(arms), strict=True):
            tunings[name].settings.append(setting)
            tunings[name].losses.append(loss)
        free = {name: tuning for name, tuning in tunings.items() if tuning.by_rho}
        behind = {name: t for name, t in free.items() if equal and len(t.losses) < budget}
        if not behind and extensions and not all(t.bracketed for t in free.values()):
            behind, budget, extensions = free, budget + 1, extensions - 1
        arms = [
            (name, t.best | {"rho": rho})
            for name, t in behind.items()
            for rho in ((t.beyond()[:1] or [t.between()]) if equal else t.beyond())
        ]
    return tunings
