"""What `fit` asks of a solver, and what it gets back. All of it is in standardised units."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._base.types import Array
from ..families.gaussian import GaussianFamily
from ..problems.likelihoods import Likelihood
from ..problems.model import Model
from ..problems.prior import Prior

METHODS = ("variational", "laplace")


class Problem(NamedTuple):
    model: Model
    X: Array  # as the model reads it
    y: Array  # as the likelihood reads it
    weights: Array  # positive; a weight of 3 stands for three copies of the row
    offset: Array | None  # added to the model's outputs
    likelihood: Likelihood  # with any dispersions that were given
    learned: tuple[str, ...]  # the dispersions to learn
    family: str  # "full" or "diagonal"
    prior: Prior  # a vector as its mean, and a vector or a matrix as its precision
    auto: NDArray[np.bool_] | None  # the entries of a diagonal precision that share a learned δ
    n_outputs: int = 1
    steps: int | None = None  # the most to take; None for the solver's own limit
    tick: Callable[[], object] = lambda: None  # to call after each step, for a progress bar
    method: str = "variational"  # one of METHODS


class Solution(NamedTuple):
    q: GaussianFamily
    history: Array  # the evidence bound after each step, constants included; the last is q's
    converged: bool
    prior: Prior  # with any learned δ
    likelihood: Likelihood  # with the learned dispersions
    at_bounds: tuple[str, ...] = ()  # the dispersions, or "prior_precision", that found no peak


class Facts(NamedTuple):
    """What a posterior remembers of its fit, besides the solution and the encoding."""

    total_weight: float  # the number of rows; NaN if an old file does not say
    dof: float = np.inf  # of Student's t, where a learned noise level makes intervals wider
    learned: tuple[str, ...] = ()
    has_offset: bool = False
    is_vector: bool = False  # whether the model takes its one column as a vector
    doubts: tuple[str, ...] = ()
    standardized: bool = True
    prior_kind: str = "precision"  # or "gaussian" if given whole, "auto", or "auto_slopes"
    notes: tuple[str, ...] = ()  # what update, forget or merge had to approximate
    method: str = "variational"
    is_weighted: bool = False
