"""What these optimisers share: the factors L = Σ GGᵀ and R = Σ GᵀG of each matrix's gradient G.

If the second moment of the flat gradient is a Kronecker product, it is L ⊗ R/tr L (lesson 53). So
their eigenvectors are the axes in which its entries are uncorrelated.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np

from ..._base import checks
from ..._base.matrices import Shapes, split
from ..._base.types import Array
from ...families.kronecker import Basis
from ...problems.loss import Loss, finite
from ...problems.risk import Risk
from ..optimisers.starting import Start, first_mean
from ..result import Result

Factors = tuple[tuple[Array, Array], ...]
_LONGEST = 4096  # side of a matrix. Its factor's eigenvectors then take some ten seconds.


def shapes_of(loss: Loss, start: Start, shapes: Shapes | None, factored: bool = True) -> Shapes:
    """Those given, or a resumed run's, or the model's. Without a model, θ is one column."""
    size = first_mean(loss, start).size
    earlier = start.progress.optimiser if isinstance(start, Result) and start.progress else None
    kept = getattr(earlier, "shapes", None)
    if shapes is None:
        shapes = kept or (loss.model.matrix_shapes if isinstance(loss, Risk) else [(size, 1)])
    table = np.array(shapes, object)
    pairs = table.tolist() if table.shape[1:] == (2,) else []
    side = partial(checks.count, "each side in shapes")
    sides = tuple((side(a), side(b)) for a, b in pairs)
    if sum(a * b for a, b in sides) != size:
        raise ValueError(
            f"shapes must be a list of pairs (rows, columns) that hold the {size} parameters, as "
            f"in [({size}, 1)], and not {shapes!r}."
        )
    if factored and kept and sides != kept:
        raise ValueError(
            f"shapes must stay {list(kept)}, for which start holds its factors. Pass start.q.mean "
            "to begin afresh from there."
        )
    if factored and table.max() > _LONGEST:
        raise ValueError(
            f"a weight matrix has a side of {table.max():,}, and its factor would be that squared. "
            f"The limit is {_LONGEST:,}. Use ivon, or cut it into blocks of rows with shapes=, "
            "which all but kfac take."
        )
    return sides


def require_diagonal_prior(loss: Loss) -> None:
    if loss.prior.is_full:
        raise ValueError(
            "this optimiser holds no d × d matrix, so the loss's prior must be diagonal. For a "
            "full one, run learn on a Gaussian."
        )


def zeros(shapes: Shapes) -> Factors:
    return tuple((np.zeros((a, a)), np.zeros((b, b))) for a, b in shapes)


def products(gradients: Sequence[Array], shapes: Shapes) -> Factors:
    """GGᵀ and GᵀG, averaged over some gradients."""
    stacks = split(finite("gradient", np.array(gradients)) / np.sqrt(len(gradients)), shapes)
    sides = ((np.hstack([*G]), np.vstack([*G])) for G in stacks)
    return tuple((wide @ wide.T, tall.T @ tall) for wide, tall in sides)


def blend(old: Factors, kept: float, new: Factors, rate: float) -> Factors:
    pairs = zip(old, new, strict=True)
    return tuple((kept * L + rate * A, kept * R + rate * B) for (L, R), (A, B) in pairs)


def eigen(factors: Factors) -> tuple[Basis, list[Array]]:
    """The factors' eigenvectors, the largest first, and their eigenvalues' products αᵢβⱼ."""
    axes, values = [], []
    for pair in factors:
        (alpha, U), (beta, V) = (np.linalg.eigh(-finite("curvature", F)) for F in pair)
        axes.append((U, V))
        values.append(np.outer(abs(alpha), abs(beta)))
    return Basis(tuple(axes)), values


def power_step(basis: Basis, factors: Factors) -> Basis:
    """U ← qr(LU) and V ← qr(RV), which turn the axes towards the eigenvectors."""
    pairs = zip(basis.axes, factors, strict=True)
    return Basis(
        tuple((np.linalg.qr(L @ U)[0], np.linalg.qr(R @ V)[0]) for (U, V), (L, R) in pairs)
    )
