"""The loop shared by the algorithms that take gradients at masked or binarised weights."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .. import _checks
from .._types import Array, Schedule, Seed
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
    generator, n = _checks.generator(rng), loss._count_examples(first)
    if batch_size not in (None, n):
        loss._check_rows(first, f"batch_size={batch_size}")
    size = n if batch_size is None else _checks.batch_size(batch_size, n)

    def advance(q: Any, t: int) -> Any:
        gradient = _minibatch_gradient(loss, n, size, generator)
        with np.errstate(over="ignore", invalid="ignore"):
            return update(q, gradient, rate(t), generator)

    return _result(q, _path(advance, q, recorded[-1]), recorded, loss, record)


def _minibatch_gradient(loss: Loss, n: int, size: int, rng: np.random.Generator) -> Gradient:
    if size == n:
        return lambda theta: _finite("gradient", loss._data_gradient(theta))
    rows = rng.choice(n, size, replace=False)
    if isinstance(loss, Risk):
        return _minibatch_gradient(loss._batch(rows), size, size, rng)
    return lambda theta: _finite("gradient", loss._data_rows(theta)[rows].sum(axis=0) * n / size)
