"""AdaGrad (Duchi, Hazan & Singer 2011): RMSprop with a sum in place of its average.

    v ← v + ĝ²,    m ← m − ρĝ/(√v + ε)

Nothing is forgotten, so the divisor only grows: under steady noise the steps shrink as 1/√t.
As in `rmsprop`, v starts at zero and the "precision" says nothing of uncertainty.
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


@named()
def adagrad(loss: Loss, start: Start, *, eps: float = 1e-10, **options: Unpack[Options]) -> Result:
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
    return run(AdaGrad(eps), loss, start, **options)
