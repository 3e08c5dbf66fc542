"""Sharpness-aware minimisation (Foret et al. 2021): the gradient at the worst point nearby.

    ε = r ∇ℓ(m)/‖∇ℓ(m)‖,    m ← m − (ρ/s)(∇ℓ(m + ε) + δm)

where ℓ is the data term. It is the rule for a Gaussian of fixed precision s, with a worst case in
place of the average over q. That bounds the Bayes objective (Möllenhoff & Khan 2023) if far points
pay a penalty; a radius r and a single step uphill are two further departures. See lesson 48.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from ..._base import checks
from ..._base.types import Array, Schedule, Seed
from ...families.diagonal import DiagonalGaussian
from ...families.fixed import FixedGaussian
from ...problems.loss import Loss, finite
from ...rule.monitor import Monitor, warn_if_worse
from ...rule.steps import step
from ..repeat import Gradient, minibatch_gradients, repeat
from ..result import Callback, Result
from .starting import starting_mean


def worst_gradient(gradient: Gradient, m: Array, radius: float) -> Array:
    """The gradient one radius uphill of m. Where the loss is level, stay at m."""
    g = gradient(m)
    length = np.hypot.reduce(g, initial=0.0)  # ‖g‖, with no square to overflow
    return gradient(m + radius * (g / length)) if length else g


def sam(
    loss: Loss,
    start: ArrayLike,
    *,
    steps: int,
    rho: Schedule,
    radius: float,
    batch_size: int | None = None,
    precision: ArrayLike = 1.0,
    rng: Seed = None,
    records: int = 100,
    callback: Callback | None = None,
) -> Result:
    """SAM, at learning rate ρ/s. A step takes two gradients, on the same minibatch.

    Parameters
    ----------
    radius : float
        r, the distance uphill, which the paper calls ρ. At 0 this is `gradient_descent`.

    The other arguments are those of every optimiser; see `blr_ref.algorithms`. Nothing is drawn
    from q, whose fixed precision is no uncertainty, and a run cannot be resumed.

    Examples
    --------
    >>> bowl = Loss(lambda t: (t - 3) ** 2 / 2, lambda t: t - 3, prior_precision=1.0)
    >>> sam(bowl, [0.0], steps=50, rho=0.25, radius=0.5).q.mean.round(6)  # The minimum is at 1.5.
    array([1.75])
    """
    first = DiagonalGaussian(starting_mean(loss, start), precision=precision)
    radius = checks.non_negative("radius", radius)
    gradients = minibatch_gradients(loss, first.mean, batch_size, checks.generator(rng))

    @np.errstate(over="ignore", invalid="ignore")
    def update(q: FixedGaussian, rho: float) -> FixedGaussian:
        g = worst_gradient(next(gradients), q.mean, radius)  # departure: in place of E[∇ℓ]
        return step(q, finite("gradient", g + loss.prior.gradient(q.mean)), rho)  # the rule

    q = FixedGaussian(first.mean, precision=first.precision)
    result = repeat(update, loss, q, steps, rho, records, callback, remedy=Monitor.remedy)
    warn_if_worse(loss, first.mean, result.q.mean)
    return result
