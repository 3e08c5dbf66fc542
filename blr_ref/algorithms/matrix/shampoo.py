"""Shampoo (Gupta, Koren & Singer 2018): AdaGrad with a Kronecker product (lesson 53).

    L ← L + GGᵀ,    R ← R + GᵀG,    M ← M − ρ L^(−¼) G R^(−¼)

The rule would divide by the curvature. This divides by (L ⊗ R)^¼, so its "precision" is only a
divisor.
"""

from dataclasses import dataclass
from typing import NamedTuple, Unpack

import numpy as np

from ..._base import checks
from ..._base.matrices import Shapes, join
from ..._base.types import Array
from ...families.kronecker import Basis, KroneckerGaussian
from ...problems.loss import Loss
from ..optimisers.base import Estimate, Optimiser
from ..optimisers.run import Options, Start, named, run
from ..result import Result
from . import factors as F


class ShampooState(NamedTuple):
    q: KroneckerGaussian
    factors: F.Factors


@dataclass(frozen=True)
class Shampoo(Optimiser[ShampooState]):
    shapes: Shapes
    eps: float
    curvature = "squared_gradient"

    def init(self, mean: Array, precision: Array) -> ShampooState:
        factors = tuple((self.eps * np.eye(a), self.eps * np.eye(b)) for a, b in self.shapes)
        return ShampooState(
            KroneckerGaussian(mean, Basis.standard(self.shapes), precision), factors
        )

    def update(
        self, state: ShampooState, data: Estimate, prior: Estimate, rho: float
    ) -> ShampooState:
        m, g = state.q.mean, data.gradient + prior.gradient
        new = F.products([g], self.shapes)  # departure: squared gradients for the curvature
        factors = F.blend(state.factors, 1, new, 1)  # departure: a sum, where the rule averages
        basis, values = F.eigen(factors)
        s = np.maximum(join(values), self.eps**2) ** 0.25  # departure: a fourth root
        m = m - rho * basis.back(basis.into(g) / s)  # the rule
        return ShampooState(KroneckerGaussian(m, basis, s), factors)


@named()
def shampoo(
    loss: Loss, start: Start, *, eps: float = 1e-4, shapes: Shapes | None = None,
    **options: Unpack[Options],
) -> Result:  # fmt: skip
    """Divide each layer's gradient by roots of its summed squares, on the left and on the right.

    Parameters
    ----------
    eps : float
        Both factors start at this times the identity. It must be positive.
    shapes
        As for `evon`.

    Returns
    -------
    Result
        `q` is as for `evon`, but is no posterior.

    Examples
    --------
    >>> from blr_ref import Linear, Risk
    >>> ridge = Risk(Linear(1), [1, 2, 3], [1, 3, 8], likelihood="squared")
    >>> print(shampoo(ridge, [0, 0], steps=200, rho=1.0).q.mean[0].round(1))
    2.2
    """
    optimiser = Shampoo(F.shapes_of(loss, start, shapes), checks.positive("eps", eps))
    return run(optimiser, loss, start, **options)
