"""The loop of the named algorithms: draw a minibatch, draw θ from q, estimate, update.

It is `learn` for Gaussians with independent coordinates, written without allocations. On a
`Risk` it is compiled; on any other `Loss` Python runs the very same functions.
"""

from typing import Any, NamedTuple

import numpy as np

from .._kernels.elementary import where
from .._kernels.jit import compiled_as, formula
from .._kernels.loops import add_scaled, combine, copy, fill, plus, set_all, times, transform
from .._kernels.noise import Stream, draw_batch, draw_normal
from .._types import Array, Function, Indices
from ..families._precision import standard_deviation

# A state has four rows: q's mean and precision, and two that an algorithm may use as it likes.
MEAN, PRECISION, MOMENTUM, SQUARES = range(4)

# The rows of the scratch space. Four describe one θ, with the minibatch's gradient and curvature;
# two average those over the samples; the rest are vectors of q and of the loss.
GRADIENT, CURVATURE, OFFSET, STORED, AVERAGE, _, THETA, STD, PRIOR = range(9)

_TINY = 1e-150


class Settings(NamedTuple):
    """What stays the same throughout a run."""

    batch_size: int
    n_samples: int
    gain: float  # scales a minibatch's gradient up to the whole data's
    learns_precision: bool
    beta1: float
    beta2: float
    eps: float


class Rates(NamedTuple):
    """The numbers that an update may use."""

    rho: float
    t: float  # the step, from 1
    beta1: float
    beta2: float
    eps: float
    n: float  # the number of examples
    limit: float  # A mean this large has diverged.


class Method(NamedTuple):
    """An algorithm, as two formulas for one coordinate. g and h leave out the prior."""

    update: Function  # (m, s, u, v, g, h, δ, rates) ↦ (m, s, u, v)
    estimate: Function  # (g, the model's curvature, θ − m, s) at one θ ↦ its share of h


@formula
def models_curvature(g: Any, h: Any, offset: Any, s: Any) -> Any:
    return h


@formula
def find_std(state: Array, std: Array) -> None:
    transform(std, standard_deviation, state[PRECISION])


@formula
def _draw_theta(noise: Stream, mean: Array, std: Array, offset: Array, theta: Array) -> None:
    """Draw θ = m + offset from q."""
    draw_normal(noise, offset)
    combine(times, offset, std)
    fill(theta, plus, mean, offset)


def _accumulate(
    method: Method, weight: float, gain: float, s: Array, one: Array, average: Array
) -> None:
    for j in range(len(s)):
        g = one[STORED, j] + gain * one[GRADIENT, j]
        average[0, j] += weight * g
        average[1, j] += weight * method.estimate(g, gain * one[CURVATURE, j], one[OFFSET, j], s[j])


@compiled_as(_accumulate)
def accumulate(
    method: Method, weight: float, gain: float, s: Array, one: Array, average: Array
) -> None:
    """Add one θ's share to the averages (g, h).

    `gain` scales the minibatch up to the whole data. Where gradients are stored, GRADIENT is the
    change in the minibatch's and STORED the sum of all: a gain of 1 is SAG (the report, eq. 5),
    and one of N/M is SAGA.
    """
    g = one[STORED] + gain * one[GRADIENT]
    average[0] += weight * g
    average[1] += weight * method.estimate(g, gain * one[CURVATURE], one[OFFSET], s)


@formula
def _is_valid(m: Any, s: Any, rates: Rates) -> Any:
    return (abs(m) < rates.limit) & (s > 0.0) & (s < np.inf)


@formula
def _flushed(m: Any, s: Any, u: Any, v: Any) -> tuple[Any, Any, Any, Any]:
    """Round a mean or momentum below 1e-150 to zero, and a mean square below its square.

    A dead unit's state decays for ever, and subnormal products are a hundredfold slower.
    """
    m, u = where(abs(m) < _TINY, 0.0, m), where(abs(u) < _TINY, 0.0, u)
    return m, s, u, where(abs(v) < _TINY * _TINY, 0.0, v)


def _advance(
    method: Method, old: Array, average: Array, prior: Array, rates: Rates, new: Array
) -> bool:
    valid = True
    for j in range(len(prior)):
        m, s, u, v = old[0, j], old[1, j], old[2, j], old[3, j]
        m, s, u, v = method.update(m, s, u, v, average[0, j], average[1, j], prior[j], rates)
        new[0, j], new[1, j], new[2, j], new[3, j] = _flushed(m, s, u, v)
        valid &= _is_valid(m, s, rates)
    return valid


@compiled_as(_advance)
def advance(
    method: Method, old: Array, average: Array, prior: Array, rates: Rates, new: Array
) -> bool:
    """Write the next state, and say whether it is a Gaussian."""
    new[:] = _flushed(*method.update(*old, *average, prior, rates))
    return bool(_is_valid(new[MEAN], new[PRECISION], rates).all())


@formula
def run_steps(
    method: Method,
    source: Any,
    parts: Any,
    data: Any,
    table: Any,
    h: Any,
    states: Array,
    scratch: Array,
    order: Indices,
    batches: Stream,
    noise: Stream,
    settings: Settings,
    first: int,
    rhos: Array,
    limit: float,
    history: tuple[Indices, Array],
) -> int:
    """Take one step for each of `rhos`, from step `first`, and return how many succeeded.

    Step t reads ``states[t % 2]`` and writes the other, so a failure spoils nothing. `table`
    holds SAG's stored gradients and `h` is the row CURVATURE; either is None if not needed.
    `history` holds the steps still to be recorded, and room for their means.
    """
    batch_size, n_samples, gain, learns_precision, beta1, beta2, eps = settings
    one, average = scratch[:AVERAGE], scratch[AVERAGE:THETA]
    theta, std, prior = scratch[THETA], scratch[STD], scratch[PRIOR]
    rows, draws = order[:batch_size], max(n_samples, 1)
    (recorded, means), kept = history, 0
    for i in range(len(rhos)):
        t = first + i
        state, new = states[t % 2], states[1 - t % 2]
        if i == 0 or batch_size < len(order):
            draw_batch(batches, order, batch_size)
            source.load(data, rows)
        if n_samples and (i == 0 or learns_precision):
            find_std(state, std)
        set_all(average, 0.0)
        for _ in range(draws):
            if n_samples:
                _draw_theta(noise, state[MEAN], std, one[OFFSET], theta)
            at = theta if n_samples else state[MEAN]
            source.derivatives(parts, data, rows, at, table, one[GRADIENT], h)
            accumulate(method, 1.0 / draws, gain, state[PRECISION], one, average)
            if table is not None:
                add_scaled(one[STORED], 1.0, one[GRADIENT])
        rates = Rates(rhos[i], t + 1.0, beta1, beta2, eps, float(len(order)), limit)
        if not advance(method, state, average, prior, rates, new):
            return i
        if t + 1 == recorded[kept]:
            copy(means[kept], new[MEAN])
            kept += 1
    return len(rhos)
