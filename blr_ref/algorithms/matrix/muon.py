"""Muon (Jordan et al. 2024): momentum, with each layer's step made nearly orthogonal (lesson 53).

    u ← β₁u + (1 − β₁)G,    M ← M − ρ PQᵀ,    where the momentum is P diag(σ) Qᵀ

PQᵀ is Shampoo's step with no memory. No precision is kept, so q's is only the one that was given.
"""

from dataclasses import dataclass
from typing import NamedTuple, Unpack

import numpy as np

from ..._base.matrices import Shapes, join, split
from ..._base.types import Array
from ...families.diagonal import DiagonalGaussian
from ...problems.loss import Loss
from ..optimisers.base import Estimate, Optimiser
from ..optimisers.run import Options, Start, named, run
from ..result import Result
from .factors import shapes_of


class MuonState(NamedTuple):
    t: int
    mean: Array
    precision: Array
    momentum: Array


@dataclass(frozen=True)
class Muon(Optimiser[MuonState]):
    shapes: Shapes
    beta1: float
    family = DiagonalGaussian
    curvature = "squared_gradient"

    def init(self, mean: Array, precision: Array) -> MuonState:
        return MuonState(0, mean, precision, np.zeros_like(mean))

    def update(self, state: MuonState, data: Estimate, prior: Estimate, rho: float) -> MuonState:
        (t, m, s, u), g, beta = state, data.gradient + prior.gradient, self.beta1
        u = beta * u + (1 - beta) * g  # departure: Nesterov's momentum, with bias corrections
        ahead = beta * u / (1 - beta ** (t + 2)) + (1 - beta) * g / (1 - beta ** (t + 1))
        steps = [  # departure: in place of S⁻¹g, a step whose size ignores the gradient's
            orthogonalised(G) * np.sqrt(max(1, G.shape[1] / len(G)))
            for G in split(ahead, self.shapes)
        ]
        return MuonState(t + 1, m - rho * join(steps), s, u)


def orthogonalised(G: Array) -> Array:
    """Five Newton–Schulz steps, which take the larger singular values to between 0.7 and 1.2."""
    if len(G) > G.shape[1]:
        return orthogonalised(G.T).T
    X = G / (np.linalg.norm(G) + 1e-8)
    for _ in range(5):
        A = X @ X.T
        X = 3.4445 * X + (2.0315 * A @ A - 4.7750 * A) @ X
    return X


@named()
def muon(
    loss: Loss, start: Start, *, beta1: float = 0.95, shapes: Shapes | None = None,
    **options: Unpack[Options],
) -> Result:  # fmt: skip
    """Step by a nearly orthogonal matrix in each layer (Jordan et al. 2024).

    The steps do not shrink near a minimum, so let `rho` fall towards the end.

    Parameters
    ----------
    beta1 : float
        The share of momentum kept in each step.
    shapes
        As for `evon`.

    Returns
    -------
    Result
        `q` is no posterior.

    Examples
    --------
    >>> from blr_ref import Linear, Risk
    >>> ridge = Risk(Linear(1), [1, 2, 3], [1, 3, 8], likelihood="squared")
    >>> print(muon(ridge, [0, 0], steps=500, rho=lambda t: 0.05 * (1 - t / 500)).q.mean[0].round(1))
    2.2
    """
    return run(Muon(shapes_of(loss, start, shapes, factored=False), beta1), loss, start, **options)
