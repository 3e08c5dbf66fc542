"""Vprop and Vadam (Khan et al. 2018; the report, Algorithm 1): RMSprop and Adam at θ ~ q.

    v ← β₂v + (1 − β₂)ĝ²,    s = v/N + δ,    m ← m − ρ(ĝ + δm)/(√v + δ)

The paper uses the mean loss with δ/N; with our summed loss the steps are the same. Unless `beta2`
is given, 1 − β₂ = 10/steps (at most 0.1). A run too short to forget its first precision warns.
"""

from dataclasses import dataclass
from typing import NamedTuple, Unpack

import numpy as np

from ..._base.types import Array
from ...families.diagonal import DiagonalGaussian
from ...problems.loss import Loss
from ..result import Result
from .adam import AdamState
from .base import Estimate, Optimiser
from .run import Options, Start, named, run
from .starting import cautious_precision, count_examples, first_mean, memory


class VpropState(NamedTuple):
    mean: Array
    precision: Array
    squares: Array


@dataclass(frozen=True)
class Vprop(Optimiser[VpropState]):
    beta2: float
    n_examples: float
    first_squares: Array | float
    family = DiagonalGaussian
    aims_at_posterior = True
    curvature = "squared_gradient"  # departure: the square of the minibatch's gradient

    def init(self, mean: Array, precision: Array) -> VpropState:
        return VpropState(mean, precision, np.full_like(mean, self.first_squares))

    def update(self, state: VpropState, data: Estimate, prior: Estimate, rho: float) -> VpropState:
        m, _, v = state
        v = self.beta2 * v + (1 - self.beta2) * data.curvature  # the rule, at a rate of its own
        s = v / self.n_examples + prior.curvature
        scale = np.sqrt(v) + prior.curvature  # departure: a square root, in the step but not in q
        return VpropState(m - rho * (data.gradient + prior.gradient) / scale, s, v)


@dataclass(frozen=True)
class Vadam(Optimiser[AdamState]):
    beta1: float
    beta2: float
    n_examples: float
    first_squares: Array | float
    family = DiagonalGaussian
    aims_at_posterior = True
    curvature = "squared_gradient"  # departure: as in Vprop

    def init(self, mean: Array, precision: Array) -> AdamState:
        v = np.full_like(mean, self.first_squares)
        return AdamState(0, mean, precision, np.zeros_like(mean), v)

    def update(self, state: AdamState, data: Estimate, prior: Estimate, rho: float) -> AdamState:
        t, m, _, u, v = state
        g = data.gradient + prior.gradient
        u = self.beta1 * u + (1 - self.beta1) * g  # departure: momentum
        v = self.beta2 * v + (1 - self.beta2) * data.curvature  # the rule, at a rate of its own
        s = v / self.n_examples + prior.curvature
        u_hat = u / (1 - self.beta1 ** (t + 1))  # departure: two bias corrections
        v_hat = v / (1 - self.beta2 ** (t + 1))
        scale = np.sqrt(v_hat) + prior.curvature  # departure: a square root, as in Vprop
        return AdamState(t + 1, m - rho * u_hat / scale, s, u, v)


@named(precision=None, n_samples=1)
def vprop(
    loss: Loss, start: Start, *, beta2: float | None = None, **options: Unpack[Options]
) -> Result:
    """Vprop (Khan et al. 2018): RMSprop at θ ~ q, where q has precision v/N + δ.

    v averages the squared minibatch gradient, so q is too wide, the more so the larger the batch.
    N counts the rows, whatever their weights.
    The precision starts at δ unless given, or at N where there is no prior.

    Examples
    --------
    >>> bowl = Loss(lambda t: 2 * (t - 3) ** 2, lambda t: 4 * (t - 3), lambda t: 4.0)
    >>> vprop(bowl, [0.0], steps=2000, rho=0.005, rng=0).q.mean.round()
    array([3.])
    """
    options["precision"], n, v = _start_at_prior(loss, start, options)
    return run(Vprop(memory(beta2, options["steps"], start), n, v), loss, start, **options)


@named(precision=None, n_samples=1)
def vadam(
    loss: Loss, start: Start, *, beta1: float = 0.9, beta2: float | None = None,
    **options: Unpack[Options],
) -> Result:  # fmt: skip
    """Vadam (Khan et al. 2018; the report, Algorithm 1): Vprop with Adam's momentum.

    With several samples, g and g² are averaged over them before one update.

    Examples
    --------
    >>> bowl = Loss(lambda t: 2 * (t - 3) ** 2, lambda t: 4 * (t - 3), lambda t: 4.0)
    >>> vadam(bowl, [0.0], steps=2000, rho=0.005, rng=0).q.mean.round()
    array([3.])
    """
    options["precision"], n, v = _start_at_prior(loss, start, options)
    return run(Vadam(beta1, memory(beta2, options["steps"], start), n, v), loss, start, **options)


def _start_at_prior(loss: Loss, start: Start, options: Options) -> tuple[Array, int, Array]:
    """The first precision, N, and the average v of squared gradients that gives that precision."""
    mean, n = first_mean(loss, start), count_examples(loss, start)
    precision, n_samples = options["precision"], options["n_samples"]
    s = DiagonalGaussian(mean, precision=cautious_precision(loss, start, precision)).precision
    prior = loss.prior.curvature(mean.size, 1)
    if precision is None and n_samples == 0:  # Nothing is sampled, so q may be as wide as it likes.
        return s, n, np.zeros(mean.size)
    if precision is None:
        s = np.where(prior > 0, prior, s)
    if (s < prior).any():
        raise ValueError(
            f"precision must be at least the loss's prior_precision (up to {prior.max():g}), "
            "since the data only adds to it. Raise it, or leave it out."
        )
    return s, n, n * (s - prior)
