"""Dropout (Srivastava et al. 2014) as the rule for a spike-and-slab distribution: a heuristic.

The outgoing weights of unit j have qⱼ = πⱼ N(mⱼ, 1/s) + (1 − πⱼ) δ₀. With z ~ Bernoulli(π),

    m ← m − (ρ/s) (z ∘ ∇ℓ(z ∘ m) / π + δm)

where ℓ is the data term. Three edits are not implied by the rule: π and the spike are frozen,
spike and slab are taken not to overlap, and the slab's noise is dropped (the delta method).
"""

from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import ArrayLike

from .. import _checks
from .._types import Array, Indices, Schedule, Seed
from ..families.fixed import FixedGaussian
from ..learning import _runaway_check
from ..losses import Loss, _finite
from ..risk import Risk
from ..rule import step
from ._driver import starting_point
from ._noisy_weights import Gradient, iterate
from .result import Result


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
        return self._masks(_checks.count("n", n), _checks.generator(rng)) * self.slab.mean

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
) -> Result:
    """Gradient descent with Dropout, at learning rate ρ/(πs) and weight decay πδ.

    Parameters
    ----------
    keep : number or vector
        π, in (0, 1]. A `Risk` drops whole units and never biases: give one number for its inputs
        and one for each hidden layer, or one for all of them, inputs included. A plain `Loss`
        drops single coordinates: give one number, or one for each.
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
    first = starting_point(loss, start, precision)
    unit, pi = _units(loss, keep, first.mean.size)
    n_samples, check_size = _checks.count("n_samples", n_samples), _runaway_check()

    def update(
        q: _SpikeAndSlab, gradient: Gradient, rho: float, rng: np.random.Generator
    ) -> _SpikeAndSlab:
        m = q.slab.mean
        g = np.mean([z * gradient(z * m) for z in q._masks(n_samples, rng)], axis=0)
        # The slab's expectation parameter within the mixture is πm, hence the division.
        slab = step(q.slab, _finite("gradient", g / pi + loss.prior_precision * m), rho)
        check_size(q.slab, slab)
        return replace(q, slab=slab)

    q = _SpikeAndSlab(FixedGaussian(first.mean / pi, precision=first.precision), pi, unit)
    return iterate(update, lambda q: q.mean, q, loss, steps, rho, batch_size, rng, records)


def _units(loss: Loss, keep: ArrayLike, size: int) -> tuple[Indices, Array]:
    """For each weight, the unit that it leaves and the probability of keeping that unit."""
    if not isinstance(loss, Risk):
        return np.arange(size), _checks.frozen(_probabilities(keep, size, "parameter"))
    sizes = loss.model.sizes
    by_layer = _probabilities(keep, len(sizes) - 1, "layer but the output")
    fan_out, pi = [], []
    for n, m, probability in zip(sizes[:-1], sizes[1:], by_layer, strict=True):
        fan_out += [m] * (n + 1)
        pi += [probability] * n + [1.0]  # The biases leave a unit that is always on.
    return np.arange(len(pi)).repeat(fan_out), _checks.frozen(np.repeat(pi, fan_out))


def _probabilities(keep: ArrayLike, size: int, each: str) -> Array:
    pi = _checks.non_negative_array("keep", keep, size, each)
    if pi.min() == 0 or pi.max() > 1:
        raise ValueError(f"keep is the probability of keeping a unit: in (0, 1], not {keep!r}.")
    return np.full(size, pi)
