"""The natural gradient by its definition (the report, eq. 4).

    F⁻¹ ∇_λ E[ℓ] = Cov[T]⁻¹ Cov[T, ℓ],    as ∇_λ E[ℓ] = E[ℓ ∇_λ log q] = Cov[T, ℓ]

That is the slope of the least-squares fit of ℓ on T. Fitting it on the points themselves leaves
only the residual as noise, so a conjugate loss is exact (Salimans & Knowles 2013). This route asks
the loss only for values. It checks the identities of `natural_gradient`, and serves the families
that have none.
"""

from collections.abc import Iterator

import numpy as np
import scipy.linalg

from .._base import checks
from .._base.types import Array
from ..families.base import ExponentialFamily
from ..problems.loss import Loss, check_fits, finite
from .expectations import Expectation, MonteCarlo, check_expectation, gauss_hermite

Rows = Iterator[tuple[Array, Array, Array]]  # blocks of regressors z, weights w and targets y


def natural_gradient_via_fisher(
    q: ExponentialFamily, loss: Loss, *, expectation: Expectation | None = None, n_points: int = 20
) -> Array:
    """Compute F⁻¹ ∇_λ E_q[ℓ] from the loss's values alone, to check `natural_gradient`.

    Parameters
    ----------
    q : any exponential family
    loss : Loss
    expectation : monte_carlo(...) or gauss_hermite(...), optional
        Sample beyond a few dimensions. For k natural parameters, n samples take time nk². The
        error falls as 1/√n, and is in proportion to the part of ℓ that is not linear in T. For
        a Gaussian, antithetic samples lower it further.
    n_points : int
        Without an `expectation`, the points of quadrature along each axis.

    Returns
    -------
    vector
        Laid out like ``q.natural_params``.

    Raises
    ------
    ValueError
        If the points are too few to tell the statistics apart, or F is singular.

    Examples
    --------
    >>> from blr_ref import Gaussian, Loss, monte_carlo
    >>> q, bowl = Gaussian([1.0], precision=5.0), Loss(lambda t: (t - 3) ** 2)
    >>> natural_gradient_via_fisher(q, bowl, expectation=monte_carlo(10, rng=0)).round(10)
    array([-6.,  1.])
    """
    checks.instance("q", q, ExponentialFamily, "an exponential family")
    check_fits(loss, "q", q.mean.size)
    if expectation is None:
        expectation = gauss_hermite(checks.count("n_points", n_points, 3))
    elif n_points != 20:
        raise ValueError("n_points sets the default expectation. Pass only one of the two.")
    check_expectation(expectation)
    return regress(q, loss, expectation)


def regress(
    q: ExponentialFamily, loss: Loss, expectation: Expectation, guess: Array | None = None
) -> Array:
    """The slope of ℓ on T. Given a `guess` of it, even samples too few for a fit will do."""
    blocks, mu, W = _points(q, expectation), q.expectation_params, _whitening(q.fisher())
    k, n, sampled = mu.size, sum(len(w) for _, w in blocks), isinstance(expectation, MonteCarlo)
    T, slope = q.sufficient_statistics, np.zeros(k) if guess is None else guess
    ys = [finite("value", loss.values(thetas)) - T(thetas) @ slope for thetas, _ in blocks]
    mean = sum(w @ y for (_, w), y in zip(blocks, ys, strict=True))

    def rows() -> Rows:  # z = (1, Wᵀ(T − μ)), for which E[zzᵀ] = I
        for (thetas, w), y in zip(blocks, ys, strict=True):
            yield np.c_[np.ones(len(w)), (T(thetas) - mu) @ W], w, y - mean

    used = 1 if sampled and n < 2 * (k + 1) else k + 1  # So few can fit only a constant.
    fit, inverse, rank = least_squares((z[:, :used], w, y) for z, w, y in rows())
    if rank <= k and (guess is None or not sampled or n < 2):
        raise ValueError(
            f"expectation has too few distinct points to fit the loss on q's {k} statistics. Pass "
            f"expectation=monte_carlo(n_samples, rng) with at least {2 * (k + 1)} samples, and "
            "enough to draw q's rare states; or gauss_hermite(n_points) with more points."
        )
    return slope + W @ (_unbiased(fit, inverse, rows(), k) if sampled else fit)[1:]


def least_squares(rows: Rows) -> tuple[Array, Array, int]:
    """The fit of y on z with weights w; and the pseudo-inverse of Σ w zzᵀ, and its rank."""
    zz = zy = np.zeros(())
    for z, w, y in rows:
        zz, zy = zz + z.T * w @ z, zy + (w * y) @ z
    inverse, rank = scipy.linalg.pinvh(zz, rtol=1e-11, return_rank=True)
    return inverse @ zy, inverse, rank


def _unbiased(fit: Array, inverse: Array, rows: Rows, k: int) -> Array:
    """Remove a fit's bias, of order 1/n, which would move the rule's fixed point.

    Each sample estimates E[zy] with the fit to the others as a control variate. Its leverage gives
    that fit. A sample that is the only one of its kind has none, and keeps its share of the bias.

    A step moves log q at a sample by ρw|z|² times its error, and |z|² averages k + 1. At a state
    of probability p it can be 1/p, and one lucky draw would wreck q. So that gain is truncated, as
    importance weights are, at a level that ever fewer samples reach as n grows.
    """
    used, total = slice(fit.size), np.pad(fit, (0, k + 1 - fit.size))
    for z, w, y in rows:
        pulls = w[:, None] * z[:, used] @ inverse
        rest = 1 - (pulls * z[:, used]).sum(axis=1)
        errors = w * (y - z[:, used] @ fit) / np.where(rest > 1e-6, rest, np.inf)
        errors /= np.maximum(1, w * (z * z).sum(axis=1) / (3 * np.maximum(1, w * (k + 1))))
        total += errors @ z
        total[used] -= errors @ pulls
    return total


def _points(q: ExponentialFamily, expectation: Expectation) -> list[tuple[Array, Array]]:
    try:
        return list(expectation(q))
    except NotImplementedError as error:
        lacks, other = "quadrature", "monte_carlo(n_samples, rng)"
        if isinstance(expectation, MonteCarlo):
            lacks, other = "sample", "gauss_hermite(n_points)"
        raise ValueError(f"q has no {lacks}. Write it, or pass expectation={other}.") from error


def _whitening(fisher: Array) -> Array:
    """W, such that WWᵀ = F⁻¹."""
    scale = np.sqrt(np.diag(fisher))
    if (scale > 0).all() and np.isfinite(fisher).all():
        values, vectors = np.linalg.eigh(fisher / np.outer(scale, scale))
        if values[0] > 1e-12 * values[-1]:
            return vectors / np.sqrt(values) / scale[:, None]
    raise checks.DomainError(
        "the Fisher matrix of q is singular to working precision, as when q is nearly certain, or "
        "its mean lies very many standard deviations from zero. Widen q, or shift θ towards zero. "
        "If a run has led here, take shorter steps or more samples."
    )
