"""SOAP (Vyas et al. 2024): Adam in the eigenbasis of Shampoo's factors (lesson 53).

    Adam's step on UᵀMV, with the gradient UᵀGV,
    L ← β₃L + (1 − β₃)GGᵀ,    R ← β₃R + (1 − β₃)GᵀG,    and now and then  U ← qr(LU),  V ← qr(RV)

It has Adam's departures from the rule, so its "precision" is only a divisor. The first step only
chooses the axes.
"""

from dataclasses import dataclass
from typing import NamedTuple, Unpack

import numpy as np

from ..._base.matrices import Shapes, join, split
from ..._base.types import Array, Derivatives, Indices
from ...families.kronecker import Basis, KroneckerGaussian
from ...problems.loss import Loss
from ..optimisers.adam import Adam, AdamState
from ..optimisers.base import Estimate, Optimiser
from ..optimisers.run import Options, Start, named, run
from ..result import Result
from . import factors as F


class SOAPState(NamedTuple):
    q: KroneckerGaussian
    inner: AdamState  # in the eigenbasis
    factors: F.Factors | None = None


@dataclass(frozen=True)
class SOAP(Optimiser[SOAPState]):
    shapes: Shapes
    adam: Adam
    beta3: float
    every: int
    curvature = "squared_gradient"

    def init(self, mean: Array, precision: Array) -> SOAPState:
        q = KroneckerGaussian(mean, Basis.standard(self.shapes), precision)
        return SOAPState(q, self.adam.init(0 * mean, precision))

    def update(self, state: SOAPState, data: Estimate, prior: Estimate, rho: float) -> SOAPState:
        q, inner, factors = state
        m, basis, g = q.mean, q.basis, data.gradient + prior.gradient
        new = F.products([g], self.shapes)  # departure: axes from squared gradients
        factors = F.blend(factors or new, self.beta3 if factors else 0, new, 1 - self.beta3)
        if state.factors is None:
            return SOAPState(
                KroneckerGaussian(m, F.eigen(factors)[0], q.eigenvalues), inner, factors
            )

        rotated, nothing = Derivatives(basis.into(g), np.zeros(())), Derivatives(*np.zeros(2))
        inner = inner._replace(mean=0 * m)
        inner = self.adam.update(inner, rotated, nothing, rho)  # departure: Adam's
        m = m + basis.back(inner.mean)
        if inner.t % self.every == 0:  # departure: the axes turn, and the squares only follow
            momentum, (basis, order) = basis.back(inner.momentum), _sorted(basis, factors)
            basis, squares, s = F.power_step(basis, factors), inner.squares, inner.precision
            inner = AdamState(inner.t, inner.mean, s[order], basis.into(momentum), squares[order])
        return SOAPState(KroneckerGaussian(m, basis, inner.precision), inner, factors)


def _sorted(basis: Basis, factors: F.Factors) -> tuple[Basis, Indices]:
    """The axes by falling eigenvalue, and the same order for the entries of a rotated vector."""
    axes, orders = [], []
    places = split(np.arange(sum(a * b for a, b in basis.shapes), dtype=float), basis.shapes)
    for (U, V), (L, R), place in zip(basis.axes, factors, places, strict=True):
        i, j = np.argsort(-(U * (L @ U)).sum(axis=0)), np.argsort(-(V * (R @ V)).sum(axis=0))
        axes.append((U[:, i], V[:, j]))
        orders.append(place[np.ix_(i, j)])
    return Basis(tuple(axes)), join(orders).astype(np.intp)


@named()
def soap(
    loss: Loss, start: Start, *, beta1: float = 0.95, beta2: float = 0.95, beta3: float = 0.95,
    eps: float = 1e-8, every: int = 10, shapes: Shapes | None = None, **options: Unpack[Options],
) -> Result:  # fmt: skip
    """Adam, in the axes where each layer's gradient has uncorrelated entries (Vyas et al. 2024).

    Parameters
    ----------
    beta1, beta2, eps : float
        As for `adam`.
    beta3, every, shapes
        As for `evon`.

    Returns
    -------
    Result
        `q` is as for `evon`, but is no posterior.

    Examples
    --------
    >>> from blr_ref import Linear, Risk
    >>> ridge = Risk(Linear(1), [1, 2, 3], [1, 3, 8], likelihood="squared")
    >>> print(soap(ridge, [0, 0], steps=500, rho=0.02).q.mean[0].round(1))
    2.2
    """
    optimiser = SOAP(F.shapes_of(loss, start, shapes), Adam(beta1, beta2, eps), beta3, every)
    return run(optimiser, loss, start, **options)
