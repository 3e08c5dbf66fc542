"""Gradient descent, SGD and momentum: the rule for a Gaussian of fixed precision s.

    m ← m − (ρ/s) E[∇ℓ]        (the report, §2.1 and §3.1)

The delta method puts ∇ℓ(m) for the expectation, and a minibatch makes that SGD.
"""

from dataclasses import dataclass
from typing import NamedTuple, Unpack

import numpy as np

from ..._base.types import Array
from ...families.fixed import FixedGaussian
from ...problems.loss import Loss
from ..result import Result
from .base import Estimate, Optimiser, PlainState
from .run import Options, Start, named, run


@dataclass(frozen=True)
class Descent(Optimiser[PlainState]):
    family = FixedGaussian

    def init(self, mean: Array, precision: Array) -> PlainState:
        return PlainState(mean, precision)

    def update(self, state: PlainState, data: Estimate, prior: Estimate, rho: float) -> PlainState:
        m, s = state
        g = data.gradient + prior.gradient
        return PlainState(m - rho * g / s, s)  # the rule


class MomentumState(NamedTuple):
    mean: Array
    precision: Array
    move: Array  # the mean's last


@dataclass(frozen=True)
class Momentum(Optimiser[MomentumState]):
    beta1: float
    family = FixedGaussian

    def init(self, mean: Array, precision: Array) -> MomentumState:
        return MomentumState(mean, precision, np.zeros_like(mean))

    def update(
        self, state: MomentumState, data: Estimate, prior: Estimate, rho: float
    ) -> MomentumState:
        m, s, last = state
        move = -rho * (data.gradient + prior.gradient) / s  # the rule
        move = move + self.beta1 * last  # departure: repeat some of the last move
        return MomentumState(m + move, s, move)


@named()
def gradient_descent(loss: Loss, start: Start, **options: Unpack[Options]) -> Result:
    """Gradient descent: a fixed precision s and the delta method give m ← m − (ρ/s) ∇ℓ(m).

    The arguments are those of every optimiser; see `blr_ref.algorithms`.

    Examples
    --------
    >>> bowl = Loss(lambda t: (t - 3) ** 2 / 2, lambda t: t - 3)
    >>> gradient_descent(bowl, [0.0], steps=3, rho=0.5).history.means.ravel()
    array([0.   , 1.5  , 2.25 , 2.625])
    """
    return run(Descent(), loss, start, **options)


@named(batch_size=1)
def sgd(loss: Loss, start: Start, **options: Unpack[Options]) -> Result:
    """Stochastic gradient descent: ĝ = (N/M) Σ_B ∇ℓᵢ + δm, over a minibatch B of M examples.

    Examples
    --------
    >>> from blr_ref import Linear, Risk
    >>> line = Risk(Linear(1), [0, 1, 2], [1, 3, 5], likelihood="squared", prior_precision=0)
    >>> sgd(line, [0, 0], steps=2000, rho=0.05, rng=0).q.mean.round(6)
    array([2., 1.])
    """
    return run(Descent(), loss, start, **options)


@named()
def momentum(loss: Loss, start: Start, *, beta1: float = 0.9, **options: Unpack[Options]) -> Result:
    """The heavy ball: the rule's step, plus β₁ times the last move λₜ − λₜ₋₁.

    At a constant ρ this is `torch.optim.SGD` with momentum β₁ and learning rate ρ/s.

    Examples
    --------
    >>> bowl = Loss(lambda t: 2 * (t - 3) ** 2, lambda t: 4 * (t - 3), lambda t: 4.0)
    >>> momentum(bowl, [0.0], steps=2, rho=0.125, beta1=0.5).history.means.ravel()
    array([0. , 1.5, 3. ])
    """
    return run(Momentum(beta1), loss, start, **options)
