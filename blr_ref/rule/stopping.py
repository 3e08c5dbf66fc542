"""The tests of `converge`: whether to accept a step, and whether q is at rest.

Distances are in nats. An error of ε standard deviations in a mean costs ε²/2 of them.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from .iterate import Iterate


class Limits(NamedTuple):
    tolerance: float  # the distance at which a run has converged
    steps: int
    rounding: float = 0.0  # the distance that is enough if no further step is acceptable
    slack: float = 0.0  # how much of the bound a step may lose, if G is not quite the bound's own
    budget: float = np.inf  # draws, summed over steps
    longest: float = 1.0  # ρ
    shortest: float = 2.0**-30
    regrowth: float = 1.5  # of ρ, in each step


def is_acceptable(new: Iterate, old: Iterate, limits: Limits) -> bool:
    """The bound must rise. Near the optimum that drowns in rounding, but the distance shrinks."""
    rise, size = new.bound - old.bound, 1 + abs(new.bound)
    if new.bound == -np.inf:
        return False
    if rise > 1e-11 * abs(new.bound) - limits.slack:
        return new.distance < np.inf
    is_unclear = rise > -(1e-6 if old.distance < 5e-5 else 1e-12) * size
    return is_unclear and new.distance < 0.998 * old.distance


def is_at_rest(now: Iterate, bounds: Sequence[float], limits: Limits) -> bool:
    """Whether more steps with this estimator are pointless. `bounds` are those that it gave."""
    n, d, little = now.estimator.n_draws, now.q.mean.size, limits.tolerance / 20
    if not n:
        return now.is_within(limits.tolerance)
    # n draws err by about d/n. Go far below that: in a funnel steps are short, and many remain.
    is_close = now.distance < min(0.005 * max(1, d / 50) * d / n, limits.tolerance / 4)
    is_level = len(bounds) > 3 and np.ptp(bounds[-3:]) < min(little, limits.slack)
    has_stalled = len(bounds) > 9 and max(bounds[-8:]) < bounds[-9] + little
    return is_close or has_stalled or bool(is_level and now.distance < limits.tolerance / 4)


def is_one_step_away(recent: Sequence[Iterate], limits: Limits) -> bool:
    """Whether, at the slowest recent rate, one more step converges and leaves the bound alone."""
    rate = max((new.distance / old.distance for old, new in pairwise(recent)), default=1.0)
    is_exact = not recent[-1].estimator.n_draws
    return is_exact and rate < 0.01 and recent[-1].distance < min(limits.tolerance / rate, 5e-11)
