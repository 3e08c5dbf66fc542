"""What `fit` asks of a solver, and what it gets back. All of it is in standardised units."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from ..._base.types import Array
from ...families.gaussian import GaussianFamily
from ...problems.examples import Examples
from ...problems.likelihoods import Likelihood
from ...problems.loss import Loss
from ...problems.model import Model
from ...problems.prior import Prior
from ..priors.learned import LearnedPrior
from ..sites.site import Site

METHODS = ("variational", "laplace")
Record = Callable[[float], object]  # is told the bound after each step
DENSE_UP_TO = 500  # parameters; beyond, a diagonal q never forms a matrix


class Earlier(NamedTuple):
    """What stands in for rows that are gone."""

    site: Site
    log_likelihood: Callable[[Likelihood], float]  # as far as the dispersions change it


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
    priors: tuple[LearnedPrior, ...] = ()  # if the prior is to be learned, the candidates
    n_outputs: int = 1
    steps: int | None = None  # the most to take; None for the solver's own limit
    method: str = "variational"  # one of METHODS
    earlier: Earlier | None = None
    start: GaussianFamily | None = None  # a guess at q

    @property
    def loss(self) -> Loss:
        K, w = self.n_outputs, self.weights
        data = self.X, self.y, w if K == 1 else w[:, None]
        examples = Examples(self.model, self.likelihood, *data, K, self.offset)
        return Loss.of(examples, self.folded()[0])

    def folded(self) -> tuple[Prior, float]:
        """The prior times the earlier rows' site, and what that leaves out of the bound."""
        if self.earlier is None:
            return self.prior, 0.0
        prior, log_total = (Site.of_gaussian(self.prior) + self.earlier.site).normalised()
        return prior, log_total + self.earlier.log_likelihood(self.likelihood)

    @property
    def has_default_prior(self) -> bool:
        return bool(self.priors) and self.priors[0].limits is not None

    @property
    def learned_noise(self) -> list[str]:
        """The learned dispersions that have y's units."""
        return [name for name in self.learned if self.likelihood.dispersion_powers.get(name)]

    @property
    def is_wide(self) -> bool:
        """Whether a linear model has parameters enough to fit any y exactly, or nearly so."""
        is_whole = self.model.is_linear and self.earlier is None
        return is_whole and self.weights.sum() < self.model.n_params * 1.25

    @property
    def loses_correlations(self) -> bool:
        """Whether q is diagonal, although a linear model's whole curvature is affordable."""
        is_small = self.model.is_linear and self.model.n_params <= DENSE_UP_TO
        return self.family.curvature_ndim == 1 and is_small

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
    choice: tuple[str, float] | None = None  # the name of a learned prior, and its δ

    @property
    def site(self) -> Site:
        return Site.of_posterior(self.q, self.prior, self.history[-1])

    @property
    def determined(self) -> Array:
        """diag(I − S₀Σ): how far the data fixes each parameter. γ is their sum."""
        q, prior = self.q, self.prior
        if prior.is_full and q.precision.ndim == 2:
            return 1 - (prior.precision * q.covariance).sum(axis=1)
        return 1 - prior.curvature(q.mean.size, 1) * q.std**2


def is_dense(model: Model, family: type[GaussianFamily]) -> bool:
    """Whether a matrix over the parameters is affordable."""
    return family.curvature_ndim == 2 or model.n_params <= DENSE_UP_TO


def examples_of(loss: Loss) -> Examples:
    assert isinstance(examples := loss.data_term, Examples)
    return examples


def under(loss: Loss, likelihood: Likelihood) -> Loss:
    """A problem's loss, with another likelihood."""
    return Loss.of(replace(examples_of(loss), likelihood=likelihood), loss.prior)
