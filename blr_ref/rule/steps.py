"""The Bayesian learning rule (the report, eq. 4), and the objective that it descends (eq. 2).

    L(q) = E_q[ℓ] − H(q),    λ ← λ − ρ ∇_μ L

The step is zero exactly when ∇_μ E_q[ℓ] = ∇_μ H(q), the optimality condition of L.
"""

from __future__ import annotations

from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike

from .._base import checks
from .._base.checks import DomainError
from .._base.types import Array
from ..families.base import ExponentialFamily
from ..families.gaussian import GaussianFamily
from ..families.precision import DensePrecision, DiagonalPrecision, Precision
from ..problems.loss import Loss, check_fits, finite
from .expectations import Expectation, check_expectation

_Q = TypeVar("_Q", bound=ExponentialFamily)
_G = TypeVar("_G", bound=GaussianFamily)


def descend(lam: Array, gradient: Array, entropy_gradient: Array | float, rho: float) -> Array:
    """The rule, on bare natural parameters."""
    # Usually ∇H = −λ. Adding that first lets ρ = 1 cancel a large λ before it swamps a small step.
    return (lam + rho * entropy_gradient) - rho * gradient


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
    lam, gradient, rho, temperature = _check_step(q, gradient, rho, temperature)
    with np.errstate(over="ignore", invalid="ignore"):
        lam = descend(lam, gradient, temperature * q.entropy_gradient(), rho)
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
            raise DomainError(
                f"the step with rho={rho:g} left the family: {error} {remedy}"
            ) from None


def positive_step(q: _G, gradient: ArrayLike, rho: float, *, temperature: float = 1.0) -> _G:
    """Take a step that keeps a Gaussian's precision positive, whatever ρ and the curvature.

    With P the precision that `step` would give,

        m ← m − ρ S⁻¹ g,    S ← (S + P S⁻¹ P)/2 = P + O(ρ²)

    (Lin, Schmidt & Khan 2020), so S at most halves. The mean moves with the old S, and ρ = 1 no
    longer solves a conjugate problem. It keeps the rule's fixed points but adds others, as at g = 0
    and P = −S, which for ρτ < 2 need a negative curvature. The arguments are those of `step`.

    Examples
    --------
    >>> from blr_ref import DiagonalGaussian
    >>> positive_step(DiagonalGaussian([0.0], precision=1.0), [0.0, -1.0], rho=1.0).precision
    array([2.5])
    """
    checks.instance("q", q, GaussianFamily, "a Gaussian")
    if not q.curvature_ndim:
        return step(q, gradient, rho, temperature=temperature)
    _, gradient, rho, temperature = _check_step(q, gradient, rho, temperature)
    old, S = q.factorised, q.precision
    new: Precision
    try:
        with np.errstate(over="ignore", invalid="ignore"):
            g, G = q.undo_chain_rule(gradient)
            P = (1 - rho * temperature) * S + rho * G
            if S.ndim == 1:
                new = DiagonalPrecision((S + P * (P / S)) / 2)
            else:
                half = P @ old.spread.T
                new = DensePrecision((S + half @ half.T) / 2)
            return q.of(q.mean - rho * old.solve(g), new)
    except DomainError as error:
        raise DomainError(
            f"the step with rho={rho:g} is too long for floating point: {error} Lower rho."
        ) from None


def bayes_objective(
    q: ExponentialFamily, loss: Loss, *, expectation: Expectation, temperature: float = 1.0
) -> float:
    """Compute L(q) = E_q[ℓ] − τ H(q).

    At τ = 1, −L bounds log ∫ exp(−ℓ) from below, with equality if q ∝ exp(−ℓ).

    Examples
    --------
    >>> from blr_ref import Gaussian, Loss, gauss_hermite
    >>> q, bowl = Gaussian([0.0], precision=1.0), Loss(lambda t: t**2 / 2)
    >>> round(bayes_objective(q, bowl, expectation=gauss_hermite(5)), 6)  # −log √(2π)
    -0.918939
    """
    checks.instance("q", q, ExponentialFamily, "an exponential family")
    check_fits(loss, "q", q.mean.size)
    check_expectation(expectation)
    expected = sum(w @ finite("value", loss.values(thetas)) for thetas, w in expectation(q))
    return float(expected - checks.non_negative("temperature", temperature) * q.entropy())


def _check_step(
    q: ExponentialFamily, gradient: ArrayLike, rho: float, temperature: float
) -> tuple[Array, Array, float, float]:
    checks.instance("q", q, ExponentialFamily, "an exponential family")
    lam = q.natural_params
    return (
        lam,
        checks.vector("gradient (laid out like q.natural_params)", gradient, lam.size),
        checks.positive("rho", rho),
        checks.non_negative("temperature", temperature),
    )
