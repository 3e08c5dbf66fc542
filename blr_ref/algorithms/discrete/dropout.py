"""Dropout (Srivastava et al. 2014) as the rule for a spike-and-slab distribution: a heuristic.

The outgoing weights of unit j have qⱼ = πⱼ N(mⱼ, 1/s) + (1 − πⱼ) δ₀. With z ~ Bernoulli(π),

    m ← m − (ρ/s) (z ∘ ∇ℓ(z ∘ m) / π + δm)

where ℓ is the data term. Three edits are not implied by the rule: π and the spike are frozen,
spike and slab are taken not to overlap, and the slab's noise is dropped (the delta method).
"""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from ..._base import checks
from ..._base.types import Array, Indices, Schedule, Seed
from ...families.diagonal import DiagonalGaussian
from ...families.fixed import FixedGaussian
from ...problems.loss import Loss, finite
from ...problems.mlp import MLP
from ...problems.risk import Risk
from ...rule.monitor import Monitor
from ...rule.steps import step
from ..optimisers.starting import starting_mean
from ..repeat import minibatch_losses, repeat
from ..result import Callback, Result


@dataclass(frozen=True, eq=False)
class _SpikeAndSlab:
    """The `slab`, and for each weight the probability `keep` that it is drawn from there."""

    slab: FixedGaussian
    keep: Array
    _unit: Indices = field(repr=False)  # Weights of one unit are dropped together.

    @property
    def mean(self) -> Array:
        """πm: the weights to predict with, which are those that inverted dropout stores."""
        return self.keep * self.slab.mean

    def thinned(self, n: int, rng: Seed) -> Array:
        """Draw n thinned networks z ∘ m, one a row, as for Monte Carlo dropout."""
        return self._masks(checks.count("n", n), checks.generator(rng)) * self.slab.mean

    def _masks(self, n: int, rng: np.random.Generator) -> Array:
        return 1.0 * (rng.random((n, self._unit.max() + 1))[:, self._unit] < self.keep)


def dropout_sgd(
    loss: Loss,
    start: ArrayLike,
    *,
    steps: int,
    rho: Schedule,
    keep: ArrayLike,
    batch_size: int | None = None,
    precision: ArrayLike = 1.0,
    n_samples: int = 1,
    rng: Seed = None,
    records: int = 100,
    callback: Callback | None = None,
) -> Result:
    """Gradient descent with Dropout, at learning rate ρ/(πs) and weight decay πδ.

    Parameters
    ----------
    keep : number or vector
        π, in (0, 1]. A `Risk` drops whole units and never biases: give one number for its inputs
        and one for each hidden layer, or one for all of them, inputs included. Other models and
        losses drop single coordinates: give one number, or one for each.
    n_samples : int
        How many masks to average in each step. A mask serves the whole minibatch.

    The other arguments are those of every optimiser; see `blr_ref.algorithms`.

    Returns
    -------
    Result
        `q.mean` is πm, the weights to predict with, as are `start` and the history. `q.slab` is
        the Gaussian N(m, 1/s), and ``q.thinned(n, rng)`` draws networks with units dropped.

    Examples
    --------
    >>> bowl = Loss(lambda t: (t - 3) ** 2 / 2, lambda t: t - 3)
    >>> q = dropout_sgd(bowl, [0.0], steps=200, rho=0.25, keep=0.5, rng=0).q
    >>> q.slab.mean.round(6), q.mean.round(6)
    (array([3.]), array([1.5]))
    """
    first = DiagonalGaussian(starting_mean(loss, start), precision=precision)
    unit, pi = _units(loss, keep, first.mean.size)
    n_samples, generator = checks.count("n_samples", n_samples), checks.generator(rng)
    batches = minibatch_losses(loss, first.mean, batch_size, generator)

    @np.errstate(over="ignore", invalid="ignore")
    def update(q: _SpikeAndSlab, batch: Loss, rho: float) -> _SpikeAndSlab:
        m, gradient = q.slab.mean, batch.data_term.gradient
        g = np.mean([z * gradient(z * m) for z in q._masks(n_samples, generator)], axis=0)
        # The slab's expectation parameter within the mixture is πm, hence the division.
        slab = step(q.slab, finite("gradient", g / pi + batch.prior.gradient(m)), rho)
        return replace(q, slab=slab)

    q = _SpikeAndSlab(FixedGaussian(first.mean / pi, precision=first.precision), pi, unit)
    remedy = Monitor.remedy
    return repeat(update, loss, q, steps, rho, records, callback, losses=batches, remedy=remedy)


def _units(loss: Loss, keep: ArrayLike, size: int) -> tuple[Indices, Array]:
    """For each weight, the unit that it leaves and the probability of keeping that unit."""
    model = loss.model if isinstance(loss, Risk) else None
    sizes = model.sizes if isinstance(model, MLP) else ()
    if sum((n + 1) * m for n, m in pairwise(sizes)) != size:  # θ is not just a network's layers.
        return np.arange(size), checks.frozen(_probabilities(keep, size, "parameter"))
    by_layer = _probabilities(keep, len(sizes) - 1, "layer but the output")
    fan_out, pi = [], []
    for n, m, probability in zip(sizes[:-1], sizes[1:], by_layer, strict=True):
        fan_out += [m] * (n + 1)
        pi += [probability] * n + [1.0]  # The biases leave a unit that is always on.
    return np.arange(len(pi)).repeat(fan_out), checks.frozen(np.repeat(pi, fan_out))


def _probabilities(keep: ArrayLike, size: int, each: str) -> Array:
    pi = checks.non_negative_array("keep", keep, size, each)
    if pi.min() == 0 or pi.max() > 1:
        raise ValueError(f"keep is the probability of keeping a unit: in (0, 1], not {keep!r}.")
    return np.full(size, pi)
