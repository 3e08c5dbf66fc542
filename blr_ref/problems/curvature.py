"""Three curvatures of Σᵢ wᵢ ℓ(yᵢ, fᵢ). With Jᵢ = ∂fᵢ/∂θ, each is built on Σ wᵢ Jᵢᵀ Bᵢ Jᵢ.

Gauss–Newton        B = ∂²ℓ/∂f²
empirical Fisher    B = (∂ℓ/∂f)(∂ℓ/∂f)ᵀ
Hessian             Gauss–Newton + Σ w (∂ℓ/∂f) ∇²f, the model's `residual_curvature`
"""

from collections.abc import Iterator

import numpy as np

from .._base.checks import DomainError
from .._base.types import Array
from .likelihoods import Likelihood, Softmax
from .model import Model

_BLOCK = 2**19  # numbers in one working array


def output_curvature(kind: str, likelihood: Likelihood, F: Array, y: Array) -> Array:
    """B, by θ and example, from the outputs F at a stack of θ."""
    if kind != "empirical_fisher":
        return likelihood.on_stack("bend", F, y)
    slopes = likelihood.on_stack("slope", F, y)
    return slopes**2 if F.ndim == 2 else slopes[..., :, None] * slopes[..., None, :]


def pull_back(model: Model, theta: Array, X: Array, w: Array, B: Array, ndim: int) -> Array:
    """Σ w JᵀBJ, or its diagonal, with the Jacobians of a few rows at a time."""
    B, G = (B.T * w.ravel()).T, np.zeros(theta.shape * ndim)
    for rows in blocks(len(B), (B.shape[1] if B.ndim > 1 else 1) * theta.size):
        G += sandwich(model.jacobian(theta, X[rows]), B[rows], ndim)
    return G


def sandwich(J: Array, B: Array, ndim: int) -> Array:
    """Σᵢ Jᵢᵀ Bᵢ Jᵢ, or its diagonal. Each Bᵢ is a K × K matrix, or only its diagonal."""
    BJ = B @ J if B.ndim == 3 else B.reshape(len(J), -1, 1) * J
    J, BJ = J.reshape(-1, J.shape[-1]), BJ.reshape(-1, J.shape[-1])
    if ndim == 1:
        return np.einsum("ij,ij->j", J, BJ)
    G = J.T @ BJ
    return (G + G.T) / 2


def blocks(n: int, size_of_each: int) -> Iterator[slice]:
    """Split n things into runs that are small enough to work on at once."""
    size = max(1, _BLOCK // size_of_each)
    return (slice(start, start + size) for start in range(0, n, size))


def bend_roots(likelihood: Likelihood, f: Array, y: Array) -> Array:
    """R, of shape (n, K, K), such that each example's bend ∂²ℓ/∂f² is RRᵀ."""
    if type(likelihood) is Softmax and not vars(likelihood) and np.isfinite(f).all():
        return likelihood.bend_root(f)
    B = np.asarray(likelihood.bend(f, y))
    if B.ndim < 3:  # only its diagonal
        B = np.broadcast_to(B, f.shape).reshape(len(f), -1, 1) * np.eye(f[0].size)
    if not np.isfinite(B).all():
        raise DomainError("the loss's curvature is not finite. If the run diverges, lower rho.")
    values, vectors = np.linalg.eigh(B)
    if values.min() < -1e-10 * max(values.max(), 1):  # A softmax has a zero, up to rounding.
        raise DomainError(
            "the likelihood curves downward here, so its Gauss–Newton matrix is no sum of squares. "
            "Use evon, or curvature='empirical_fisher' where that is offered."
        )
    return np.asarray(vectors * np.sqrt(values.clip(0))[:, None])
