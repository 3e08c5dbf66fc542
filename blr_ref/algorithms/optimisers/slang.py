"""SLANG (Mishkin et al. 2018): the rule for a full Gaussian, cut back to low rank plus diagonal.

With S = UUᵀ + diag(s), and the data's curvature given by a factor as G = FFᵀ,

    W = (1 − ρ)UUᵀ + ρFFᵀ,    U ← the top r eigenpairs of W,
    s ← (1 − ρ)s + ρδ + diag(W − UUᵀ),    m ← m − ρS⁻¹(g + δm)

W is never formed. If F has k columns, a step takes O(d(r + k)²) time and O(d(r + k)) memory.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from ..._base import checks
from ..._base.noise import Batches
from ..._base.types import Array, Derivatives, Schedule, Seed
from ...families.diagonal import DiagonalGaussian
from ...families.low_rank import LowRankGaussian
from ...problems.data_term import DataTerm
from ...problems.examples import Examples
from ...problems.loss import Loss, finite
from ...rule.monitor import Monitor, warn_if_worse
from ..repeat import repeat
from ..result import Callback, Result
from .starting import cautious_precision, starting_mean


def slang_step(
    q: LowRankGaussian, g: Array, F: Array, prior: Derivatives, rho: float
) -> LowRankGaussian:
    """One step, from the data's gradient g and the factor F of their curvature."""
    m, U, s, r = q.mean, q.factor, q.diagonal, q.factor.shape[1]
    stack = np.hstack([np.sqrt(1 - rho) * U, np.sqrt(rho) * F])  # the rule: W = stack @ stack.T
    directions, lengths, _ = np.linalg.svd(stack, full_matrices=False)
    U, rest = np.hsplit(directions * lengths, [r])  # departure: keep r directions,
    s = (1 - rho) * s + rho * prior.curvature + (rest**2).sum(axis=1)  # and the rest's diagonal
    m = m - rho * LowRankGaussian(m, U, s).solve(g + prior.gradient)  # the rule, with the new S
    return LowRankGaussian(m, U, s)


def slang(
    loss: Loss,
    start: ArrayLike,
    *,
    steps: int,
    rho: Schedule,
    rank: int,
    batch_size: int | None = None,
    precision: ArrayLike | None = None,
    n_samples: int = 1,
    rng: Seed = None,
    records: int = 100,
    curvature: str = "empirical_fisher",
    callback: Callback | None = None,
) -> Result:
    """Learn a Gaussian with `rank` directions of correlation, at a cost linear in the parameters.

    Parameters
    ----------
    rank : int
        From 0, which is `vogn`, to the number of parameters, which is the rule for a `Gaussian`.
    curvature : "empirical_fisher", or for a `Risk` "gauss_newton"
        Both are sums of squares, with a term for each example of the minibatch and each sample.

    The other arguments are those of every optimiser; see `blr_ref.algorithms`. `rho` is at most 1,
    the precision starts at N + δ unless given, and a run cannot be resumed.

    Returns
    -------
    Result
        `q` has `mean`, `std` and ``sample(n, rng)``. Its precision is UUᵀ + diag(s), where U is
        `q.factor` and s is `q.diagonal`, and ``q.solve(v)`` is the covariance times v.

    Examples
    --------
    >>> from blr_ref import Linear, Risk
    >>> ridge = Risk(Linear(1), [1, 2, 3], [1, 3, 8], likelihood="squared")
    >>> q = slang(ridge, [0, 0], steps=50, rho=0.5, rank=2, curvature="gauss_newton", rng=0).q
    >>> (q.factor @ q.factor.T + np.diag(q.diagonal)).round(6)
    array([[15.,  6.],
           [ 6.,  4.]])
    """
    m, rank = starting_mean(loss, start), checks.count("rank", rank, 0)
    _check(loss, m, rank, curvature, precision)
    s = DiagonalGaussian(m, precision=cautious_precision(loss, m, precision)).precision
    n_samples, generator = checks.count("n_samples", n_samples, 0), checks.generator(rng)
    size, n = loss.split(m, batch_size)
    batches = map(loss.minibatch, Batches(generator, n, size))

    @np.errstate(over="ignore", invalid="ignore")
    def update(q: LowRankGaussian, rho: float) -> LowRankGaussian:
        if rho > 1:
            raise ValueError(f"rho={rho} gives the old precision a negative weight. Lower rho.")
        batch, thetas = next(batches), q.sample(n_samples, generator) if n_samples else [q.mean]
        g = finite("gradient", np.mean([batch.gradient(theta) for theta in thetas], axis=0))
        F = np.hstack([_factor(batch, theta, curvature, n / size) for theta in thetas])
        finite("curvature", (F**2).sum(axis=1))
        return slang_step(q, g, F / np.sqrt(len(thetas)), loss.prior.at(q.mean, 1), rho)

    q = LowRankGaussian(m, np.zeros((m.size, rank)), s)
    result = repeat(update, loss, q, steps, rho, records, callback, remedy=Monitor.remedy)
    warn_if_worse(loss, m, result.q.mean)
    return result


def _factor(batch: DataTerm, theta: Array, curvature: str, gain: float) -> Array:
    """F, such that FFᵀ is the batch's curvature. `gain` is N/M."""
    if curvature == "gauss_newton" and isinstance(batch, Examples):
        return _gauss_newton_factor(batch, theta)
    w = batch.w if isinstance(batch, Examples) else gain  # Each row holds w, and F needs √w.
    return batch.per_example_gradients(theta).T / np.sqrt(np.where(w, w, 1)).ravel()


def _gauss_newton_factor(batch: Examples, theta: Array) -> Array:
    """Jᵀ√(wB) for each example, side by side, where B = ∂²ℓ/∂f²."""
    f, J = batch.model.forward(theta, batch.X)[0], batch.model.jacobian(theta, batch.X)
    B = np.asarray(batch.likelihood.bend(f, batch.y))
    if B.ndim < 3:  # only its diagonal
        B = np.broadcast_to(B, f.shape).reshape(len(f), -1, 1) * np.eye(batch.n_outputs)
    values, vectors = np.linalg.eigh(finite("curvature", B))
    if values.min() < -1e-10 * max(values.max(), 1):  # A softmax has a zero, up to rounding.
        raise checks.DomainError(
            "the likelihood curves downward here, so its Gauss–Newton matrix is no sum of squares. "
            "Use curvature='empirical_fisher'."
        )
    roots = vectors * np.sqrt(batch.w.reshape(-1, 1) * values.clip(0))[:, None]
    return (roots.swapaxes(1, 2) @ J).reshape(-1, theta.size).T


def _check(loss: Loss, m: Array, rank: int, curvature: str, precision: ArrayLike | None) -> None:
    checks.choice("curvature", curvature, ("empirical_fisher", "gauss_newton"))
    if rank > m.size:
        raise ValueError(f"rank must be at most the {m.size} parameters, not {rank}.")
    if loss.prior.is_full or (
        precision is not None and checks.array("precision", precision).ndim > 1
    ):
        raise ValueError(
            "slang holds no d × d matrix, so precision and the loss's prior must be diagonal. "
            "For a full matrix, run learn on a Gaussian."
        )
    if not isinstance(loss.data_term, Examples):
        if curvature == "gauss_newton":
            raise ValueError(
                "curvature='gauss_newton' needs a model's Jacobians, as slang holds no d × d "
                "matrix. Pass a Risk with no overrides, or use curvature='empirical_fisher'."
            )
        loss.data_term.check_rows(m, "slang")
