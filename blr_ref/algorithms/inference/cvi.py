"""Conjugate-computation variational inference (CVI).

With a prior N(0, K) and a loss Σ ℓᵢ(fᵢ), the rule keeps λ = λ_prior + Σ ηᵢ, where each site

    ηᵢ ← (1 − ρ)ηᵢ − ρ ∇_μ E[ℓᵢ]

is two numbers: q(f) ∝ N(f | 0, K) Π exp(aᵢfᵢ − bᵢfᵢ²/2). Only I + √b K √b is factorised, whose
eigenvalues are at least 1, so K may be singular.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import cho_solve, solve_triangular

from ..._base import checks
from ..._base.types import Array
from ...families.precision import DensePrecision
from ...rule.monitor import unsettled
from ...rule.steps import descend

_Expected = Callable[[Array, Array], ArrayLike]


class _SitePosterior:
    """The prior times its sites, as `conjugate_computation_vi` returns it.

    Attributes
    ----------
    sites : array (2, n)
        The natural parameters (a, −b/2) of each site.
    mean, variance : vector
        The marginals of q.
    log_evidence : float
        The lower bound −L(q) on log ∫ N(f | 0, K) exp(−ℓ), or Laplace's estimate of it.
    converged : bool
    steps : int
    """

    log_evidence: float
    converged: bool
    steps: int

    def __init__(self, K: Array, sites: Array) -> None:
        self.sites = checks.frozen(sites)
        a, b = sites[0], -2 * sites[1]
        self._root = np.sqrt(b)
        B = DensePrecision(np.eye(len(K)) + self._root[:, None] * K * self._root)
        self._factor, self._log_det = B.root, B.log_det()
        # K⁻¹m, by Woodbury's identity
        self._weights = a - self._root * cho_solve((B.root, True), self._root * (K @ a))
        self.mean, self.variance = map(checks.frozen, self._marginals(K, np.diag(K)))

    def _marginals(self, cross: Array, prior_variance: Array) -> tuple[Array, Array]:
        """Mean and variance of values whose prior covariances with f are the columns of `cross`."""
        explained = solve_triangular(self._factor, self._root[:, None] * cross, lower=True)
        variance = prior_variance - (explained**2).sum(axis=0)
        return self._weights @ cross, np.maximum(variance, 0.0)  # negative only by rounding


def conjugate_computation_vi(
    covariance: ArrayLike,
    expected: _Expected,
    *,
    delta_method: bool = False,
    rho: float = 1.0,
    steps: int | None = None,
    tolerance: float = 1e-8,
) -> _SitePosterior:
    """Fit a Gaussian to N(f | 0, K) exp(−Σ ℓᵢ(fᵢ)), for convex ℓᵢ, by updating sites.

    Parameters
    ----------
    covariance : matrix
        K, positive semidefinite.
    expected : callable
        (means, variances) ↦ the vectors E[ℓᵢ], E[ℓᵢ′] and E[ℓᵢ″] under those Gaussians.
    delta_method : bool
        Call `expected` with variances of zero, which leads to Laplace's approximation.
    rho : float
        The longest step, at most 1. It is halved where the objective rises or the sites swing.
    steps : int, optional
        The most steps to take; a run that has not settled by then warns. By default it must settle
        within 1,000, or raises `DomainError`.
    tolerance : float
        The change of a site that counts as none, in the units of its marginal.

    Returns
    -------
    q
        With its `sites`, the marginal `mean` and `variance`, `log_evidence`, `converged`, `steps`.

    Examples
    --------
    >>> def squared(m, v):  # ℓ = (f − 3)²/2 is conjugate
    ...     return ((m - 3) ** 2 + v) / 2, m - 3, np.ones(1)
    >>> q = conjugate_computation_vi([[1.0]], squared)
    >>> q.mean, q.variance, q.steps
    (array([1.5]), array([0.5]), 1)
    """
    K = _check_covariance(covariance)
    most = 1000 if steps is None else checks.count("steps", steps)
    checks.instance("expected", expected, Callable, "a function of the means and variances")
    tolerance, longest = checks.positive("tolerance", tolerance), checks.positive("rho", rho)
    if longest > 1:
        raise ValueError(f"rho must be at most 1, or a site's precision turns negative; not {rho}.")

    def evaluate(sites: Array) -> tuple[_SitePosterior, float, Array]:
        """q, the objective, and ∇_μ E[ℓᵢ] for each site."""
        q = _SitePosterior(K, sites)
        v = np.zeros(len(K)) if delta_method else q.variance
        value, g, h = _check_expected(expected(q.mean, v), len(K))
        at_mean = value.sum() + q._weights @ q.mean / 2
        q.log_evidence = float(-at_mean - q._log_det / 2 - sites[1] @ v)
        objective = at_mean if delta_method else -q.log_evidence
        return q, objective, np.array([g - h * q.mean, h / 2])

    q, objective, gradient = evaluate(np.zeros((2, len(K))))
    previous = np.zeros(2 * len(K))
    for t in range(most + 1):
        # What a whole step would add to the sites, in the standardised variable (f − m)/σ.
        first, second = -gradient - q.sites
        change = np.r_[(first + 2 * second * q.mean) * np.sqrt(q.variance), second * q.variance]
        q.converged, q.steps = bool(abs(change).max() <= tolerance), t
        if q.converged or t == most:
            break
        swinging = change @ previous < -0.5 * (previous @ previous)
        previous = change
        rho = rho / 2 if swinging else min(1.2 * rho, longest)
        while True:
            trial, reached, its_gradient = evaluate(descend(q.sites, gradient, -q.sites, rho))
            if reached <= objective + 1e-9 * (1 + abs(objective)):
                break
            rho /= 2
        q, objective, gradient = trial, reached, its_gradient
    if not q.converged:
        unsettled(
            f"CVI has not converged in {most} steps: a site would still change by "
            f"{abs(change).max():.3g}. Raise steps or tolerance, or scale the covariance down.",
            most, q, asked=steps is not None,
        )  # fmt: skip
    return q


def _check_covariance(covariance: ArrayLike) -> Array:
    K = checks.array("covariance", covariance)
    if K.ndim != 2 or K.shape[0] != K.shape[1] or K.size == 0:
        raise ValueError(f"covariance must be a square matrix, but has shape {K.shape}.")
    K = checks.symmetric("covariance", K)
    values = np.linalg.eigvalsh(K)
    if values[0] < -1e-8 * values[-1]:
        raise ValueError(
            f"covariance must be positive semidefinite, but has eigenvalue {values[0]:.3g}. "
            "Check the kernel."
        )
    return K


def _check_expected(result: ArrayLike, n: int) -> Array:
    values = checks.array("the result of expected", result)
    if values.shape != (3, n):
        raise ValueError(f"expected must return 3 vectors of length {n}, not shape {values.shape}.")
    if values[2].min() < 0:
        raise ValueError(
            f"expected gave the curvature {values[2].min():.3g}, but sites need convex losses. "
            "For others, use learn with rule=positive_step."
        )
    return values
