"""The loop for algorithms with a step of their own, whose state is q itself."""

import itertools
from collections.abc import Callable, Iterator
from typing import TypeVar

import numpy as np

from .._base import checks
from .._base.noise import Batches, Draws
from .._base.twins import speed_up
from .._base.types import Array, Schedule
from ..problems.loss import Loss
from ..rule.monitor import HasMean, Monitor
from .result import Callback, Log, Result, check_callback, recorded_steps, stops

_Q = TypeVar("_Q", bound=HasMean)


def repeat(
    advance: Callable[[_Q, Loss, float], _Q],
    loss: Loss,
    q: _Q,
    steps: int,
    rho: Schedule,
    records: int,
    callback: Callback | None,
    *,
    losses: Iterator[Loss] | None = None,
    point: Callable[[_Q], Array] = lambda q: q.mean,
    remedy: str = "and check that exp(−ℓ) has a finite integral",
) -> Result:
    """Apply q ← advance(q, loss, ρ), or take each of `losses`, with a history of point(q)."""
    rate = checks.schedule(rho)
    log = Log(recorded_steps(steps, records), point(q), getattr(q, "precision", None))
    check_callback(callback)
    steps = int(log.steps[-1])
    each = losses or itertools.repeat(speed_up(loss, steps))
    path = Monitor(remedy).follow(
        lambda q, t: advance(q, next(each), now) if (now := rate(t)) else q, q, steps
    )
    steps_taken = () if stops(callback, 0, q) else path
    for t, q in enumerate(steps_taken, start=1):
        if log.note(t, point(q), getattr(q, "precision", None)) and stops(callback, t, q):
            break
    return Result(q, log.history(loss))


def minibatch_losses(
    loss: Loss, theta: Array, batch_size: int | None, rng: np.random.Generator
) -> Iterator[Loss]:
    size, n = loss.split(theta, batch_size)
    if size == n and not isinstance(rng, Draws):
        return itertools.repeat(loss)
    return (Loss.of(loss.minibatch(rows), loss.prior) for rows in Batches(rng, n, size))
