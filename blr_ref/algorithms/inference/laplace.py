"""Laplace's approximation as the rule's fixed point, for a full Gaussian and the delta method.

    S ← (1 − ρ)S + ρ∇²ℓ(m),    m ← m − ρS⁻¹∇ℓ(m)

stands still exactly when ∇ℓ(m) = 0 and S = ∇²ℓ(m).
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ..._base import checks
from ..._base.sizes import check_square
from ..._base.types import Array
from ...families.full import Gaussian
from ...problems.examples import Examples
from ...problems.loss import Loss
from ...rule.converge import converge
from ...rule.mode import AtMean, Mode
from ...rule.monitor import unsettled
from ...rule.stopping import Limits
from ..optimisers.starting import starting_mean
from ..result import History, Result, recorded_steps

_FLAT = 1e-13  # An eigenvalue of a unit-diagonal matrix that rounding cannot tell from zero.


@dataclass(frozen=True, eq=False)
class _LaplaceResult(Result):
    """`q` and `history`, whether the run `converged`, and Laplace's estimate of log ∫ exp(−ℓ)."""

    converged: bool
    log_evidence: float


def laplace_approximation(
    loss: Loss,
    start: ArrayLike,
    *,
    steps: int | None = None,
    tolerance: float = 1e-8,
    records: int = 100,
) -> _LaplaceResult:
    """Find a mode m of exp(−ℓ), and return N(m, ∇²ℓ(m)⁻¹).

    Each step tries ρ = 1, which is Newton's method, and halves ρ until q stays in the family and
    the loss falls. Where the Hessian is not positive definite, it is raised to a quarter of the
    precision. At a minimum that changes nothing.

    Parameters
    ----------
    loss : Loss, with a gradient and a Hessian
    start : vector
    steps : int, optional
        The most steps to take; a run that has not settled by then warns. By default it must settle
        within 1,000.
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
        If the gradient vanishes at a saddle, a maximum or a flat place, or no minimum is found.

    Examples
    --------
    >>> loss = Loss(lambda t: np.exp(t) - 2 * t, lambda t: np.exp(t) - 2, np.exp)
    >>> q = laplace_approximation(loss, [-5.0]).q
    >>> q.mean.round(6), q.precision.round(6)
    (array([0.693147]), array([[2.]]))
    """
    m, most = starting_mean(loss, start), 1000 if steps is None else checks.count("steps", steps)
    tolerance, records = checks.positive("tolerance", tolerance), checks.count("records", records)
    _check_hessian(loss, m.size)
    # The gradient also fades on the way to a minimum at infinity, or to a flat one such as that of
    # θ⁴. There the precision never settles, so start it away from the Hessian and see it agree.
    scale = abs(loss.hessian(m).diagonal())
    first, means = Gaussian(m, precision=2 * np.where(scale, scale, 1.0)), [m]
    hessian = AtMean(lambda q, loss: loss.data_term.curvature("hessian", q.mean, 2))
    limits = Limits(tolerance**2 / 2, most, shortest=1e-100, regrowth=np.inf)
    end, converged = converge(
        Mode(first, loss, hessian, agreement=1e-2),
        limits,
        record=lambda now: means.append(now.q.mean),
    )
    q, (g, _, newton, _), H = end.laplace, end.direction, loss.hessian(m := end.q.mean)
    if abs(g @ newton) <= tolerance**2 and (lowest := _lowest_curvature(H)) <= _FLAT:
        raise checks.failed_at(len(means), q, _no_minimum(loss, H, lowest))
    if not converged:
        unsettled(
            f"Laplace's approximation has not converged in {len(means) - 1} steps. Raise steps, "
            f"and check the loss's derivatives. It may have no curved minimum. "
            f"{_more_curvature(loss)}",
            len(means) - 1, q, asked=steps is not None,
        )  # fmt: skip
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


def _lowest_curvature(H: Array) -> float:
    """H's lowest eigenvalue, in units that make |Hᵢᵢ| = 1."""
    scale = np.sqrt(abs(np.diag(H)))
    scale[scale == 0] = 1.0
    return float(np.linalg.eigvalsh(H / np.outer(scale, scale))[0])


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
