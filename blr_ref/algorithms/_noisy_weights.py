"""The loop shared by the algorithms that take gradients at masked or binarised weights."""

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

from .. import _checks
from .._kernels.noise import new_stream, subsets
from .._types import Array, Indices, Schedule, Seed
from ..learning import _path
from ..losses import Loss, _finite
from ..risk import Risk
from .result import Result, _recorded_steps, _result

Gradient = Callable[[Array], Array]


def iterate(
    update: Callable[[Any, Gradient, float, np.random.Generator], Any],
    record: Callable[[Any], Array],
    q: Any,
    loss: Loss,
    steps: int,
    rho: Schedule,
    batch_size: int | None,
    rng: Seed,
    records: int,
) -> Result:
    """Repeat q ← update(q, gradient, ρ, rng), with the data term's gradient on a new minibatch."""
    recorded, rate, first = _recorded_steps(steps, records), _checks.schedule(rho), record(q)
    generator, (size, n) = _checks.generator(rng), loss._split(first, batch_size)
    batches = subsets(new_stream(generator), n, size) if size < n else itertools.repeat(None)

    def advance(q: Any, t: int) -> Any:
        gradient = _minibatch_gradient(loss, n, next(batches))
        with np.errstate(over="ignore", invalid="ignore"):
            return update(q, gradient, rate(t), generator)

    return _result(q, _path(advance, q, recorded[-1]), recorded, loss, record)


def _minibatch_gradient(loss: Loss, n: int, rows: Indices | None) -> Gradient:
    if rows is None:
        return lambda theta: _finite("gradient", loss._data_gradient(theta))
    if isinstance(loss, Risk):
        return _minibatch_gradient(loss._batch(rows), n, None)
    gain = n / len(rows)
    return lambda theta: _finite("gradient", gain * loss._data_rows(theta)[rows].sum(axis=0))
