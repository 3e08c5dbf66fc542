"""What `fit` asks of a solver, and what it gets back. All of it is in standardised units."""

from typing import NamedTuple

from .._base.types import Array
from ..families.gaussian import GaussianFamily
from ..problems.mlp import MLP


class Problem(NamedTuple):
    model: MLP
    X: Array  # without a column of ones
    y: Array  # a vector: real targets, labels 0/1, classes 0, 1, …, or counts
    weights: Array  # positive; a weight of 3 stands for three copies of the row
    likelihood: str
    family: str  # "full" or "diagonal"
    prior_precision: Array | None  # one for each parameter; None to learn one for them all
    noise_precision: float | None  # None to learn it; 1 unless the likelihood is "squared"
    steps: int | None  # the most to take; None for the solver's own limit

    @property
    def is_linear(self) -> bool:
        return len(self.model.sizes) == 2


class Solution(NamedTuple):
    q: GaussianFamily
    history: Array  # the evidence bound after each step, constants included; the last is q's
    converged: bool
    prior_precision: Array  # one for each parameter
    noise_precision: float
