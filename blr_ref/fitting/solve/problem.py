"""What `fit` asks of a solver, and what it gets back. All of it is in standardised units."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..._base.types import Array
from ...families.gaussian import GaussianFamily
from ...problems.examples import Examples
from ...problems.likelihoods import Likelihood
from ...problems.loss import Loss
from ...problems.model import Model
from ...problems.prior import Prior

METHODS = ("variational", "laplace")
Record = Callable[[float], object]  # is told the bound after each step


class Problem(NamedTuple):
    """The parts of a loss, which of them to learn, and the family to fit."""

    model: Model
    X: Array  # as the model reads it
    y: Array  # as the likelihood reads it
    weights: Array  # positive; a weight of 3 stands for three copies of the row
    offset: Array | None  # added to the model's outputs
    likelihood: Likelihood  # with any dispersions that were given
    learned: tuple[str, ...]  # the dispersions to learn
    family: type[GaussianFamily]
    prior: Prior  # a vector as its mean, and a vector or a matrix as its precision
    auto: NDArray[np.bool_] | None = None  # the entries of a diagonal precision that share a δ
    n_outputs: int = 1
    steps: int | None = None  # the most to take; None for the solver's own limit
    method: str = "variational"  # one of METHODS

    @property
    def loss(self) -> Loss:
        K, w = self.n_outputs, self.weights
        data = self.X, self.y, w if K == 1 else w[:, None]
        return Loss.of(Examples(self.model, self.likelihood, *data, K, self.offset), self.prior)

    @property
    def has_marginals(self) -> bool:
        """Whether each row's output is a Gaussian on a line, so that no draws are needed."""
        return self.model.is_linear and self.n_outputs == 1


class Solution(NamedTuple):
    q: GaussianFamily
    history: Array  # the evidence bound after each step, constants included; the last is q's
    converged: bool
    prior: Prior  # with any learned δ
    likelihood: Likelihood  # with the learned dispersions
    at_bounds: tuple[str, ...] = ()  # the dispersions, or "prior_precision", that found no peak


def examples_of(loss: Loss) -> Examples:
    assert isinstance(examples := loss.data_term, Examples)
    return examples


def under(loss: Loss, likelihood: Likelihood) -> Loss:
    """A problem's loss, with another likelihood."""
    return Loss.of(replace(examples_of(loss), likelihood=likelihood), loss.prior)
