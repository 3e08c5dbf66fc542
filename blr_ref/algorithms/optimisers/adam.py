"""Adam (Kingma & Ba 2014): RMSprop, with momentum and two bias corrections (the report, §2.2).

    u ← β₁u + (1 − β₁)ĝ,    v ← β₂v + (1 − β₂)ĝ²,    m ← m − ρû/(√v̂ + ε)

A hat undoes an average's start at zero. As in `rmsprop`, the "precision" is only a divisor.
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


class AdamState(NamedTuple):
    t: int
    mean: Array
    precision: Array
    momentum: Array
    squares: Array


@dataclass(frozen=True)
class Adam(Optimiser[AdamState]):
    beta1: float = 0.9
    beta2: float = 0.999
    eps: float = 1e-8
    family = DiagonalGaussian

    def init(self, mean: Array, precision: Array) -> AdamState:
        return AdamState(0, mean, precision, np.zeros_like(mean), np.zeros_like(mean))

    def update(self, state: AdamState, data: Estimate, prior: Estimate, rho: float) -> AdamState:
        t, m, _, u, v = state
        g = data.gradient + prior.gradient
        h = g * g  # departure: a squared gradient for the curvature
        u = self.beta1 * u + (1 - self.beta1) * g  # departure: momentum
        v = self.beta2 * v + (1 - self.beta2) * h  # the rule, at a rate of its own
        u_hat = u / (1 - self.beta1 ** (t + 1))  # departure: two bias corrections
        v_hat = v / (1 - self.beta2 ** (t + 1))
        s = np.sqrt(v_hat) + self.eps  # departure: a square root, and ε
        return AdamState(t + 1, m - rho * u_hat / s, s, u, v)  # the rule


@named()
def adam(
    loss: Loss, start: Start, *, beta1: float = 0.9, beta2: float = 0.999, eps: float = 1e-8,
    **options: Unpack[Options],
) -> Result:  # fmt: skip
    """Adam (Kingma & Ba 2014): RMSprop's departures, momentum and two bias corrections.

    Examples
    --------
    >>> bowl = Loss(lambda t: 2 * (t - 3) ** 2, lambda t: 4 * (t - 3), lambda t: 4.0)
    >>> adam(bowl, [0.0], steps=500, rho=0.1).q.mean.round(6)
    array([3.])
    """
    return run(Adam(beta1, beta2, eps), loss, start, **options)
