"""A variant of the rule whose precision stays positive (lesson 34)."""

from __future__ import annotations

from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike

from .._base import checks
from .._base.checks import DomainError
from ..families.gaussian import GaussianFamily
from ..families.precision import DensePrecision, DiagonalPrecision, Precision
from .entries import check_step, read_gradient
from .steps import step

_G = TypeVar("_G", bound=GaussianFamily)


def positive_step(q: _G, gradient: ArrayLike, rho: float, *, temperature: float = 1.0) -> _G:
    """Take a step that keeps a Gaussian's precision positive, whatever ρ and the curvature.

    With P the precision that `step` would give,

        m ← m − ρ S⁻¹ g,    S ← (S + P S⁻¹ P)/2 = P + O(ρ²)

    (Lin, Schmidt & Khan 2020), so S at most halves. The mean moves with the old S, and ρ = 1 no
    longer solves a conjugate problem. It keeps the rule's fixed points but adds others, as at g = 0
    and P = −S, which for ρτ < 2 need a negative curvature. The arguments are those of `step`.

    Returns
    -------
    family, the new q

    Examples
    --------
    >>> from blr_ref import DiagonalGaussian
    >>> positive_step(DiagonalGaussian([0.0], precision=1.0), [0.0, -1.0], rho=1.0).precision
    array([2.5])
    """
    checks.instance("q", q, GaussianFamily, "a Gaussian")
    if not q.curvature_ndim:
        return step(q, gradient, rho, temperature=temperature)
    rho, temperature = check_step(q, rho, temperature)
    gradient = read_gradient(gradient, q.natural_params)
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
