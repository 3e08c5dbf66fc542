"""The natural gradient by its definition (the report, eq. 4).

    F⁻¹ ∇_λ E[ℓ],    where ∇_λ E[ℓ] = E[ℓ ∇_λ log q] = Cov[T, ℓ]

This route asks the loss only for values, so it shares no derivative with `natural_gradient`.
It is slow, and exists to check that one.
"""

import numpy as np
import scipy.linalg

from .._base import checks
from .._base.types import Array
from ..families.base import ExponentialFamily
from ..problems.loss import Loss, check_fits, finite
from .expectations import gauss_hermite


def natural_gradient_via_fisher(q: ExponentialFamily, loss: Loss, *, n_points: int = 20) -> Array:
    """Compute F⁻¹ ∇_λ E_q[ℓ] by quadrature, with n_points along each axis.

    Examples
    --------
    >>> from blr_ref import Gaussian, Loss
    >>> bowl = Loss(lambda t: (t - 3) ** 2)
    >>> natural_gradient_via_fisher(Gaussian([1.0], precision=5.0), bowl).round(10)
    array([-6.,  1.])
    """
    checks.instance("q", q, ExponentialFamily, "an exponential family")
    check_fits(loss, "q", q.mean.size)
    blocks = list(gauss_hermite(checks.count("n_points", n_points, 3))(q))
    values = [finite("value", loss.values(thetas)) for thetas, _ in blocks]
    mean = sum(weights @ value for (_, weights), value in zip(blocks, values, strict=True))
    mu = q.expectation_params
    gradient = sum(
        (weights * (value - mean)) @ (q.sufficient_statistics(thetas) - mu)
        for (thetas, weights), value in zip(blocks, values, strict=True)
    )
    return _solve_fisher(q.fisher(), np.asarray(gradient))


def _solve_fisher(fisher: Array, gradient: Array) -> Array:
    scale = np.sqrt(np.diag(fisher))
    if (scale > 0).all():
        correlation = fisher / np.outer(scale, scale)
        if np.linalg.cond(correlation) < 1e12:
            return scipy.linalg.solve(correlation, gradient / scale, assume_a="pos") / scale
    raise ValueError(
        "the Fisher matrix of q is singular to working precision, as when a mean lies very many "
        "standard deviations from zero. Use natural_gradient, which never inverts it."
    )
