"""The data term of a model on examples: Σᵢ wᵢ ℓ(yᵢ, fᵢ), where fᵢ = f_θ(xᵢ) + oᵢ.

The chain rule joins the two parts. The likelihood gives ∂ℓ/∂f, its `slope`, and ∂²ℓ/∂f², its
`bend`. The model carries them back to θ through its Jacobian J = ∂f/∂θ:

    gradient = Σ w Jᵀ ∂ℓ/∂f,    Hessian = Σ w Jᵀ (∂²ℓ/∂f²) J + Σ w (∂ℓ/∂f) ∇²f

The first sum of the Hessian is the Gauss–Newton matrix, and the second the residual curvature.
"""

from dataclasses import dataclass

import numpy as np

from .._base.types import Array, Indices
from .curvature import blocks, output_curvature, pull_back
from .likelihoods import Likelihood
from .model import Model, Tape
from .stacks import OnStacks, ignore_overflow


@dataclass(eq=False)
class Examples(OnStacks):
    model: Model
    likelihood: Likelihood
    X: Array
    y: Array
    w: Array  # of shape (n,) for one output and otherwise (n, 1), so that it multiplies f's rows
    n_outputs: int
    offset: Array | None = None  # o, shaped like f

    def forward(self, theta: Array) -> tuple[Array, Tape]:
        f, tape = self.model.forward(theta, self.X)
        return f if self.offset is None else f + self.offset, tape

    @ignore_overflow
    def gradient(self, theta: Array) -> Array:
        f, tape = self.forward(theta)
        return self.model.backward(theta, tape, self.w * self.likelihood.slope(f, self.y))

    @ignore_overflow
    def per_example_gradients(self, theta: Array) -> Array:
        f, _ = self.forward(theta)
        slopes = (self.w * self.likelihood.slope(f, self.y)).reshape(len(f), 1, -1)
        pieces = blocks(len(f), self.n_outputs * theta.size)
        return np.vstack(
            [(slopes[k] @ self.model.jacobian(theta, self.X[k]))[:, 0] for k in pieces]
        )

    @ignore_overflow
    def curvature(self, kind: str, theta: Array, ndim: int) -> Array:
        f, _ = self.forward(theta)
        [B] = output_curvature(kind, self.likelihood, f[None], self.y)
        G = pull_back(self.model, theta, self.X, self.w, B, ndim)  # Σ w JᵀBJ
        if kind == "hessian" and not self.model.is_linear:
            slopes = self.w * self.likelihood.slope(f, self.y)
            G += self.model.residual_curvature(theta, self.X, slopes, ndim)
        return G

    def batch(self, rows: Indices) -> "Examples":
        """M of the N examples, weighted by N/M to stand for them all."""
        X, y, w = self.X[rows], self.y[rows], self.w[rows] * (len(self.X) / len(rows))
        offset = None if self.offset is None else self.offset[rows]
        return Examples(self.model, self.likelihood, X, y, w, self.n_outputs, offset)

    def count(self, theta: Array) -> int:
        return len(self.X)
