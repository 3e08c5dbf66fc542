"""What an update is told of the data: the derivatives on one minibatch, at samples of q."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..._base.types import Array, Indices
from ...problems.data_term import DataTerm
from ...problems.loss import Loss, finite
from .base import precision_ndim


@dataclass
class Sample:
    """The derivatives of `batch`, some `rows` of `loss`, at θ = m + offset, as far as are read."""

    loss: Loss
    batch: DataTerm
    rows: Indices
    q: Any
    offset: Array
    kind: str

    @property
    def theta(self) -> Array:
        return self.q.mean + self.offset

    @property
    def gradient(self) -> Array:
        return self._gradient.copy()  # An update may add to it before it reads the curvature.

    @cached_property
    def _gradient(self) -> Array:
        return self.batch.gradient(self.theta)

    @cached_property
    def curvature(self) -> Array:
        g, ndim = self._gradient, precision_ndim(self.q)
        if self.kind == "squared_gradient":  # of the whole minibatch, which is no sum of squares
            return g**2
        if self.kind != "reparameterization":
            return self.batch.curvature(self.kind, self.theta, ndim)
        if ndim == 1:
            return self.q.precision * self.offset * g  # Stein's identity
        # A whole matrix is too noisy unless we subtract the gradient at the mean.
        G = np.outer(self.q.precision @ self.offset, g - self.batch.gradient(self.q.mean))
        return (G + G.T) / 2

    @cached_property
    def per_example_gradients(self) -> Array:
        """(N/M) ∇ℓᵢ for each of `rows`. They sum to `gradient`."""
        return self.batch.per_example_gradients(self.theta)

    def gradient_at(self, theta: Array) -> Array:
        """The same minibatch's gradient at another point."""
        return finite("gradient", self.batch.gradient(theta))


class Average(NamedTuple):
    gradient: Array
    curvature: Array
    gradient_at: Callable[[Array], Array]


def average(samples: Iterator[Sample]) -> Sample | Average:
    """The mean of the samples' derivatives, in memory that does not grow with their number."""
    first = next(samples)
    n, g, h = 1, np.zeros(()), np.zeros(())
    for sample in samples:
        n, g, h = n + 1, g + sample.gradient, h + sample.curvature
    if n == 1:
        return first
    return Average((g + first.gradient) / n, (h + first.curvature) / n, first.gradient_at)
