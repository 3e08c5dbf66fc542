"""A Gaussian prior with one number left to learn, its strength δ: the precision is F + δP."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..._base.types import Array, Real
from ...problems.prior import Prior


class LearnedPrior(NamedTuple):
    name: str
    mean: Array
    fixed: Array  # F, which covers the directions that P leaves out: a vector or a matrix
    shape: Array  # P, likewise
    rank: int  # of P
    limits: tuple[float, float] | None = None  # of δ. Without them, the bound alone decides.
    start: float = 1.0  # δ
    log_odds: float = 0.0  # in its favour among other candidates, before the data

    @classmethod
    def auto(cls, prior: Prior, shared: NDArray[np.bool_]) -> LearnedPrior:
        """One δ in place of these entries of a diagonal precision."""
        return cls("auto", prior.mean, prior.precision * ~shared, 1.0 * shared, int(shared.sum()))

    def at(self, strength: float) -> Prior:
        return Prior(self.mean, self.fixed + strength * self.shape)

    def strength(self, precision: Array) -> float:
        """The reverse of `at`."""
        if precision.ndim > self.shape.ndim:
            precision = precision.diagonal()
        return float(np.vdot(precision - self.fixed, self.shape) / np.vdot(self.shape, self.shape))

    def log_density(self, log_strength: Real) -> Real:
        """Of log δ, if the scale δ^(−½) is half-Cauchy (Gelman 2006); or flat, without limits."""
        if self.limits is None:
            return 0.0 * log_strength
        return log_strength / 2 - np.logaddexp(0.0, log_strength)
