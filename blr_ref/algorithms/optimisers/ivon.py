"""IVON, improved variational online Newton (Shen et al. 2024, Algorithm 1).

    u ← β₁u + (1 − β₁)g,    p = β₂s + (1 − β₂)(h + δ),    s ← (s + p²/s)/2,
    m ← m − ρ(u/(1 − β₁ᵗ) + δm)/s

g is the data's gradient at θ ~ q, and h = s(θ − m)g is Stein's estimate of its curvature (lesson
17). The paper uses the mean loss with δ/N; with our summed loss the steps are the same.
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
from .steady_ivon import SteadyIVON


class IVONState(NamedTuple):
    t: int
    mean: Array
    precision: Array
    momentum: Array


@dataclass(frozen=True)
class IVON(Optimiser[IVONState]):
    beta1: float
    beta2: float
    family = DiagonalGaussian
    aims_at_posterior = True
    curvature = "reparameterization"

    def init(self, mean: Array, precision: Array) -> IVONState:
        return IVONState(0, mean, precision, np.zeros_like(mean))

    def update(self, state: IVONState, data: Estimate, prior: Estimate, rho: float) -> IVONState:
        t, m, s, u = state
        u = self.beta1 * u + (1 - self.beta1) * data.gradient  # departure: momentum
        p = self.beta2 * s + (1 - self.beta2) * (data.curvature + prior.curvature)  # the rule
        s = (s + p * (p / s)) / 2  # departure: kept positive, as by `positive_step`
        g = u / (1 - self.beta1 ** (t + 1)) + prior.gradient  # departure: a bias correction
        return IVONState(t + 1, m - rho * g / s, s, u)  # the rule


@named(precision=None, n_samples=1)
def ivon(
    loss: Loss, start: Start, *, beta1: float = 0.9, beta2: float | None = None,
    **options: Unpack[Options],
) -> Result:  # fmt: skip
    """Improved variational online Newton (Shen et al. 2024).

    It aims at the best diagonal Gaussian, by Stein's identity and a `positive_step`. With `beta2`
    it is the paper's algorithm. Without, it needs no tuning, at two gradients for each draw: draws
    are mirrored, 1 − β₂ = 10/(t + 200), and ρ is lowered where noise would shake the mean.

    The precision starts at N + δ. In `ivon-opt`'s terms that is ess · (hess + weight_decay), and
    ρ is the learning rate with ``rescale_lr=False``.

    Examples
    --------
    >>> bowl = Loss(lambda t: 2 * (t - 3) ** 2, lambda t: 4 * (t - 3), lambda t: 4.0)
    >>> q = ivon(bowl, [0.0], steps=2000, rho=0.01, rng=0).q
    >>> q.mean.round(), q.std.round(1)
    (array([3.]), array([0.5]))
    """
    earlier = start.progress.optimiser if isinstance(start, Result) and start.progress else None
    if isinstance(earlier, IVON) and beta2 is None:
        beta2 = earlier.beta2
    if beta2 is None or isinstance(earlier, SteadyIVON):
        return run(SteadyIVON(beta1, beta2), loss, start, **options)
    return run(IVON(beta1, beta2), loss, start, **options)
