"""Runs `_loop` for a named algorithm: checks the arguments, keeps the history, reports failure."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .. import _checks
from .._kernels.jit import compiled, plain
from .._kernels.loops import exchange
from .._kernels.noise import new_stream
from .._types import Array, Function, Indices, Schedule, Seed
from .._warnings import warn
from ..families._gaussian import GaussianFamily
from ..families.diagonal import DiagonalGaussian
from ..learning import _diverging, _runaway_limit, _warn_if_worse
from ..losses import Loss, _check_loss
from ..models._examples import Source
from ..risk import Risk
from ._loop import (
    AVERAGE,
    CURVATURE,
    MEAN,
    PRECISION,
    PRIOR,
    SQUARES,
    THETA,
    Method,
    Settings,
    run_steps,
)
from ._stalling import _warn_if_stalled
from .result import History, Result, _recorded_steps

_SECONDS_A_CALL = 0.1  # Python sees Ctrl-C only between calls of a kernel.
_LONG_STEP = 2**28  # examples × parameters × samples


def starting_mean(loss: Loss, start: ArrayLike) -> Array:
    if isinstance(start, GaussianFamily):
        raise TypeError("start must be a vector, not a Gaussian. Pass q.mean.")
    mean = _checks.vector("start", start)
    _check_loss(loss, "start", mean.size)
    return mean


def starting_point(loss: Loss, start: ArrayLike, precision: ArrayLike) -> DiagonalGaussian:
    return DiagonalGaussian(starting_mean(loss, start), precision=precision)


def cautious_start(loss: Loss, start: ArrayLike, precision: ArrayLike | None) -> DiagonalGaussian:
    """Unless told otherwise, credit each example with unit curvature: first steps are short."""
    mean = starting_mean(loss, start)
    if precision is None:
        precision = loss._count_examples(mean) + loss.prior_precision
    return DiagonalGaussian(mean, precision=precision)


def run(
    method: Method,
    family: type[GaussianFamily],
    loss: Loss,
    q: DiagonalGaussian,
    steps: int,
    rho: Schedule,
    batch_size: int | None,
    n_samples: int,
    rng: Seed,
    records: int,
    *,
    curvature: str | None = None,
    memory: str | None = None,
    constants: tuple[float, float, float] = (0.0, 0.0, 0.0),
    v: ArrayLike = 0.0,
) -> Result:
    """Run `method` from q.

    `curvature` names the model's curvature if the method reads it, and `memory` is "biased" or
    "unbiased" if gradients are stored. `constants` are (β₁, β₂, ε); `v` starts the last row.
    """
    recorded, rates = _recorded_steps(steps, records), _rates(rho)
    (batch, n), d = loss._split(q.mean, batch_size), q.mean.size
    if batch == n and (memory or curvature == "empirical_fisher"):
        loss._check_rows(q.mean, "this algorithm")
    if isinstance(loss, Risk) and len(loss.model.sizes) > 2 and not (n_samples or q.mean.any()):
        warn(
            "from a start of all zeros a network's hidden units get no gradient and never learn. "
            "Start from model.init(rng)."
        )
    n_samples, generator = _checks.count("n_samples", n_samples, 0), _checks.generator(rng)
    if memory and n_samples > 1:
        raise ValueError("n_samples must be 0 or 1: one gradient is stored for each example.")
    gain, learns_precision = 1.0 if memory == "biased" else n / batch, family is DiagonalGaussian
    settings = Settings(batch, n_samples, gain, learns_precision, *constants)

    loop, data, width = _bind(method, loss, curvature, settings, bool(memory), n, d)
    table = np.zeros((n, width)) if memory else None
    states, scratch, order = np.zeros((2, 4, d)), np.zeros((PRIOR + 1, d)), np.arange(n)
    states[0, MEAN], states[0, PRECISION], states[0, SQUARES] = q.mean, q.precision, v
    scratch[PRIOR] = loss.prior_precision
    streams = new_stream(generator), new_stream(generator)
    h = scratch[CURVATURE] if curvature else None
    arrays = (data, table, h, states, scratch, order, *streams)

    def at(state: Array) -> GaussianFamily:
        return family(state[MEAN], precision=state[PRECISION])

    means, limit, t, chunk = np.tile(q.mean, (len(recorded), 1)), np.inf, 0, 1
    with np.errstate(all="ignore"):
        while size := min(chunk, int(recorded[-1]) - t):
            began, ahead = time.perf_counter(), slice(recorded.searchsorted(t, "right"), None)
            history = recorded[ahead], means[ahead]
            done = loop(*arrays, settings, t, rates(t, size), limit, history)
            t += done
            if done < size:
                cause = _diagnose(states[1 - t % 2], scratch[AVERAGE:THETA])
                raise _checks.failed_at(t + 1, at(states[t % 2]), cause)
            if t == 1:
                limit = _runaway_limit(q.mean, states[1, MEAN])
            pace = (time.perf_counter() - began + 1e-9) / size
            chunk = max(1, min(int(_SECONDS_A_CALL / pace), 2**16))
    _warn_if_worse(loss, means[0], means[-1])
    if t and isinstance(loss, Risk):
        fixed = None if learns_precision else q.precision
        with np.errstate(all="ignore"):
            _warn_if_stalled(loss, means[0], means[-1], fixed, sampled=n_samples > 0)
    return Result(at(states[t % 2]), History(recorded, means, loss))


def _rates(rho: Schedule) -> Callable[[int, int], Array]:
    rate = _checks.schedule(rho)
    if not callable(rho):
        return lambda first, size: np.full(size, rate(first))

    def rates(first: int, size: int) -> Array:
        steps = range(first, first + size)
        values = np.array(list(map(rho, steps)))
        if values.dtype == float and values.ndim == 1 and 0 < values.min() <= values.max() < np.inf:
            return values
        return np.array(list(map(rate, steps)))  # slowly, to convert each or name the culprit

    return rates


def _diagnose(state: Array, average: Array) -> str:
    if not np.isfinite(average).all():
        return (
            "the loss's gradient or curvature is not finite. If the run is diverging, lower rho; "
            "otherwise check the loss."
        )
    if (state[PRECISION] <= 0).any():
        j = int(np.nanargmin(state[PRECISION]))
        return (
            f"the precision of parameter {j} fell to {state[PRECISION, j]:.3g}: the loss is flat "
            "or curves downward there. Give the loss a prior_precision, or average more slowly."
        )
    if not np.isfinite(state).all():
        return "the update overflowed. Lower rho, or standardise the features."
    return _diverging(state[MEAN])


def _bind(
    method: Method,
    loss: Loss,
    curvature: str | None,
    settings: Settings,
    stored: bool,
    n: int,
    d: int,
) -> tuple[Function, Any, int]:
    """The loop for this loss, its data, and the width of a stored gradient."""
    if not isinstance(loss, Risk):
        source = Source(lambda data, rows: None, _plain_derivatives)
        return plain(run_steps, method, source, curvature), (loss, n), d
    source, data, width = loss.model._source(loss._data, settings.batch_size, stored)
    parts = loss._parts(curvature)
    if settings.batch_size * d * settings.n_samples < _LONG_STEP:
        return compiled(run_steps, method, source, parts), data, width
    # Python can afford to run so long a step itself, and then sees Ctrl-C between samples.
    derivatives = compiled(source.derivatives, parts)
    source = Source(compiled(source.load), lambda _, *arguments: derivatives(*arguments))
    return plain(run_steps, method, source, None), data, width


def _plain_derivatives(
    curvature: str, data: Any, rows: Indices, theta: Array, table: Any, g: Array, h: Any
) -> None:
    loss, n = data
    if len(rows) == n and table is None:
        g[:] = loss._data_gradient(theta)
    else:
        batch = loss._data_rows(theta)[rows]
        if table is not None:
            exchange(table, rows, batch.T)
        g[:] = batch.sum(axis=0)
    if h is not None and len(rows) < n and curvature == "empirical_fisher":
        h[:] = (batch**2).sum(axis=0)
    elif h is not None:  # A plain loss has one Hessian, for all its examples.
        h[:] = loss._data_curvature(curvature, theta, 1) * (len(rows) / n)
