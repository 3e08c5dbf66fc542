"""The noise scale of SGD (Smith and Le, 2018), and the spread that it gives the iterates.

    g = ε (N/M − 1) / (1 − β₁)

ε is the learning rate on the MEAN loss, which is N · rho / precision for our optimisers. Each batch
of M is a fresh draw without replacement. See derivations/38-sgd-noise.md.
"""

import numpy as np
from numpy.typing import ArrayLike

from .._base import checks
from .._base.types import Array


def noise_scale(rate: float, *, n_examples: int, batch_size: int, beta1: float = 0.0) -> float:
    """g = ε (N/M − 1)/(1 − β₁). At small rates, runs of equal g fluctuate alike.

    With momentum, Smith and Le give only the form for M ≪ N, which is εN/(M (1 − β₁)).

    Parameters
    ----------
    rate, n_examples, batch_size, beta1
        ε, the learning rate on the mean loss; N; M; and the momentum β₁.

    Returns
    -------
    float, g

    Examples
    --------
    >>> noise_scale(0.5, n_examples=100, batch_size=20)
    2.0
    >>> noise_scale(0.5, n_examples=100, batch_size=20, beta1=0.75)
    8.0
    >>> noise_scale(0.5, n_examples=100, batch_size=100)
    0.0
    """
    n = checks.count("n_examples", n_examples)
    excess = n / checks.batch_size(batch_size, n) - 1
    return checks.positive("rate", rate) * excess / (1 - checks.decay("beta1", beta1))


def sgd_covariance(
    hessian: ArrayLike, gradients: ArrayLike, rate: float, *, batch_size: int, beta1: float = 0.0
) -> Array:
    """The stationary covariance C of SGD's iterates about the minimum of a quadratic.

    As ε → 0 it solves HC + CH = gΣ/N, with Σ the covariance of one example's gradient. The result
    is exact at any stable rate if all examples share one Hessian. Otherwise Σ grows away from the
    minimum, which matters little while the iterates stay close.

    Parameters
    ----------
    hessian : matrix
        H, the Hessian of the mean loss: that of a `Risk`, divided by N.
    gradients : array, one row for each of the N examples
        Their gradients at the minimum.
    rate, batch_size, beta1
        ε, M and the momentum, as for `noise_scale`.

    Returns
    -------
    matrix, C

    Examples
    --------
    >>> sgd_covariance([[1.0]], [[-1.0], [1.0]], 0.4, batch_size=1)  # ε/(2 − ε)
    array([[0.25]])
    """
    H, gradients = checks.array("hessian", hessian), checks.array("gradients", gradients)
    if gradients.ndim != 2 or len(gradients) < 2 or H.shape != gradients.shape[1:] * 2:
        raise ValueError(
            "gradients must have a row for each of two or more examples, and hessian a row and a "
            f"column for each of its columns, but their shapes are {gradients.shape} and {H.shape}."
        )
    n = len(gradients)
    g = noise_scale(rate, n_examples=n, batch_size=batch_size, beta1=beta1)
    h, axes = np.linalg.eigh(checks.symmetric("hessian", H))
    if h[0] <= len(h) * np.finfo(float).eps * h[-1]:
        raise checks.DomainError(
            f"hessian is not positive definite (smallest eigenvalue {h[0]:.3g}), so nothing holds "
            "the iterates near this point. Evaluate it at a minimum, or add a prior."
        )
    if rate >= (limit := 2 * (1 + beta1) / h[-1]):
        raise checks.DomainError(f"SGD is unstable at rate={rate}. Lower it below {limit:.3g}.")

    sigma = np.atleast_2d(np.cov(gradients @ axes, rowvar=False))
    a, b = h[:, None], h[None, :]
    finite_step = rate * (beta1 * (a - b) ** 2 / (1 - beta1) ** 2 - a * b) / (1 + beta1)
    return axes @ (g * sigma / n / (a + b + finite_step)) @ axes.T
