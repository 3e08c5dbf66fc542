"""The optimisers' loop: draw a minibatch, draw θ from q, estimate the derivatives, update."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..._base.noise import Batches, Draws, Stream
from ..._base.types import Array
from ...families.precision import DensePrecision
from ...problems.loss import Loss
from ...rule.monitor import Monitor
from .base import Estimate, Optimiser, PlainState, distribution, precision_ndim
from .estimates import Sample, average


@dataclass
class Progress:
    """All that a run needs in order to go on."""

    optimiser: Optimiser
    state: Any
    batches: Batches
    noise: Stream  # for a state that is a mean and a precision
    rng: np.random.Generator  # for a state with a q of its own
    n_samples: int
    curvature: str
    t: int = 0
    planned: int = 0  # the furthest step that it has been asked to reach
    monitor: Monitor = field(default_factory=Monitor)
    first_precision: Array | float = 0.0  # its diagonal
    weight: float = 1.0  # of the first precision in the present one


def advance(run: Progress, loss: Loss, rhos: Array) -> Iterator[Estimate]:
    """Take a step for each of `rhos`, and yield the estimate that it used."""
    optimiser, q, whole = run.optimiser, distribution(run.state), loss.data_term
    noise, ndim = run.noise.normals(q.mean.size), precision_ndim(q)
    if isinstance(run.rng, Draws):  # The caller records the noise, or supplies it.
        noise = map(run.rng.use_noise, noise)
    for rho, rows in zip(rhos.tolist(), run.batches, strict=False):
        q = distribution(run.state)
        batch = whole if len(rows) == len(run.batches.order) else loss.minibatch(rows)
        offsets = draw(q, run.n_samples, noise, run.rng)
        if getattr(optimiser, "mirrored", False):
            offsets = (sign * offset for offset in offsets for sign in (1, -1))
        samples = (Sample(loss, batch, rows, q, offset, run.curvature) for offset in offsets)
        data: Any = list(samples) if getattr(optimiser, "per_sample", False) else average(samples)
        run.state = optimiser.update(run.state, data, loss.prior.at(q.mean, ndim), rho)
        yield data


def draw(q: Any, n: int, noise: Iterator[Array], rng: np.random.Generator) -> Iterable[Array]:
    """θ − m for each of n samples of q. With none, θ = m: the delta method."""
    if n == 0:
        return [np.zeros(())]
    if not isinstance(q, PlainState):  # the state's own q
        return q.sample(n, rng) - q.mean
    if q.precision.ndim == 2:
        S = DensePrecision(q.precision)
        return (S.color(next(noise)) for _ in range(n))
    std = 1 / np.sqrt(q.precision)
    return (std * next(noise) for _ in range(n))
