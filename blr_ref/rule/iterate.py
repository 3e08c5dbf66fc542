"""One q on the way to the rule's fixed point: its bound, and how far a whole step would move it.

    bound = −E_q[Σᵢ ℓᵢ] − KL(q ‖ prior),    distance = gᵀG⁻¹g/2 + ‖S^(−½)(G − S)S^(−½)‖²/4

The bound is −L(q) with the prior's constant, so it bounds the log evidence from below. The distance
is the KL divergence of a step with ρ = 1, to second order. Both are in nats, whatever θ's units.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import eigh

from .._base.checks import DomainError
from .._base.types import Array
from ..families.diagonal import DiagonalGaussian
from ..families.full import Gaussian
from ..families.gaussian import GaussianFamily
from ..families.precision import DensePrecision, DiagonalPrecision, Precision
from ..problems.loss import Loss, finite
from ..problems.prior import Prior
from .estimators import Estimator


class Direction(NamedTuple):
    g: Array  # E[∇ℓ], the prior's share included
    G: Array  # as much of E[∇²ℓ] as q's family holds
    newton: Array  # −E[∇²ℓ]⁻¹g
    is_convex: bool  # If not, G was raised.


@dataclass(eq=False)
class Iterate:
    """Each property is computed when it is first needed, so a rejected step costs only a bound."""

    q: GaussianFamily
    loss: Loss
    estimator: Estimator

    def at(self, q: GaussianFamily) -> Self:
        return replace(self, q=q)

    @cached_property
    def bound(self) -> float:
        """−∞ if the loss is not finite wherever q reaches."""
        q, prior = self.q, self.loss.prior
        penalty = q.kl(as_gaussian(prior, q.mean.size)) if prior.precision.any() else -q.entropy()
        bound = -self.estimator.value(q, self.loss) - penalty
        return bound if np.isfinite(bound) else -np.inf

    @cached_property
    def direction(self) -> Direction:
        q, prior = self.q, self.loss.prior
        g, G, times = self.estimator.moments(q, self.loss)
        g0, G0 = prior.at(q.mean, G.ndim)
        g, G = finite("gradient", g + g0), finite("curvature", G + G0)
        try:
            curvature, is_convex = factorise(G), True
        except DomainError:  # The loss curves downward, and no Gaussian does: double q's width.
            S = q.precision if G.ndim == q.curvature_ndim else np.diag(q.precision)
            curvature, is_convex = factorise(G := _at_least(G, S / 4)), False
        if times is None:
            newton = -curvature.solve(g)
        else:
            from scipy.sparse.linalg import LinearOperator, cg

            S0 = as_gaussian(prior, g.size).factorised
            hessian = LinearOperator(g.shape * 2, lambda x: times(x) + S0.times(x), dtype=float)
            newton = -cg(hessian, g, rtol=1e-8, maxiter=1000)[0]
        return Direction(g, G if G.ndim == q.curvature_ndim else G.diagonal(), newton, is_convex)

    def change(self) -> Array:
        """What a whole step would do to the precision."""
        return whitened(self.q, self.direction.G - self.q.precision).ravel()

    @cached_property
    def distance(self) -> float:
        (g, _, newton, _), change = self.direction, self.change()
        return float(abs(g @ newton) + change @ change) / 2

    def is_within(self, nats: float) -> bool:
        """Whether the distance is no more, but for the last digit of the mean."""
        S = self.q.precision.diagonal() if self.q.curvature_ndim == 2 else self.q.precision
        rounding = 4 * np.finfo(float).eps * abs(self.q.mean) @ np.sqrt(S)
        return bool(np.sqrt(2 * self.distance) <= np.sqrt(2 * nats) + rounding)

    def narrowed(self) -> Self:
        """Itself, or with a q that is narrow enough for the bound to be finite."""
        now, (m, S) = self, (self.q.mean, self.q.precision)
        for halvings in (0.25, 0.5, 1, 2, 4, 8, 16, 32):
            if now.bound > -np.inf:
                break
            now = self.at(self.q.of(m, factorise(4**halvings * S)))
        return now


def factorise(S: Array) -> Precision:
    return DensePrecision(S) if S.ndim == 2 else DiagonalPrecision(S)


def as_gaussian(prior: Prior, size: int) -> GaussianFamily:
    S = prior.curvature(size, 2 if prior.is_full else 1)
    family = Gaussian if prior.is_full else DiagonalGaussian
    return family.of(np.full(size, prior.mean), factorise(S))


def whitened(q: GaussianFamily, change: Array) -> Array:
    """A change of q's precision, or a stack of them, scaled so that its norm is Fisher's."""
    if q.curvature_ndim == 1:
        return change / q.precision / np.sqrt(2)
    root = q.factorised.spread
    return root @ change @ root.T / np.sqrt(2)


def _at_least(G: Array, floor: Array) -> Array:
    """Raise G to the floor in each direction where it is below, with angles as the floor's."""
    if G.ndim == 1:
        return np.maximum(G, floor)
    try:
        ratios, V = eigh(G, floor)
    except np.linalg.LinAlgError:
        raise DomainError("the precision is lost in rounding.") from None
    root = floor @ V * np.sqrt(np.maximum(ratios, 1))
    return root @ root.T
