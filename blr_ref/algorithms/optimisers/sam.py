"""Sharpness-aware minimisation (Foret et al. 2021): the gradient at the worst point nearby.

    ε = r ∇ℓ(m)/‖∇ℓ(m)‖,    m ← m − (ρ/s)(∇ℓ(m + ε) + δm)

where ℓ is the data term. It is the rule for a Gaussian of fixed precision s, with a worst case in
place of the average over q. That bounds the Bayes objective (Möllenhoff & Khan 2023) if far points
pay a penalty; a radius r and a single step uphill are two further departures. See lesson 48.
"""

from dataclasses import dataclass
from typing import Unpack

import numpy as np

from ...problems.loss import Loss
from ..result import Result
from .base import Estimate, PlainState
from .descent import Descent
from .estimates import Sample
from .run import Start, UnsampledOptions, named, run


@dataclass(frozen=True)
class SAM(Descent):
    radius: float

    def update(self, state: PlainState, data: Sample, prior: Estimate, rho: float) -> PlainState:  # type: ignore[override]
        (m, s), g = state, data.gradient
        if length := np.hypot.reduce(g, initial=0.0):  # ‖g‖, with no square to overflow
            g = data.gradient_at(m + self.radius * (g / length))  # departure: in place of E[∇ℓ]
        return PlainState(m - rho * (g + prior.gradient) / s, s)  # the rule


@named()
def sam(loss: Loss, start: Start, *, radius: float, **options: Unpack[UnsampledOptions]) -> Result:
    """SAM, at learning rate ρ/s. A step takes two gradients, on the same minibatch.

    Parameters
    ----------
    radius : float
        r, the distance uphill, which the paper calls ρ. At 0 this is `gradient_descent`.

    The other arguments are those of every optimiser; see `blr_ref.algorithms`. Nothing is drawn
    from q, whose fixed precision is no uncertainty.

    Examples
    --------
    >>> bowl = Loss(lambda t: (t - 3) ** 2 / 2, lambda t: t - 3, prior_precision=1.0)
    >>> sam(bowl, [0.0], steps=50, rho=0.25, radius=0.5).q.mean.round(6)  # The minimum is at 1.5.
    array([1.75])
    """
    return run(SAM(radius), loss, start, **options)
