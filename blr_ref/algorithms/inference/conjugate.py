"""Bayes' rule as one step of the learning rule (Khan & Rue 2023).

If log p(y | θ) = ⟨η, T(θ)⟩ + c, a step with ρ = 1 on ℓ = −log p(y | θ) − log p(θ) gives

    λ = λ₀ + η,    log p(y) = A(λ) − A(λ₀) + c.
"""

from __future__ import annotations

from typing import Generic, NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from ..._base import checks
from ..._base.types import Array
from ...families.base import ExponentialFamily
from ...rule.steps import step

_Q = TypeVar("_Q", bound=ExponentialFamily)


class _Update(NamedTuple, Generic[_Q]):
    q: _Q
    log_evidence: float


def bayes_rule(prior: _Q, coefficients: ArrayLike, *, constant: float = 0.0) -> _Update[_Q]:
    """Condition any exponential family on a conjugate likelihood, exactly, in one step.

    Parameters
    ----------
    prior : any exponential family
    coefficients : vector, or one row for each independent observation
        η in log p(y | θ) = ⟨η, T(θ)⟩ + c, laid out like ``prior.natural_params``.
    constant : float
        c, summed over the observations. Only the evidence depends on it.

    Returns
    -------
    q : the posterior, in the prior's family
    log_evidence : float

    Examples
    --------
    >>> from blr_ref import Gaussian
    >>> bayes_rule(Gaussian([0.0], precision=3.0), [8.0, -0.5]).q.mean  # y = 8 ~ N(θ, 1)
    array([2.])
    """
    checks.instance("prior", prior, ExponentialFamily, "an exponential family")
    size = prior.natural_params.size
    eta = checks.points("coefficients", coefficients, size).reshape(-1, size).sum(axis=0)
    constant = checks.number("constant", constant)
    try:
        q = _condition(prior, eta)
    except checks.DomainError:
        raise checks.DomainError(
            f"coefficients give no proper posterior: {_why_improper(prior, eta)} "
            "Check that they belong to the log likelihood, not to its negative."
        ) from None
    return _Update(q, q.log_partition() - prior.log_partition() + constant)


def _condition(prior: _Q, eta: Array) -> _Q:
    # KL(q ‖ prior) is least at q = prior, so there ∇_μ E[−log prior] = ∇_μ H, for any base measure.
    return step(prior, prior.entropy_gradient() - eta, rho=1.0)


def _why_improper(prior: ExponentialFamily, eta: Array) -> str:
    """The family's own objection to λ₀ + η. That of `step` would blame ρ, which is fixed here."""
    with np.errstate(over="ignore", invalid="ignore"):
        try:
            prior.with_natural_params(prior.natural_params + eta)
        except ValueError as error:
            return str(error)
    return "λ₀ + η is on the edge of the family, to within rounding."
