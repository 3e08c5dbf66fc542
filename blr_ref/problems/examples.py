"""The data term of a model on examples, Σᵢ wᵢ ℓ(yᵢ, f_θ(xᵢ)), and its derivatives.

The chain rule joins the two parts: the likelihood gives ∂ℓ/∂f, and the model carries it back to θ.
`curvature` has the second derivatives' formulas.
"""

from dataclasses import dataclass

import numpy as np

from .._base.types import Array, Derivatives, Function, Indices
from .curvature import blocks, sandwich
from .data_term import DataTerm
from .likelihoods import Likelihood
from .model import Model

quietly = np.errstate(all="ignore")  # Every caller checks the result.


@dataclass(eq=False)
class Examples(DataTerm):
    model: Model
    likelihood: Likelihood
    X: Array
    y: Array
    w: Array  # of shape (n,) for one output and otherwise (n, 1), so that it multiplies f's rows
    n_outputs: int

    @quietly
    def gradient(self, theta: Array) -> Array:
        f, tape = self.model.forward(theta, self.X)
        return self.model.backward(theta, tape, self.w * self.likelihood.slope(f, self.y))

    @quietly
    def values(self, thetas: Array) -> Array:
        parts = []
        for some in blocks(len(thetas), len(self.X) * self.n_outputs):
            F = self.model.outputs(thetas[some], self.X)
            losses = self._each(self.likelihood.value, F).reshape(len(F), len(self.X), -1)
            parts.append(losses.sum(axis=2) @ self.w.ravel())
        return np.concatenate(parts)

    @quietly
    def per_example_gradients(self, theta: Array) -> Array:
        f, _ = self.model.forward(theta, self.X)
        slopes = (self.w * self.likelihood.slope(f, self.y)).reshape(len(f), 1, -1)
        pieces = blocks(len(f), self.n_outputs * theta.size)
        return np.vstack(
            [(slopes[k] @ self.model.jacobian(theta, self.X[k]))[:, 0] for k in pieces]
        )

    @quietly
    def curvature(self, kind: str, theta: Array, ndim: int) -> Array:
        f, _ = self.model.forward(theta, self.X)
        G = self._sandwiched(theta, self._fillings(kind, f[None])[0], ndim)
        if kind == "hessian" and not self.model.is_linear:
            G += self.model.bending(theta, self.X, self.w * self.likelihood.slope(f, self.y), ndim)
        return G

    def batch(self, rows: Indices) -> "Examples":
        X, y, w = self.X[rows], self.y[rows], self.w[rows] * (len(self.X) / len(rows))
        return Examples(self.model, self.likelihood, X, y, w, self.n_outputs)

    def count(self, theta: Array) -> int:
        return len(self.X)

    def average(self, thetas: Array, weights: Array, kind: str, ndim: int) -> Derivatives:
        if self.model.is_linear:
            return self._average_if_linear(thetas, weights, kind, ndim)
        return super().average(thetas, weights, kind, ndim)

    @quietly
    def _average_if_linear(
        self, thetas: Array, weights: Array, kind: str, ndim: int
    ) -> Derivatives:
        """J is the same at every θ, so average ∂ℓ/∂f and B first, and apply J once."""
        slopes = B = np.zeros(())
        for some in blocks(len(thetas), len(self.X) * self.n_outputs**2):
            F = self.model.outputs(thetas[some], self.X)
            slopes = slopes + np.tensordot(weights[some], self._each(self.likelihood.slope, F), 1)
            B = B + np.tensordot(weights[some], self._fillings(kind, F), 1) if ndim else B
        theta = thetas[0]
        g = self.model.backward(theta, self.model.forward(theta, self.X)[1], self.w * slopes)
        return Derivatives(g, self._sandwiched(theta, B, ndim) if ndim else B)

    def _fillings(self, kind: str, F: Array) -> Array:
        """B, but for the weights, by θ and example."""
        if kind != "empirical_fisher":
            return self._each(self.likelihood.bend, F)
        slopes = self._each(self.likelihood.slope, F)
        return slopes**2 if F.ndim == 2 else slopes[..., :, None] * slopes[..., None, :]

    def _sandwiched(self, theta: Array, B: Array, ndim: int) -> Array:
        """Σ w JᵀBJ, a few rows at a time."""
        B, G = (B.T * self.w.ravel()).T, np.zeros(theta.shape * ndim)
        for rows in blocks(len(B), self.n_outputs * theta.size):
            G += sandwich(self.model.jacobian(theta, self.X[rows]), B[rows], ndim)
        return G

    def _each(self, formula: Function, F: Array) -> Array:
        """One of the likelihood's formulas, on the outputs of each θ."""
        if self.likelihood.broadcasts:
            return formula(F, self.y)
        results = np.array([formula(f, self.y) for f in F], dtype=float)
        return results if results.ndim > 1 else (results * np.ones(F.T.shape)).T  # a constant
