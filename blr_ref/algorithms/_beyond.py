"""The loop for families that are not exponential, and so cannot go through `learn`."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .. import _checks
from .._types import Schedule
from ..learning import _runaway_limit
from ..losses import Loss
from .result import History, Result, _recorded_steps


def repeat(
    advance: Callable[[Any, float], Any],
    loss: Loss,
    q: Any,
    *,
    steps: int,
    rho: Schedule,
    records: int,
) -> Result:
    """Apply q ← advance(q, ρ) `steps` times."""
    rate, recorded = _checks.schedule(rho), _recorded_steps(steps, records)
    means, limit = [q.mean], np.inf
    for t in range(recorded[-1]):
        try:
            new = advance(q, rate(t))
            if (size := np.abs(new.mean).max()) >= limit:
                raise _checks.DomainError(
                    f"the run is diverging: the mean has grown to {size:.3g}. Lower rho, and "
                    "check that exp(−ℓ) has a finite integral."
                )
        except _checks.DomainError as error:
            raise _checks.failed_at(t + 1, q, error) from None
        if t == 0:
            limit = _runaway_limit(q.mean, new.mean)
        q = new
        if t + 1 == recorded[len(means)]:
            means.append(q.mean)
    return Result(q, History(recorded, np.array(means), loss))
