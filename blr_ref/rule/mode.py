"""Laplace's method: the rule with its expectations taken at the mean.

    S ← (1 − ρ)S + ρG(m),    m ← m − ρS⁻¹∇ℓ(m)

stands still exactly when ∇ℓ(m) = 0 and S = G(m), the Hessian or what stands for it. With ρ = 1 it
is Newton's method. These steps do not climb the evidence bound, so the loss judges them instead.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .._base.types import Array
from ..families.gaussian import GaussianFamily
from ..problems.loss import Loss
from .estimators import Estimator, Moments
from .iterate import Iterate, factorise


@dataclass(eq=False)
class AtMean(Estimator):
    """The delta method. `curvature` gives that of the data term, at q's mean."""

    curvature: Callable[[GaussianFamily, Loss], Array]

    def value(self, q: GaussianFamily, loss: Loss) -> float:
        return float(loss.data_term.values(q.mean[None])[0])

    def moments(self, q: GaussianFamily, loss: Loss) -> Moments:
        return Moments(loss.data_term.gradients(q.mean[None])[0], self.curvature(q, loss))


@dataclass(eq=False)
class Mode(Iterate):
    """An iterate on the way to a mode, for `converge`."""

    agreement: float = np.inf  # how closely G must repeat S for the curvature to count as settled

    @cached_property
    def bound(self) -> float:
        """−ℓ(m)."""
        value = self.estimator.value(self.q, self.loss) + self.loss.prior.values(self.q.mean)
        return -float(value) if np.isfinite(value) else -np.inf

    @cached_property
    def distance(self) -> float:
        g, _, newton, _ = self.direction
        change = 0.0 if self.agreement == np.inf else float(np.linalg.norm(self.change()))
        return float(abs(g @ newton) + (change**2 if change > self.agreement else 0)) / 2

    @cached_property
    def laplace(self) -> GaussianFamily:
        """N(m, G(m)⁻¹)."""
        return self.q.of(self.q.mean, factorise(self.direction.G))


def descend(loss: Loss, start: Array, root: Array, iterations: int, slope: float) -> Array:
    """L-BFGS over z, where θ = start + Rᵀz, until no slope in z is steeper than `slope`.

    R may be a vector, for a diagonal matrix, or have fewer rows than θ has entries.
    """
    from scipy.optimize import minimize

    times = np.matmul if root.ndim == 2 else np.multiply
    if not np.isfinite(first := loss.values(start[None])[0]):
        return start

    def value_and_gradient(z: Array) -> tuple[float, Array]:
        theta = (start + times(z, root))[None]
        if np.isfinite(theta).all() and np.isfinite(value := loss.values(theta)[0]):
            gradient = times(root, loss.gradients(theta)[0])
            if np.isfinite(gradient @ gradient):
                return value, gradient
        return first + 1 + abs(first), np.zeros(z.size)  # L-BFGS backs away, but not from ∞.

    options = {"maxiter": iterations, "maxfun": 2 * iterations, "gtol": slope, "ftol": 0.0}
    zero = np.zeros(len(root))
    end = minimize(value_and_gradient, zero, jac=True, method="L-BFGS-B", options=options)
    return start + times(end.x, root) if end.fun <= first else start


@dataclass(frozen=True)
class Descending:
    """Where the curvature is dear, follow each step's precision with some iterations of L-BFGS.

    They run in coordinates where the new q is N(0, I), so their first move is the rule's own.
    """

    iterations: int
    slope: float

    def __call__(self, recent: Sequence[Iterate], q: GaussianFamily, rho: float) -> Iterate:
        now, root = recent[-1], q.factorised.spread if q.curvature_ndim == 2 else q.std
        return now.at(q.moved_to(descend(now.loss, now.q.mean, root, self.iterations, self.slope)))
