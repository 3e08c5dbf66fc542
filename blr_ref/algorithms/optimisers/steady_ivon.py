"""IVON's default: three departures that free it from a hand-tuned β₂ (lesson 17).

    draws      θ = m ± σε on one minibatch, whose noise then cancels in Stein's estimate
    precision  1 − β₂ = 10/(t + 200), which forgets the start like t⁻¹⁰ and then averages ever more
    mean       ρ is held to s/4v, where v is the gradient's variance, but never below 10/t

At a constant ρ the mean wanders with variance ρv/2s², beside q's own 1/s. So as a network's s falls
towards its prior, the wandering would undo the fit.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..._base.types import Array, Indices
from ...families.diagonal import DiagonalGaussian
from .base import Estimate, Optimiser


class SteadyState(NamedTuple):
    t: int
    mean: Array
    precision: Array
    momentum: Array
    variance: Array  # of the gradient about the momentum


def falling_rate(t: int | Indices) -> float | Array:
    return 10 / (t + 200)


@dataclass(frozen=True)
class SteadyIVON(Optimiser[SteadyState]):
    beta1: float
    beta2: float | None = None  # A resumed run may be given one.
    family = DiagonalGaussian
    aims_at_posterior = mirrored = True
    curvature = "reparameterization"

    def init(self, mean: Array, precision: Array) -> SteadyState:
        return SteadyState(0, mean, precision, np.zeros_like(mean), np.zeros_like(mean))

    def update(
        self, state: SteadyState, data: Estimate, prior: Estimate, rho: float
    ) -> SteadyState:
        t, m, s, u, v = state
        u = self.beta1 * u + (1 - self.beta1) * data.gradient  # as in IVON
        g = u / (1 - self.beta1 ** (t + 1))
        v = 0.98 * v + 0.02 * (data.gradient - g) ** 2
        rate = falling_rate(t) if self.beta2 is None else 1 - self.beta2  # departure: it falls
        p = (1 - rate) * s + rate * (data.curvature + prior.curvature)  # the rule
        s = (s + p * (p / s)) / 2  # as in IVON
        brake = np.maximum(1.0, rho * np.minimum(4 * v / s, t / 10))  # departure: a shorter step
        return SteadyState(t + 1, m - rho / brake * (g + prior.gradient) / s, s, u, v)

    def share_kept(self, t: Indices, rho: Array) -> Array | float:
        return 1 - falling_rate(t) if self.beta2 is None else self.beta2
