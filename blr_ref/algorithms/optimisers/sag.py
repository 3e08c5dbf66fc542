"""SAG and SAGA: gradient descent on a table of each example's last gradient aᵢ (the report, eq. 5).

    SAG     ĝ = Σᵢ aᵢ + Σ_B (∇ℓᵢ − aᵢ)              (Le Roux, Schmidt & Bach 2012)
    SAGA    ĝ = Σᵢ aᵢ + (N/M) Σ_B (∇ℓᵢ − aᵢ)        (Defazio, Bach & Lacoste-Julien 2014)

The step is that of a fixed Gaussian, m ← m − (ρ/s)(ĝ + δm). Only the estimate ĝ is new.
"""

from dataclasses import dataclass
from typing import NamedTuple, Unpack

import numpy as np

from ..._base.types import Array
from ...families.fixed import FixedGaussian
from ...problems.loss import Loss
from ..result import Result
from .base import Estimate, Optimiser
from .estimates import Sample
from .run import Options, Start, named, run
from .starting import count_examples


class SAGState(NamedTuple):
    mean: Array
    precision: Array
    table: Array  # aᵢ, one a row
    total: Array  # Σᵢ aᵢ


@dataclass(frozen=True)
class SAG(Optimiser[SAGState]):
    n_examples: int
    family, per_example = FixedGaussian, True

    def init(self, mean: Array, precision: Array) -> SAGState:
        table = np.zeros((self.n_examples, mean.size))
        return SAGState(mean, precision, table, np.zeros_like(mean))

    def update(self, state: SAGState, data: Sample, prior: Estimate, rho: float) -> SAGState:  # type: ignore[override]
        m, s, table, total = state
        gain = self.n_examples / len(data.rows)  # N/M, which the minibatch's gradients carry
        fresh = data.per_example_gradients / gain
        change = (fresh - table[data.rows]).sum(axis=0)
        table[data.rows] = fresh  # in place, as a copy would cost a pass over the data
        g = self.estimate(total, change, gain) + prior.gradient
        return SAGState(m - rho * g / s, s, table, total + change)  # the rule

    def estimate(self, total: Array, change: Array, gain: float) -> Array:
        return total + change  # departure: stale gradients, and so a bias


class SAGA(SAG):
    def estimate(self, total: Array, change: Array, gain: float) -> Array:
        return total + gain * change  # unbiased


@named(batch_size=1)
def sag(loss: Loss, start: Start, **options: Unpack[Options]) -> Result:
    """Stochastic average gradient (the report, eq. 5): ĝ = Σᵢ aᵢ + δm.

    aᵢ is example i's gradient at its own last visit, and zero before the first. This is a biased
    estimate whose noise vanishes at the optimum; the rule accepts it but does not derive it.
    Stale gradients need short steps: start from ρ/s = 1/(the loss's largest curvature).

    Examples
    --------
    >>> from blr_ref import Linear, Risk
    >>> ridge = Risk(Linear(1), [-1, 0, 1], [1, 3, 8], likelihood="squared")
    >>> sag(ridge, [0, 0], steps=2000, rho=0.05, rng=0).q.mean.round(6)
    array([2.333333, 3.      ])
    """
    return run(SAG(count_examples(loss, start)), loss, start, **options)


@named(batch_size=1)
def saga(loss: Loss, start: Start, **options: Unpack[Options]) -> Result:
    """SAG without its bias: ĝ = Σᵢ aᵢ + (N/M) Σ_B (∇ℓᵢ − aᵢ) + δm.

    The stored gradients are now a control variate for SGD's estimate.

    Examples
    --------
    >>> from blr_ref import Linear, Risk
    >>> ridge = Risk(Linear(1), [-1, 0, 1], [1, 3, 8], likelihood="squared")
    >>> saga(ridge, [0, 0], steps=2000, rho=0.05, rng=0).q.mean.round(6)
    array([2.333333, 3.      ])
    """
    return run(SAGA(count_examples(loss, start)), loss, start, **options)
