"""Laplace's approximation as the rule's fixed point, for a full Gaussian and the delta method.

    S ← (1 − ρ)S + ρ∇²ℓ(m),    m ← m − ρS⁻¹∇ℓ(m)

stands still exactly when ∇ℓ(m) = 0 and S = ∇²ℓ(m).
"""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ..._base import checks
from ..._base.checks import DomainError
from ..._base.sizes import check_square
from ..._base.types import Array
from ..._base.warnings import warn
from ...families.full import Gaussian
from ...problems.examples import Examples
from ...problems.loss import Loss
from ...rule.steps import step
from ..optimisers.starting import starting_mean
from ..result import History, Result, recorded_steps

_FLAT = 1e-13  # An eigenvalue of a unit-diagonal matrix that rounding cannot tell from zero.


@dataclass(frozen=True, eq=False)
class _LaplaceResult(Result):
    """`q` and `history`, whether the run `converged`, and Laplace's estimate of log ∫ exp(−ℓ)."""

    converged: bool
    log_evidence: float


def laplace_approximation(
    loss: Loss, start: ArrayLike, *, steps: int = 200, tolerance: float = 1e-8, records: int = 100
) -> _LaplaceResult:
    """Find a mode m of exp(−ℓ), and return N(m, ∇²ℓ(m)⁻¹).

    Each step tries ρ = 1, which is Newton's method, and halves ρ until q stays in the family and
    the loss falls. One departure from the rule: before each step the precision is reset to the
    Hessian with its eigenvalues made positive. At a minimum that changes nothing.

    Parameters
    ----------
    loss : Loss, with a gradient and a Hessian
    start : vector
    steps : int
        The most steps to take. A run that has not settled by then warns.
    tolerance : float
        The distance to the mode that counts as none, in standard deviations of q.
    records : int
        How many steps the history keeps, besides the start.

    Returns
    -------
    Result
        Also with `converged`, and `log_evidence`: Laplace's estimate of log ∫ exp(−ℓ).

    Raises
    ------
    DomainError
        If the gradient vanishes at a saddle, a maximum or a flat place.

    Examples
    --------
    >>> loss = Loss(lambda t: np.exp(t) - 2 * t, lambda t: np.exp(t) - 2, np.exp)
    >>> q = laplace_approximation(loss, [-5.0]).q
    >>> q.mean.round(6), q.precision.round(6)
    (array([0.693147]), array([[2.]]))
    """
    m, steps = starting_mean(loss, start), checks.count("steps", steps)
    tolerance, records = checks.positive("tolerance", tolerance), checks.count("records", records)
    _check_hessian(loss, m.size)
    means, previous = [m], None
    for t in range(steps + 1):
        g, H = loss.gradient(m), loss.hessian(m)
        S, lowest = _made_positive(H)
        q = Gaussian(m, precision=S)
        move = q.factorised.solve(g)
        at_rest = g @ move <= tolerance**2 or (abs(move) <= 4 * np.spacing(abs(m))).all()
        if at_rest and lowest <= _FLAT:
            raise checks.failed_at(t + 1, q, _no_minimum(loss, H, lowest))
        # The gradient also fades on the way to a minimum at infinity, or to a flat one such as
        # that of θ⁴. There the precision never settles.
        converged = bool(at_rest and previous is not None and _agree(S, previous))
        if converged or t == steps:
            break
        m, previous = m + _shortened_step(loss, q, g, H), S
        means.append(m)
    if not converged:
        warn(
            f"Laplace's approximation has not converged in {steps} steps. Raise steps, and check "
            f"the loss's derivatives. It may have no curved minimum. {_more_curvature(loss)}"
        )
    recorded = recorded_steps(len(means) - 1, records)
    history = History(recorded, np.array(means)[recorded], loss)
    return _LaplaceResult(q, history, converged, float(-loss.value(m) - q.log_pdf(m)))


def _check_hessian(loss: Loss, size: int) -> None:
    instead = "or fit a q with ivon, which needs only gradients."
    check_square("the Hessian", size)
    if loss.has_kinks:
        raise ValueError(
            "the Hessian misses the kinks of a ReLU network, where its gradient jumps. "
            f"Give the model activation='tanh', {instead}"
        )
    if not loss.data_term.supplies("hessian"):
        raise ValueError(f"this needs the loss's hessian. Pass hessian= to Loss, {instead}")
    if isinstance(term := loss.data_term, Examples) and not term.likelihood.has_bend:
        raise ValueError(f"this needs the likelihood's bend. Define bend(f, y), {instead}")


def _more_curvature(loss: Loss) -> str:
    if not loss.prior_precision.any():
        return "Give the loss a prior_precision."
    return (
        "Its prior may be too weak to count beside the data, as with large columns that repeat "
        "each other. Drop one of those, standardise the columns, or raise prior_precision."
    )


def _shortened_step(loss: Loss, q: Gaussian, g: Array, H: Array) -> Array:
    """The move of the mean for the first of ρ = 1, ½, ¼, … that lowers the loss enough."""
    # Measuring θ from m keeps a short move from being rounded away in λ₁ = Sm.
    centred = q.moved_to(np.zeros(g.size))
    gradient, value, rho = centred.chain_rule(g, H), loss.value(q.mean), 1.0
    rounding = 1e-12 * (1 + abs(value))
    while rho > 0:
        with suppress(DomainError), np.errstate(all="ignore"):
            move = step(centred, gradient, rho).mean
            if loss.value(q.mean + move) <= value + 1e-4 * (g @ move) + rounding:
                return move
        rho /= 2
    return np.zeros(g.size)


def _made_positive(H: Array) -> tuple[Array, float]:
    """H with positive eigenvalues, and its lowest one, both in units that make |Hᵢᵢ| = 1."""
    scale = np.sqrt(abs(np.diag(H)))
    scale[scale == 0] = 1.0
    units = np.outer(scale, scale)
    values, vectors = np.linalg.eigh(H / units)
    if values[0] > _FLAT:
        return H, values[0]
    positive = np.maximum(abs(values), 1e-8 * max(1.0, abs(values).max()))
    return (vectors * positive) @ vectors.T * units, values[0]


def _agree(S: Array, previous: Array) -> bool:
    from scipy.linalg import eigvalsh

    return bool(abs(eigvalsh(previous, S) - 1).max() < 1e-2)


def _no_minimum(loss: Loss, H: Array, lowest: float) -> str:
    if lowest >= -_FLAT:
        return (
            "the gradient vanishes where the loss is flat in some direction, so no Gaussian has "
            f"its curvature. {_more_curvature(loss)} On a plateau, start elsewhere."
        )
    values, vectors = np.linalg.eigh(H)
    return (
        f"the gradient vanishes at a {'maximum' if values[-1] < 0 else 'saddle'}, not a minimum: "
        f"the Hessian has eigenvalue {values[0]:.3g} along "
        f"{np.array2string(vectors[:, 0], precision=3, threshold=8)}. "
        "Start a little way from here in that direction."
    )
