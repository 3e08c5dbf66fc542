"""Three curvatures of Σᵢ wᵢ ℓ(yᵢ, fᵢ). With Jᵢ = ∂fᵢ/∂θ, each is built on Σ Jᵢᵀ Bᵢ Jᵢ.

Gauss–Newton        B = w ∂²ℓ/∂f²
empirical Fisher    B = w (∂ℓ/∂f)(∂ℓ/∂f)ᵀ
Hessian             Gauss–Newton + Σ w (∂ℓ/∂f) ∇²f, the model's own bending
"""

from collections.abc import Iterator

import numpy as np

from .._base.types import Array

_BLOCK = 2**19  # numbers in one working array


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
