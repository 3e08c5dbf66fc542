"""AdaGrad (Duchi, Hazan & Singer 2011): RMSprop with a sum in place of its average.

    v ← v + ĝ²,    m ← m − ρĝ/(√v + ε)

Nothing is forgotten, so the divisor only grows: under steady noise the steps shrink as 1/√t.
As in `rmsprop`, v starts at zero and the "precision" says nothing of uncertainty.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..._base import checks
from ..._base.types import Array, Schedule, Seed
from ...families.diagonal import DiagonalGaussian
from ...problems.loss import Loss
from ..result import Callback, Result
from .base import Estimate, Optimiser
from .run import run
from .starting import Start, resumable


class AdaGradState(NamedTuple):
    mean: Array
    precision: Array
    squares: Array


@dataclass(frozen=True)
class AdaGrad(Optimiser[AdaGradState]):
    eps: float
    family = DiagonalGaussian

    def init(self, mean: Array, precision: Array) -> AdaGradState:
        return AdaGradState(mean, precision, np.zeros_like(mean))

    def update(
        self, state: AdaGradState, data: Estimate, prior: Estimate, rho: float
    ) -> AdaGradState:
        m, _, v = state
        g = data.gradient + prior.gradient
        h = g * g  # departure: a squared gradient for the curvature
        v = v + h  # departure: a sum, where the rule has a moving average
        s = np.sqrt(v) + self.eps  # departure: a square root, and ε
        return AdaGradState(m - rho * g / s, s, v)  # the rule


@resumable
def adagrad(
    loss: Loss,
    start: Start,
    *,
    steps: int,
    rho: Schedule,
    batch_size: int | None = None,
    precision: ArrayLike = 1.0,
    n_samples: int = 0,
    rng: Seed = None,
    records: int = 100,
    eps: float = 1e-10,
    callback: Callback | None = None,
) -> Result:
    """AdaGrad (Duchi, Hazan & Singer 2011): v ← v + ĝ², then m ← m − ρĝ/(√v + ε).

    It departs from the rule by the delta method, a squared minibatch gradient for the curvature,
    a sum in place of an average, a square root and ε.

    Examples
    --------
    On a constant slope, step t has length ρ/√t.

    >>> slope = Loss(lambda t: -3 * t, lambda t: -3.0)
    >>> np.diff(adagrad(slope, [0.0], steps=4, rho=1.0).history.means[:, 0]).round(3)
    array([1.   , 0.707, 0.577, 0.5  ])
    """
    return run(
        AdaGrad(checks.non_negative("eps", eps)), loss, start, steps=steps, rho=rho,
        batch_size=batch_size, precision=precision, n_samples=n_samples, rng=rng, records=records,
        callback=callback,
    )  # fmt: skip
