"""RMSprop: the rule for a diagonal Gaussian, with departures (the report, §2.2).

    v ← β₂v + (1 − β₂)ĝ²,    m ← m − ρĝ/(√v + ε)

The square root makes the "precision" of q only the divisor of the step: it says nothing of
uncertainty. v starts at zero, as in PyTorch, so `precision` matters only to the first samples.
"""

from dataclasses import dataclass
from typing import NamedTuple, Unpack

import numpy as np

from ..._base.types import Array
from ...families.diagonal import DiagonalGaussian
from ...problems.loss import Loss
from ..result import Result
from .base import Estimate, Optimiser
from .run import Options, Start, named, run


class RMSpropState(NamedTuple):
    mean: Array
    precision: Array
    squares: Array


@dataclass(frozen=True)
class RMSprop(Optimiser[RMSpropState]):
    beta2: float
    eps: float
    family = DiagonalGaussian

    def init(self, mean: Array, precision: Array) -> RMSpropState:
        return RMSpropState(mean, precision, np.zeros_like(mean))

    def update(
        self, state: RMSpropState, data: Estimate, prior: Estimate, rho: float
    ) -> RMSpropState:
        m, _, v = state
        g = data.gradient + prior.gradient
        h = g * g  # departure: a squared gradient for the curvature
        v = self.beta2 * v + (1 - self.beta2) * h  # the rule, at a rate of its own
        s = np.sqrt(v) + self.eps  # departure: a square root, and ε
        return RMSpropState(m - rho * g / s, s, v)  # the rule


@named()
def rmsprop(
    loss: Loss, start: Start, *, beta2: float = 0.99, eps: float = 1e-8, **options: Unpack[Options]
) -> Result:
    """RMSprop: v ← β₂v + (1 − β₂)ĝ², then m ← m − ρĝ/(√v + ε).

    It departs from the rule by the delta method, a squared minibatch gradient for the curvature,
    a square root, two rates and ε.

    Examples
    --------
    >>> bowl = Loss(lambda t: 2 * (t - 3) ** 2, lambda t: 4 * (t - 3), lambda t: 4.0)
    >>> rmsprop(bowl, [0.0], steps=1, rho=0.01).q.mean.round(6)
    array([0.1])
    """
    return run(RMSprop(beta2, eps), loss, start, **options)
