"""Newton's method: the rule for a Gaussian that learns its whole precision (the report, §2.1).

    S ← (1 − ρ)S + ρ E[∇²ℓ],    m ← m − ρ S⁻¹ E[∇ℓ]

With the delta method and ρ = 1 that is m ← m − (∇²ℓ)⁻¹∇ℓ.
"""

from dataclasses import dataclass
from typing import Unpack

import numpy as np

from ..._base import checks
from ..._base.sizes import check_square
from ..._base.types import Array
from ...families.full import Gaussian
from ...families.precision import DensePrecision
from ...problems.loss import Loss
from ..result import Result
from .base import Estimate, Optimiser, PlainState
from .monitor import NOT_FINITE
from .run import Options, Start, named, run


@dataclass(frozen=True)
class Newton(Optimiser[PlainState]):
    curvature: str = "hessian"
    family = Gaussian

    def init(self, mean: Array, precision: Array) -> PlainState:
        check_square("Newton's precision", mean.size)
        return PlainState(mean, precision if precision.ndim == 2 else np.diag(precision))

    def update(self, state: PlainState, data: Estimate, prior: Estimate, rho: float) -> PlainState:
        m, S = state
        S = (1 - rho) * S + rho * (data.curvature + prior.curvature)  # the rule
        m = m - rho * _factorised(S, rho).solve(data.gradient + prior.gradient)  # with the new S
        return PlainState(m, S)


def _factorised(S: Array, rho: float) -> DensePrecision:
    if not np.isfinite(S).all():
        raise checks.DomainError(NOT_FINITE)
    try:
        return DensePrecision(S)
    except checks.DomainError as error:
        raise checks.DomainError(
            f"the step with rho={rho:g} left the family: {error} The loss is flat or curves "
            'downward here. Lower rho, use curvature="gauss_newton", or learn with positive_step.'
        ) from None


@named(rho=1.0)
def newton(
    loss: Loss, start: Start, *, curvature: str = "hessian", **options: Unpack[Options]
) -> Result:
    """Newton's method: a full Gaussian, the delta method and ρ = 1 give m ← m − (∇²ℓ)⁻¹∇ℓ.

    A smaller ρ averages the Hessians of successive steps, which is not damped Newton. `curvature`
    is as in `natural_gradient`.

    Examples
    --------
    >>> bowl = Loss(lambda t: 2 * (t - 3) ** 2, lambda t: 4 * (t - 3), lambda t: 4.0)
    >>> newton(bowl, [0.0], steps=1).q
    Gaussian(array([3.]), precision=array([[4.]]))
    """
    return run(Newton(curvature), loss, start, **options)
