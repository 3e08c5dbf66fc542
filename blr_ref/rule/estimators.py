"""Ways to average a loss over a Gaussian that give the same answer each time they are asked.

`converge` compares the bound before and after a step, which fresh noise would drown. So an
estimator is exact, or holds its noise fixed (Giordano, Ingram & Broderick 2024). It averages the
data term alone: a Gaussian prior's share has a closed form.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from .._base.types import Array, Derivatives
from ..families.full import Gaussian
from ..families.gaussian import GaussianFamily
from ..problems.loss import Loss
from .expectations import Blocks, block_size
from .pathwise import stein_curvature


class Moments(NamedTuple):
    g: Array  # E[∇ℓ]
    G: Array  # E[∇²ℓ], or its diagonal. A diagonal q can use the matrix to move its mean.
    times: Callable[[Array], Array] | None = None  # x ↦ E[∇²ℓ]x, if the matrix is too large


class Estimator(ABC):
    n_draws = 0  # An exact estimator has none.

    @abstractmethod
    def value(self, q: GaussianFamily, loss: Loss) -> float:
        """E[ℓ]."""

    @abstractmethod
    def moments(self, q: GaussianFamily, loss: Loss) -> Moments: ...

    def refined(self) -> Estimator | None:
        """The same on fresh draws, and more of them; None if it is exact."""
        return None


@dataclass(eq=False)
class FixedDraws(Estimator):
    """An average over θ = m + Lε, where q = N(m, LLᵀ) changes and the noise ε does not."""

    size: int  # of each ε
    n_draws: int = field()
    most_draws: int
    rng: np.random.Generator
    growth: int = 2  # of the sample, each time that it is refined
    curvature: str = "reparameterization"
    dense_up_to: int = 0  # the most parameters for which a diagonal q gets all of G

    def __post_init__(self) -> None:
        """Mirror the noise, and give it exactly unit covariance if there is enough of it."""
        half, weights = self.draw(max(self.n_draws // 2, 1))
        weights = weights / weights.sum()
        if len(half) >= 2 * self.size:
            values, vectors = np.linalg.eigh(half.T * weights @ half)
            half = half @ (vectors / np.sqrt(values) @ vectors.T)
        else:
            half = half / np.sqrt(weights @ half**2)
        self.noise, self.weights = np.concatenate([half, -half]), np.tile(weights / 2, 2)

    def draw(self, n: int) -> tuple[Array, Array]:
        """Standard normal noise, one draw a row, and the weight of each."""
        return self.rng.standard_normal((n, self.size)), np.ones(n)

    def refined(self) -> FixedDraws:
        return replace(self, n_draws=min(self.growth * self.n_draws, self.most_draws))

    def points(self, q: GaussianFamily) -> Blocks:
        size = block_size(q)
        for some in (slice(start, start + size) for start in range(0, len(self.noise), size)):
            yield q.mean + q.factorised.color(self.noise[some]), self.weights[some]

    def value(self, q: GaussianFamily, loss: Loss) -> float:
        total = 0.0
        for thetas, weights in self.points(q):
            if not np.isfinite(total := total + float(weights @ loss.data_term.values(thetas))):
                return np.inf
        return total

    def moments(self, q: GaussianFamily, loss: Loss) -> Moments:
        term, ndim = loss.data_term, self.ndim(q)
        wide = q if ndim == q.curvature_ndim else Gaussian(q.mean, precision=q.precision)
        g, G = np.zeros(q.mean.size), np.zeros(q.mean.shape * ndim)
        for thetas, weights in self.points(q):
            if self.curvature == "reparameterization":
                gradients = term.gradients(thetas)
                curvature = stein_curvature(wide, thetas, weights, gradients)
                share = Derivatives(weights @ gradients, curvature)
            else:
                share = term.average(thetas, weights, self.curvature, ndim)
            g, G = g + share.gradient, G + share.curvature
        return Moments(g, G)

    def ndim(self, q: GaussianFamily) -> int:
        return 2 if q.mean.size <= self.dense_up_to else q.curvature_ndim
