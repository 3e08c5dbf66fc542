"""The loop for algorithms with a step of their own, which cannot go through `learn`."""

from collections.abc import Callable
from typing import Any

from .. import _checks
from .._types import Schedule
from ..learning import _path, _runaway_check
from ..losses import Loss
from .result import Result, _recorded_steps, _result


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
    check_size = _runaway_check("and check that exp(−ℓ) has a finite integral")

    def checked(q: Any, t: int) -> Any:
        check_size(q, new := advance(q, rate(t)))
        return new

    return _result(q, _path(checked, q, recorded[-1]), recorded, loss)
