"""The Bayesian learning rule (the report, eq. 4), and the objective that it descends (eq. 2).

    L(q) = E_q[ℓ] − H(q),    λ ← λ − ρ ∇_μ L

The step is zero exactly when ∇_μ E_q[ℓ] = ∇_μ H(q), the optimality condition of L.
"""

from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike

from .._base.checks import DomainError
from .._base.types import Array
from ..families.base import ExponentialFamily
from ..families.gaussian import GaussianFamily
from .entries import checked_step, read_gradient

_Q = TypeVar("_Q", bound=ExponentialFamily)


def descend(lam: Array, gradient: Array, entropy_gradient: Array | float, rho: float) -> Array:
    """The rule, on bare natural parameters."""
    # Usually ∇H = −λ. Adding that first lets ρ = 1 cancel a large λ before it swamps a small step.
    return (lam + rho * entropy_gradient) - rho * gradient


@checked_step
def step(q: _Q, gradient: ArrayLike, rho: float, *, temperature: float = 1.0) -> _Q:
    """Take one step of the rule: λ ← λ − ρ ∇_μ(E_q[ℓ] − τ H(q)).

    Parameters
    ----------
    q : any exponential family
    gradient : vector
        ∇_μ E_q[ℓ], as from `natural_gradient`. The step brings in the entropy's.
    rho : float
        The step size. With 1, a conjugate problem is solved in one step.
    temperature : float
        τ, the weight of the entropy.

    Returns
    -------
    family, the new q

    Raises
    ------
    DomainError
        If the step leaves the family.

    Examples
    --------
    >>> from blr_ref import DiagonalGaussian
    >>> step(DiagonalGaussian([0.0], precision=1.0), [-6.0, 1.0], rho=1.0)  # ℓ = (θ − 3)²
    DiagonalGaussian(array([3.]), precision=array([2.]))
    """
    lam = q.natural_params
    lam = descend(lam, read_gradient(gradient, lam), temperature * q.entropy_gradient(), rho)
    if not np.isfinite(lam).all():
        raise DomainError(f"the step with rho={rho:g} overflowed. Lower rho.")
    try:
        return q.with_natural_params(lam)
    except DomainError as error:
        remedy = "Lower rho."
        if isinstance(q, GaussianFamily) and q.curvature_ndim and rho * temperature <= 1:
            remedy = (
                "The loss is flat or curves downward here. Lower rho, "
                'estimate the gradient with curvature="gauss_newton", or take a positive_step.'
            )
        raise DomainError(f"the step with rho={rho:g} left the family: {error} {remedy}") from None
