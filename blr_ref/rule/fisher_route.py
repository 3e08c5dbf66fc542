"""The natural gradient by its definition (the report, eq. 4).

    F⁻¹ ∇_λ E[ℓ] = Cov[T]⁻¹ Cov[T, ℓ],    as ∇_λ E[ℓ] = E[ℓ ∇_λ log q] = Cov[T, ℓ]

That is the slope of the least-squares fit of ℓ on T. Fitting it on the points themselves leaves
only the residual as noise, so a conjugate loss is exact (Salimans & Knowles 2013). This route asks
the loss only for values. It checks the identities of `natural_gradient`, and serves the families
that have none.
"""

import numpy as np

from .._base import checks
from .._base.types import Array
from ..families.base import ExponentialFamily
from ..problems.loss import Loss, check_fits, finite
from .expectations import Expectation, MonteCarlo, check_expectation, gauss_hermite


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
    k, sampled = mu.size, isinstance(expectation, MonteCarlo)
    is_few = sampled and sum(len(w) for _, w in blocks) < 2 * (k + 1)
    fitted = slice(1 if is_few else k + 1)  # A fit to so few would be wild, so fit only a constant.
    slope = np.zeros(k) if guess is None else guess

    def regressors(thetas: Array) -> Array:  # z = (1, F^(−1/2)(T − μ)), for which E[zzᵀ] = I
        return np.c_[np.ones(len(thetas)), (q.sufficient_statistics(thetas) - mu) @ W]

    ys = [finite("value", loss.values(x)) - q.sufficient_statistics(x) @ slope for x, _ in blocks]
    mean = sum(w @ y for (_, w), y in zip(blocks, ys, strict=True))
    data = [(thetas, w, y - mean) for (thetas, w), y in zip(blocks, ys, strict=True)]
    zz, zy = np.zeros((k + 1, k + 1))[fitted, fitted], np.zeros(k + 1)[fitted]
    for thetas, w, y in data:
        z = regressors(thetas)[:, fitted]
        zz, zy = zz + z.T * w @ z, zy + (w * y) @ z
    values, vectors = np.linalg.eigh(zz)
    seen = values > 1e-11 * values.max()
    if seen.sum() <= k and (guess is None or not sampled or len(ys[0]) < 2):
        raise ValueError(
            f"expectation has too few distinct points to fit the loss on q's {k} statistics. Pass "
            f"expectation=monte_carlo(n_samples, rng) with at least {2 * (k + 1)} samples, and "
            "enough to draw q's rare states; or gauss_hermite(n_points) with more points."
        )
    inverse = vectors[:, seen] / values[seen] @ vectors[:, seen].T
    fit, total = inverse @ zy, np.zeros(k + 1)
    # A fit to n samples has a bias of order 1/n, which would move the rule's fixed point. So give
    # each sample the fit to the others as a control variate. Its leverage tells us that fit.
    for thetas, w, y in data if sampled else ():
        z = regressors(thetas)
        pulls = w[:, None] * z[:, fitted] @ inverse
        rest = 1 - (pulls * z[:, fitted]).sum(axis=1)  # 0 if no other sample is of its kind
        errors = w * (y - z[:, fitted] @ fit) / np.where(rest > 1e-6, rest, np.inf)
        total += errors @ z
        total[fitted] -= errors @ pulls
    total[fitted] += fit
    return slope + W @ total[1:]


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
        "its mean lies very many standard deviations from zero. Widen q, or shift θ towards zero."
    )
