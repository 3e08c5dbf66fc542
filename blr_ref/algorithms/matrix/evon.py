"""EVON (Minut et al. 2026): IVON in the eigenbasis of the gradient's factors (lesson 54).

    W = M + U(Z/√s)Vᵀ,    h = s ∘ Uᵀ(W − M)V ∘ UᵀGV,    IVON's step on UᵀMV,
    L ← β₃L + (1 − β₃)GGᵀ,    R ← β₃R + (1 − β₃)GᵀG,    and now and then  U ← qr(LU),  V ← qr(RV)

G is the data's gradient at W. The first step only chooses the axes.
"""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Unpack, cast

import numpy as np

from ..._base.matrices import Shapes
from ..._base.types import Array, Derivatives, Indices
from ...families.kronecker import Basis, KroneckerGaussian
from ...problems.loss import Loss
from ..optimisers.base import Estimate, Optimiser
from ..optimisers.estimates import Sample
from ..optimisers.ivon import IVON
from ..optimisers.run import Options, Start, named, run
from ..optimisers.steady_ivon import SteadyIVON, falling_rate
from ..result import Result
from . import factors as F


class EVONState(NamedTuple):
    q: KroneckerGaussian
    inner: Any  # IVON's state, in the eigenbasis
    factors: F.Factors | None = None


@dataclass(frozen=True)
class EVON(Optimiser[EVONState]):
    shapes: Shapes
    ivon: IVON | SteadyIVON
    beta3: float | None
    every: int
    curvature = "reparameterization"
    aims_at_posterior = per_sample = True

    def init(self, mean: Array, precision: Array) -> EVONState:
        q = KroneckerGaussian(mean, Basis.standard(self.shapes), precision)
        return EVONState(q, self.ivon.init(0 * mean, precision))

    def update(  # type: ignore[override]
        self, state: EVONState, data: list[Sample], prior: Estimate, rho: float
    ) -> EVONState:
        q, inner, factors = state
        m, basis, s = q.mean, q.basis, q.eigenvalues
        gradients = np.array([each.gradient for each in data])
        new = F.products([*gradients], self.shapes)  # departure: axes from squared gradients
        rate = float(falling_rate(inner.t)) if self.beta3 is None else 1 - self.beta3
        factors = F.blend(factors or new, 1 - rate if factors else 0, new, rate)
        if state.factors is None:
            s = (basis := F.eigen(factors)[0]).diagonal(s)
            return EVONState(KroneckerGaussian(m, basis, s), inner._replace(precision=s), factors)

        g, offsets = basis.into(gradients), basis.into(np.array([each.offset for each in data]))
        rotated = Derivatives(g.mean(axis=0), s * (offsets * g).mean(axis=0))  # Stein's identity
        penalty = Derivatives(basis.into(prior.gradient), basis.diagonal(prior.curvature))
        inner = self.ivon.update(inner._replace(mean=0 * m), rotated, penalty, rho)  # the rule
        m = m + basis.back(inner.mean)
        if inner.t % self.every == 0:  # departure: the axes turn, and s stays as it is
            momentum, basis = basis.back(inner.momentum), F.power_step(basis, factors)
            inner = inner._replace(momentum=basis.into(momentum))
        return EVONState(KroneckerGaussian(m, basis, inner.precision), inner, factors)

    @property
    def mirrored(self) -> bool:  # type: ignore[override]
        return self.ivon.mirrored

    def share_kept(self, t: Indices, rho: Array) -> Array | float:
        return self.ivon.share_kept(t, rho)


@named(precision=None, n_samples=1)
def evon(
    loss: Loss, start: Start, *, beta1: float = 0.9, beta2: float | None = None,
    beta3: float | None = None, every: int = 10, shapes: Shapes | None = None,
    **options: Unpack[Options],
) -> Result:  # fmt: skip
    """IVON in a Kronecker eigenbasis, so that q has correlations within each layer.

    Parameters
    ----------
    beta1, beta2 : float
        As for `ivon`. With `beta2` this is the paper's algorithm, without its optional extras.
    beta3 : float, optional
        The share of the factors kept in each step. By default 1 − β₃ = 10/(t + 200).
    every : int
        The steps between two turns of the axes.
    shapes : list of (rows, columns), optional
        The matrices in θ. By default they are the model's, and a plain `Loss` has one column.

    Returns
    -------
    Result
        `q` has `mean`, `std`, ``sample(n, rng)``, ``log_pdf(theta)``, ``entropy()``, ``kl(other)``
        and ``solve(v)``, which is the covariance times v.

    Examples
    --------
    >>> from blr_ref import Linear, Risk
    >>> ridge = Risk(Linear(1), [1, 2, 3], [1, 3, 8], likelihood="squared")
    >>> print(evon(ridge, [0, 0], steps=2000, rho=0.02, rng=0).q.mean[0].round(1))
    2.2
    """
    F.require_diagonal_prior(loss)
    inner: IVON | SteadyIVON = SteadyIVON(beta1) if beta2 is None else IVON(beta1, beta2)
    if isinstance(start, Result) and start.progress:  # Its state suits only the kind that made it.
        inner = replace(cast(EVON, start.progress.optimiser).ivon, beta1=beta1)
        inner = inner if beta2 is None else replace(inner, beta2=beta2)
    return run(EVON(F.shapes_of(loss, start, shapes), inner, beta3, every), loss, start, **options)
