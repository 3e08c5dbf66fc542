"""`Examples` at a whole stack of θ, as an average over q needs it, a block at a time."""

from collections.abc import Iterator

import numpy as np

from .._base.types import Array, Derivatives
from .curvature import blocks, output_curvature, pull_back
from .data_term import DataTerm
from .likelihoods import Likelihood
from .model import Model

ignore_overflow = np.errstate(all="ignore")  # Every caller checks that the result is finite.


class OnStacks(DataTerm):
    model: Model
    likelihood: Likelihood
    X: Array
    y: Array
    w: Array
    n_outputs: int
    offset: Array | None

    @ignore_overflow
    def values(self, thetas: Array) -> Array:
        parts = []
        for _, F in self._outputs(thetas, self.n_outputs):
            losses = self.likelihood.on_stack("value", F, self.y).reshape(len(F), len(self.X), -1)
            parts.append(losses.sum(axis=2) @ self.w.ravel())
        return np.concatenate(parts)

    def average(self, thetas: Array, weights: Array, kind: str, ndim: int) -> Derivatives:
        if self.model.is_linear:
            return self._average_if_linear(thetas, weights, kind, ndim)
        return super().average(thetas, weights, kind, ndim)

    @ignore_overflow
    def _average_if_linear(
        self, thetas: Array, weights: Array, kind: str, ndim: int
    ) -> Derivatives:
        """J is the same at every θ, so average ∂ℓ/∂f and B first, and apply J once."""
        model, likelihood, theta = self.model, self.likelihood, thetas[0]
        slopes = B = np.zeros(())
        for some, F in self._outputs(thetas, self.n_outputs**2):
            shares = weights[some]
            slopes = slopes + np.tensordot(shares, likelihood.on_stack("slope", F, self.y), 1)
            if ndim:
                B = B + np.tensordot(shares, output_curvature(kind, likelihood, F, self.y), 1)
        g = model.backward(theta, model.forward(theta, self.X)[1], self.w * slopes)
        return Derivatives(g, pull_back(model, theta, self.X, self.w, B, ndim) if ndim else B)

    def _outputs(self, thetas: Array, numbers_a_row: int) -> Iterator[tuple[slice, Array]]:
        """Each block of the stack, and f at each of its θ."""
        for some in blocks(len(thetas), len(self.X) * numbers_a_row):
            F = self.model.outputs(thetas[some], self.X)
            yield some, F if self.offset is None else F + self.offset
