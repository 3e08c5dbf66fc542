"""The Kalman filter and smoother (Kalman 1960; Rauch, Tung & Striebel 1965), for the model

    x₁ ~ prior,    xₜ₊₁ ~ N(Axₜ, Q),    yₜ ~ N(Cxₜ, R).

The filter takes a step with ρ = 1 for each observation. The smoother takes one such step on the
whole path, and its recursions are then the map λ → μ.
"""

from __future__ import annotations

from collections import defaultdict
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..._base import checks
from ..._base.checks import DomainError
from ..._base.types import Array
from ..._base.warnings import warn
from ...families.full import Gaussian, flatten_quadratic
from ...families.gaussian import LOG_2PI, GaussianFamily
from ...families.gaussian_chain import GaussianChain
from ...families.precision import DensePrecision
from ...rule.steps import step
from .conjugate import _condition

_REMEDY = "Raise the smallest noise variances, narrow the prior, or rescale y."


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

    Parameters
    ----------
    y : array of shape (n, p), or (n,) if p = 1
        NaN marks a missing entry. The rest of its row is still used.
    prior : any Gaussian
        The distribution of x₁, of dimension d, before y₁ is seen.
    transition, transition_covariance : (d, d) matrices
        A and Q. Q may be singular if AAᵀ + Q is not.
    observation, observation_covariance : (p, d) and (p, p) matrices
        C and R. For any of the four matrices, a number means that multiple of the identity.

    Returns
    -------
    means, covariances : arrays of shape (n, d) and (n, d, d)
    log_evidence : float
        The log density of the observed entries.

    Warns
    -----
    RuntimeWarning
        If a precision is so nearly singular that fewer than about seven digits survive.

    Examples
    --------
    >>> walk = dict(transition=1, transition_covariance=1, observation=1, observation_covariance=1)
    >>> kalman_filter([2, np.nan, 8], Gaussian([0.0], precision=1.0), **walk).means.ravel()
    array([1., 1., 6.])
    """
    A, Q, W, z, log_evidence = _model(
        y, prior, transition, transition_covariance, observation, observation_covariance
    )
    n, d = len(z), len(A)
    means, covariances, inflation = np.empty((n, d)), np.empty((n, d, d)), 1.0
    m, P = prior.mean, prior.covariance
    try:
        with np.errstate(over="ignore", invalid="ignore"):
            for t in range(n):
                # θ = xₜ − m, so that a state far from zero costs no digits.
                before = Gaussian.of(np.zeros(d), DensePrecision(DensePrecision(P).inverse()))
                r = z[t] - W[t] @ m
                eta = np.concatenate([r @ W[t], flatten_quadratic(-W[t].T @ W[t] / 2)])
                q = _condition(before, _no_overflow(eta))
                means[t], covariances[t] = m + q.mean, q.covariance
                # Evidence = likelihood × prior / posterior at any θ. The mean cancels least.
                r = r - W[t] @ q.mean
                misfit = r @ r + q.mean @ before.precision @ q.mean
                log_evidence += q.entropy() - before.entropy() - misfit / 2
                inflation = max(
                    inflation, (before.precision * P).max(), (q.precision * covariances[t]).max()
                )
                m, P = A @ means[t], A @ covariances[t] @ A.T + Q
    except DomainError:
        raise DomainError(
            f"at row {t} of y, the state overflowed or its covariance became singular. Check that "
            f"transition does not blow up or collapse a direction. {_REMEDY}"
        ) from None
    _check_digits(inflation, means, log_evidence)
    return _Filtered(means, covariances, float(log_evidence))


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

    The arguments are those of `kalman_filter`, but Q must be positive definite: otherwise the
    path has no density. The result also has `cross_covariances`, the n − 1 blocks Cov(xₜ₊₁, xₜ).

    Examples
    --------
    >>> walk = dict(transition=1, transition_covariance=1, observation=1, observation_covariance=1)
    >>> kalman_smoother([2, np.nan, 8], Gaussian([0.0], precision=1.0), **walk).means.ravel()
    array([2., 4., 6.])
    """
    A, Q, W, z, constant = _model(
        y, prior, transition, transition_covariance, observation, observation_covariance
    )
    n, d = len(z), len(A)
    noise = _factor("transition_covariance", Q, "Only kalman_filter allows a singular one.")
    S0 = Gaussian(prior.mean, precision=prior.precision).precision  # as a matrix
    try:
        with np.errstate(over="ignore", invalid="ignore"):
            # ℓ = −log p(x, y) = −⟨η, T(x)⟩ + const, so its natural gradient is −η.
            linear, diagonal = np.einsum("tp,tpd->td", z, W), W.swapaxes(1, 2) @ W
            below = np.broadcast_to(-noise.solve(A.T).T, (n - 1, d, d))
            linear[0] += S0 @ prior.mean
            diagonal[0] += S0
            diagonal[1:] += noise.inverse()
            diagonal[:-1] -= A.T @ below
            eta = _no_overflow(GaussianChain.pack(linear, diagonal, below))
            # Any start would do. Independent states on the answer's scale lose nothing to rounding.
            start = GaussianChain(GaussianChain.pack(0 * linear, diagonal, 0 * below), n, d)
            q = step(start, -eta, rho=1.0)

            m = q.mean.reshape(n, d)
            own, cross = q.covariances()
            # ∇ℓ(m) is zero but for rounding, which matters far from the origin. Remove that.
            slope = np.einsum("tp,tpd->td", np.einsum("tpd,td->tp", W, m) - z, W)
            pull = noise.solve(m[1:] - m[:-1] @ A.T) if n > 1 else m[1:]
            slope += np.vstack([S0 @ (m[0] - prior.mean), pull])
            slope[:-1] -= pull @ A
            m = m - q.solve(slope)
            # log p(y) = log p(m, y) − log q(m), and −log q(m) = H − nd/2.
            r, jumps = z - np.einsum("tpd,td->tp", W, m), m[1:] - m[:-1] @ A.T
            misfit = (r**2).sum() + (jumps @ noise.inverse() * jumps).sum()
            constant -= (n - 1) * (d * LOG_2PI + noise.log_det()) / 2
            log_evidence = constant + prior.log_pdf(m[0]) - misfit / 2 + q.entropy() - n * d / 2
    except DomainError:
        raise DomainError(f"the path's precision overflowed or is singular. {_REMEDY}") from None
    _check_digits((diagonal * own).max(), m, log_evidence)
    return _Smoothed(m, own, cross, float(log_evidence))


def _model(
    y: ArrayLike, prior: GaussianFamily, A: ArrayLike, Q: ArrayLike, C: ArrayLike, R: ArrayLike
) -> tuple[Array, Array, Array, Array, float]:
    """A and Q, checked, and W, z and c such that log p(y | x) = c − Σ ‖zₜ − Wₜxₜ‖²/2."""
    checks.instance("prior", prior, GaussianFamily, "a Gaussian")
    y = checks.floats("y", y)
    if y.ndim not in (1, 2) or y.size == 0:
        raise ValueError(f"y must be non-empty, with a row for each time, but has shape {y.shape}.")
    y = y.reshape(len(y), -1)
    if np.isinf(y).any():
        row = np.argwhere(np.isinf(y))[0, 0]
        raise ValueError(f"y is infinite at row {row}. Mark a missing entry with NaN.")
    (n, p), d = y.shape, prior.mean.size
    A, C = _matrix("transition", A, d, d), _matrix("observation", C, p, d)
    Q = checks.symmetric("transition_covariance", _matrix("transition_covariance", Q, d, d))
    R = checks.symmetric("observation_covariance", _matrix("observation_covariance", R, p, p))
    if np.linalg.eigvalsh(Q + 1e-12 * np.diag(np.diag(Q)))[0] < -1e-14 * np.abs(Q).max():
        raise ValueError("transition_covariance must be positive semi-definite. Check its signs.")
    _factor("observation_covariance", R, "Give every observation some noise.")

    patterns = defaultdict(list)
    for t, seen in enumerate(~np.isnan(y)):
        patterns[seen.tobytes()].append(t)
    W, z, constant = np.zeros((n, p, d)), np.zeros((n, p)), 0.0
    for rows in patterns.values():
        seen = np.flatnonzero(~np.isnan(y[rows[0]]))
        if seen.size:  # Dropping entries of a Gaussian drops rows and columns of R, not of R⁻¹.
            noise, where = DensePrecision(R[np.ix_(seen, seen)]), np.ix_(np.array(rows), seen)
            W[where] = np.linalg.solve(noise.root, C[seen])
            z[where] = np.linalg.solve(noise.root, y[where].T).T
            constant -= len(rows) * (seen.size * LOG_2PI + noise.log_det()) / 2
    return A, Q, W, z, constant


def _matrix(name: str, value: ArrayLike, rows: int, columns: int) -> Array:
    matrix = checks.array(name, value)
    if matrix.ndim == 0 and rows == columns:
        return matrix * np.eye(rows)
    if np.atleast_2d(matrix).shape != (rows, columns):
        raise ValueError(
            f"{name} must have shape ({rows}, {columns}) to match y and the prior, "
            f"but has shape {matrix.shape}."
        )
    return np.atleast_2d(matrix)


def _factor(name: str, covariance: Array, remedy: str) -> DensePrecision:
    try:
        return DensePrecision(covariance)
    except DomainError:
        raise ValueError(f"{name} must be positive definite. {remedy}") from None


def _no_overflow(eta: Array) -> Array:
    if not np.isfinite(eta).all():
        raise DomainError("the likelihood overflowed.")
    return eta


def _check_digits(inflation: float, means: Array, log_evidence: float) -> None:
    """Rounding S changes Σ by about ε times the inflation, the largest SᵢᵢΣᵢᵢ."""
    if not (inflation < 1e14 and np.isfinite(means).all() and np.isfinite(log_evidence)):
        raise DomainError(f"the posterior is beyond floating point. {_REMEDY}")
    if inflation > 1e9:
        warn(
            f"the precision is nearly singular: about {16 - np.log10(inflation):.0f} digits of "
            f"the result are right. {_REMEDY}",
            RuntimeWarning,
        )
