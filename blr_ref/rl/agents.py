"""Noisy layers (Fortunato et al. 2018), and four ways to learn them (the report, §2.3).

    w = μ + σ∘ε,    ∂ℓ/∂μ = ∂ℓ/∂w,    ∂ℓ/∂σ = ε ∘ ∂ℓ/∂w

Three agents treat σ as a parameter like any other, so their optimiser's mean is (μ, σ). The natural
gradient treats N(μ, σ²) as q, so its optimiser's mean is μ and its precision is 1/σ².
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from .._base.noise import Stream
from .._base.types import Array, Derivatives
from ..algorithms.optimisers.adam import Adam
from ..algorithms.optimisers.base import Optimiser, State
from ..algorithms.optimisers.ivon import IVON
from ..algorithms.optimisers.vadam import Vadam

PERTURBATION = 0.01  # The report's code shrinks Algorithm 1's noise by this factor.


def factorised(stream: Stream, sizes: Sequence[int]) -> Array:
    """εᵢⱼ = f(aᵢ) f(bⱼ) for a weight and f(bⱼ) for a bias, with f(x) = sign(x) √|x|."""
    epsilon = []
    for n, m in pairwise(sizes):
        x = stream.normal(n + m)
        f = np.sign(x) * np.sqrt(abs(x))
        epsilon += [np.outer(f[:n], f[n:]).ravel(), f[n:]]
    return np.concatenate(epsilon)


def independent(stream: Stream, sizes: Sequence[int]) -> Array:
    """A standard normal ε for each weight and bias."""
    return stream.normal(sum((n + 1) * m for n, m in pairwise(sizes)))


class NoisyNet:
    """Factorised noise, and Adam on (μ, σ). Each other agent overrides what it changes."""

    n_examples, prior_precision = 1.0, 0.0  # N and δ
    n_samples = 1  # draws of the weights for each update
    plain_optimiser: Optimiser = Adam()  # for the first layer, which has no noise
    noisy_optimiser: Optimiser = Adam()
    noise = staticmethod(factorised)

    def init(self, mu: Array, sigma: Array) -> State:
        """The first state of the noisy layers' optimiser."""
        return self.noisy_optimiser.init(np.concatenate([mu, sigma]), np.ones(2 * len(mu)))

    def weights(self, state: State, epsilon: Array, stream: Stream) -> Array:
        mu, sigma = state.mean.reshape(2, -1)
        return mu + sigma * epsilon

    def derivatives(self, state: State, epsilon: Array, g: Array) -> Derivatives:
        """What the optimiser needs of the data, from g = ∂ℓ/∂w at one draw."""
        g = np.concatenate([g, epsilon * g])  # ∂ℓ/∂μ and ∂ℓ/∂σ
        return Derivatives(g, g**2)

    def prior(self, state: State) -> Derivatives:
        """The derivatives of δ‖m‖²/2."""
        delta = self.prior_precision
        return Derivatives(delta * state.mean, np.full_like(state.mean, delta))


class VadamNoisyNet(NoisyNet):
    """The report's agent: its Algorithm 1 on (μ, σ), which adds noise of its own to both."""

    n_examples, prior_precision, n_samples = 90.0, 1.0, 7
    plain_optimiser = noisy_optimiser = Vadam(0.9, 0.999, n_examples, first_squares=0.0)

    def weights(self, state: State, epsilon: Array, stream: Stream) -> Array:
        offset = stream.normal(len(state.mean)) / np.sqrt(state.precision)
        mu, sigma = (state.mean + PERTURBATION * offset).reshape(2, -1)
        return mu + sigma * epsilon


class IndependentNoisyNet(NoisyNet):
    """Adam on (μ, σ), for the Bayes objective E[ℓ] − H(q). It is the next agent's control."""

    # The prior is about as wide as the first σ, which is where the entropy takes an unused weight.
    n_examples, prior_precision = 1e4, 100.0
    noise = staticmethod(independent)

    def derivatives(self, state: State, epsilon: Array, g: Array) -> Derivatives:
        _, sigma = state.mean.reshape(2, -1)
        g = np.concatenate([g, epsilon * g - 1 / sigma])  # H = Σ log|σ| + a constant
        return Derivatives(g, g**2)


class NaturalNoisyNet(IndependentNoisyNet):
    """The same noise and objective, under the rule in IVON's form."""

    noisy_optimiser = IVON(0.9, 0.999)

    def init(self, mu: Array, sigma: Array) -> State:
        return self.noisy_optimiser.init(mu, sigma**-2)

    def weights(self, state: State, epsilon: Array, stream: Stream) -> Array:
        return state.mean + epsilon / np.sqrt(state.precision)

    def derivatives(self, state: State, epsilon: Array, g: Array) -> Derivatives:
        return Derivatives(g, np.sqrt(state.precision) * epsilon * g)  # Stein: s(w − μ)g


AGENTS = {
    "adam": NoisyNet(),
    "vadam": VadamNoisyNet(),
    "adam_independent": IndependentNoisyNet(),
    "natural": NaturalNoisyNet(),
}
