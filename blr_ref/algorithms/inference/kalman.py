"""The Kalman filter and smoother (Kalman 1960; Rauch, Tung & Striebel 1965), for the model

    x₁ ~ prior,    xₜ₊₁ ~ N(Aₜxₜ, Qₜ),    yₜ ~ N(Cₜxₜ, Rₜ).

Each observation is a step with ρ = 1. The rule is the same in any linear coordinates, so we write
x = m + Lu and step on u ~ N(0, I). That has a precision even if x has none, and as covariances
LLᵀ are never added, subtracted or inverted, a large variance does not swamp a small one.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..._base.checks import DomainError
from ..._base.types import Array
from ...families.diagonal import DiagonalGaussian
from ...families.full import Gaussian  # noqa: F401 (for the examples)
from ...families.gaussian import GaussianFamily
from .conjugate import _condition
from .state_space import StateSpace, read_model

_REMEDY = "Narrow the prior, or raise the smallest variances of observation_covariance."


class _Filtered(NamedTuple):
    means: Array
    covariances: Array
    log_evidence: float


class _Smoothed(NamedTuple):
    means: Array
    covariances: Array
    cross_covariances: Array
    log_evidence: float


def kalman_filter(
    y: ArrayLike,
    prior: GaussianFamily,
    *,
    transition: ArrayLike,
    transition_covariance: ArrayLike,
    observation: ArrayLike,
    observation_covariance: ArrayLike,
) -> _Filtered:
    """Find p(xₜ | y₁, …, yₜ) for every t, in linear time and memory.

    Each observation is one step of the rule: S ← S + CᵀR⁻¹C and Sm ← Sm + CᵀR⁻¹y. The prediction
    between two observations is a marginalisation, not a step.

    For any of the four matrices, a number means that multiple of the identity, and an array with
    three axes holds a matrix for each time. ``observation[t]`` and ``observation_covariance[t]``
    belong to ``y[t]``. ``transition[t]`` and ``transition_covariance[t]`` lead from the state of
    ``y[t]`` to that of ``y[t + 1]``, so there are n − 1 of them, or n with the last unused.

    Parameters
    ----------
    y : array or data frame of shape (n, p), or (n,) if p = 1
        NaN or a null marks a missing entry. The rest of its row is still used.
    prior : any Gaussian
        The distribution of x₁, of dimension d, before y₁ is seen.
    transition, transition_covariance : (d, d) matrices
        A and Q. Either may be singular, or zero.
    observation, observation_covariance : (p, d) and (p, p) matrices
        C and R. R must be positive definite.

    Returns
    -------
    means, covariances : arrays of shape (n, d) and (n, d, d)
    log_evidence : float
        The log density of the observed entries.

    Raises
    ------
    DomainError
        If the state overflows, or if d > 1 and an observation shrinks a variance over 10²⁴ times,
        which may leave under four digits.

    Examples
    --------
    >>> walk = dict(transition=1, transition_covariance=1, observation=1, observation_covariance=1)
    >>> kalman_filter([2, np.nan, 8], Gaussian([0.0], precision=1.0), **walk).means.ravel()
    array([1., 1., 6.])
    """
    model = read_model(
        y, prior, transition, transition_covariance, observation, observation_covariance
    )
    m, L, _, log_evidence = _forward(model, prior)
    return _Filtered(m, L @ L.swapaxes(1, 2), log_evidence)


def kalman_smoother(
    y: ArrayLike,
    prior: GaussianFamily,
    *,
    transition: ArrayLike,
    transition_covariance: ArrayLike,
    observation: ArrayLike,
    observation_covariance: ArrayLike,
) -> _Smoothed:
    """Find p(xₜ | y₁, …, yₙ) for every t, by one step on the path, in linear time and memory.

    The filter's steps add up to that step, and a backward pass is then the map λ → μ. The
    arguments are those of `kalman_filter`.

    Returns
    -------
    means, covariances, log_evidence
        As from `kalman_filter`, but given all of y.
    cross_covariances
        The n − 1 blocks Cov(xₜ₊₁, xₜ).

    Examples
    --------
    >>> walk = dict(transition=1, transition_covariance=1, observation=1, observation_covariance=1)
    >>> kalman_smoother([2, np.nan, 8], Gaussian([0.0], precision=1.0), **walk).means.ravel()
    array([2., 4., 6.])
    """
    model = read_model(
        y, prior, transition, transition_covariance, observation, observation_covariance
    )
    m, L, links, log_evidence = _forward(model, prior)
    n, d = m.shape
    own, cross = L @ L.swapaxes(1, 2), np.empty((n - 1, d, d))
    v, F = np.zeros(d), np.eye(d)  # Given all of y, vₜ ~ N(v, FFᵀ).
    for t in reversed(range(n - 1)):
        g, G, H = links[t]
        cross[t] = (L[t + 1] @ F) @ (L[t] @ (G @ F)).T
        v, F = g + G @ v, np.linalg.qr(np.hstack([G @ F, H]).T)[1].T
        root = L[t] @ F
        m[t], own[t] = m[t] + L[t] @ v, root @ root.T
    return _Smoothed(m, own, cross, log_evidence)


def _update(M: Array, r: Array) -> tuple[Array, Array, Array, float]:
    """Condition u ~ N(0, I) on r ~ N(Mu, I). Return the mean, a root of the covariance, the
    precisions along its axes, and the log evidence without its 2π."""
    U, singular, Vt = np.linalg.svd(M)
    # In the coordinates Vᵀu and Uᵀr, each entry is seen alone, with the slope s.
    k, d = len(singular), len(Vt)
    s, seen, r = np.zeros(d), np.zeros(d), r @ U
    s[:k], seen[:k] = singular, r[:k]
    eta = np.concatenate([s * seen, -(s**2) / 2])
    if not np.isfinite(eta).all():
        raise DomainError("the likelihood overflowed.")
    q = _condition(DiagonalGaussian(np.zeros(d), precision=1.0), eta)  # the step, with ρ = 1
    squares = seen @ (seen / q.precision) + r[k:] @ r[k:]
    log_evidence = -(squares + np.log(q.precision).sum()) / 2
    return q.mean @ Vt, Vt.T / np.sqrt(q.precision), q.precision, log_evidence


@np.errstate(over="ignore", invalid="ignore")
def _forward(
    model: StateSpace, prior: GaussianFamily
) -> tuple[Array, Array, list[tuple[Array, Array, Array]], float]:
    """The filter's xₜ = mₜ + Lₜvₜ, the links vₜ = g + Gvₜ₊₁ + He, and the log evidence.

    Given y₁, …, yₜ, vₜ is standard normal. So is e, about which no later y says anything.
    """
    A, B, W, z, log_evidence = model
    n, _, d = W.shape
    means, roots, links, shrinkage = np.empty((n, d)), np.empty((n, d, d)), [], 1.0
    m, L = prior.mean, prior.factorised.spread.T
    try:
        for t in range(n):
            if t:  # Predict. Rotate vₜ₋₁ and the process noise into u, which moves xₜ, and e.
                both = np.hstack([A[t - 1] @ L, B[t - 1]])
                rotation, upper = np.linalg.qr(both.T, mode="complete")
                m, L, J, H = A[t - 1] @ m, upper[:d].T, *np.hsplit(rotation[:d], 2)
            if not np.isfinite(W[t] @ L @ L.T).all():
                raise DomainError("the prediction overflowed.")
            u, K, precisions, evidence = _update(W[t] @ L, z[t] - W[t] @ m)
            means[t], roots[t] = m, L = m + L @ u, L @ K
            if t:
                links.append((J @ u, J @ K, H))
            log_evidence, shrinkage = log_evidence + evidence, max(shrinkage, precisions[0])
    except DomainError:
        raise DomainError(
            f"at row {t} of y, the state overflowed. Check that transition does not blow up a "
            f"direction, or rescale y. {_REMEDY}"
        ) from None
    if not all(np.isfinite(part).all() for part in (means, roots**2, log_evidence)):
        raise DomainError("the posterior is beyond floating point. Rescale y.")
    if d > 1 and shrinkage > 1e24:  # A rotation errs by ε times the larger standard deviation.
        raise DomainError(
            f"an observation shrinks a variance {shrinkage:.0e} times, so as few as "
            f"{max(0, 16 - np.log10(shrinkage) / 2):.0f} digits would be right. {_REMEDY}"
        )
    return means, roots, links, float(log_evidence)
