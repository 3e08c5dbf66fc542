"""What a named algorithm returns."""

import functools
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .. import _checks
from .._types import Array, Indices
from ..losses import Loss


@dataclass(frozen=True, eq=False)
class History:
    """Evenly spaced records of a run, the start and the end among them.

    Attributes
    ----------
    steps : the steps recorded, from 0
    means : the mean of q at each, one a row
    losses : the whole loss at each mean, computed when first read
    """

    steps: Indices
    means: Array = field(repr=False)
    _loss: Loss = field(repr=False)

    @functools.cached_property
    def losses(self) -> Array:
        return np.array([self._loss.value(mean) for mean in self.means])


@dataclass(frozen=True, eq=False)
class Result:
    """The final `q`, and a `history` whose size does not grow with the number of steps."""

    q: Any
    history: History


def _recorded_steps(steps: int, records: int) -> Indices:
    steps, records = _checks.count("steps", steps, 0), _checks.count("records", records)
    return np.linspace(0, steps, min(steps, records) + 1).round().astype(np.intp)


def _record(
    q: Any, path: Iterable[Any], recorded: Indices, keep: Callable[[Any], Any]
) -> tuple[Any, list[Any]]:
    """Follow a path from q. Return its end, and keep(q) at each of the recorded steps."""
    kept = [keep(q)]
    for t, q in enumerate(path, start=1):
        if t == recorded[len(kept)]:
            kept.append(keep(q))
    return q, kept


def _result(
    q: Any,
    path: Iterable[Any],
    recorded: Indices,
    loss: Loss,
    point: Callable[[Any], Array] = lambda q: q.mean,
) -> Result:
    """Follow a path from q, with a history of point(q)."""
    q, points = _record(q, path, recorded, point)
    return Result(q, History(recorded, np.array(points), loss))
