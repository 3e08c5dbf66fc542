"""What the families over positive quantities share: domains, quadrature and the map μ → λ."""

from collections.abc import Callable

import numpy as np
import scipy
from numpy.typing import ArrayLike

from .._base import checks
from .._base.checks import DomainError
from .._base.types import Array, Real

TINY = float(np.finfo(float).tiny)  # stands for a positive number that would underflow to zero


def positive_vectors(**named: ArrayLike) -> list[Array]:
    """Read-only vectors of one length. A number is repeated to that length."""
    vectors = [checks.vector(name, value) for name, value in named.items()]
    for name, values in zip(named, vectors, strict=True):
        if values.min() <= 0:
            raise DomainError(
                f"{name} must be positive, but entry {values.argmin()} is {values.min():.3g}."
            )
    sizes = [values.size for values in vectors]
    if len(set(sizes) - {1}) > 1:
        raise ValueError(f"{' and '.join(named)} must have one length, but have {sizes}.")
    return [checks.frozen(np.full(max(sizes), values)) for values in vectors]


def check_support(inside: ArrayLike, wanted: str) -> None:
    if not np.all(inside):
        raise ValueError(f"theta must {wanted}, as the family has no mass elsewhere.")


def trigamma(x: ArrayLike) -> Array:
    """ψ′(x)."""
    return scipy.special.zeta(2, x)


def solve_increasing(f: Callable[[Array], Array], target: Real) -> Array:
    """The x > 0 with f(x) = target, entry by entry, by bisection of log x."""
    log_x = np.zeros(np.shape(target))
    for halving in range(58):
        log_x += np.where(f(np.exp(log_x)) < target, 16.0, -16.0) / 2**halving
    if np.abs(log_x).max() > 30:
        raise DomainError("mu lies too near the edge of its domain to invert. Work with lam.")
    return np.exp(log_x)


# Gauss–Laguerre and Gauss–Jacobi rules converge slowly on the statistic log θ. As a function of a
# standard normal z with the same quantile it is smooth, so we carry Gauss–Hermite nodes across.


def normal_rule(n_points: int) -> tuple[Array, Array]:
    nodes, weights = scipy.special.roots_hermitenorm(n_points)
    keep = np.abs(nodes) < 10  # The rest weigh less than 1e-22.
    return nodes[keep], weights[keep] / weights.sum()


def gamma_rule(shape: float, n_points: int) -> tuple[Array, Array]:
    """Nodes and weights for Gamma(shape, 1)."""
    z, weights = normal_rule(n_points)
    tail = scipy.special.ndtr(-np.abs(z))
    low, high = scipy.special.gammaincinv(shape, tail), scipy.special.gammainccinv(shape, tail)
    return np.maximum(np.where(z < 0, low, high), TINY), weights


def beta_rule(a: float, b: float, n_points: int) -> tuple[Array, Array]:
    """Rows (θ, 1 − θ), each entry to full precision, and weights for Beta(a, b)."""
    z, weights = normal_rule(n_points)
    tail = scipy.special.ndtr(-np.abs(z))
    low, high = scipy.special.betaincinv, scipy.special.betainccinv
    theta = np.where(z < 0, low(a, b, tail), high(a, b, tail))
    rest = np.where(z < 0, high(b, a, tail), low(b, a, tail))
    return np.maximum(np.column_stack([theta, rest]), TINY), weights
