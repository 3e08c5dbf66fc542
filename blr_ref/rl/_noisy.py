"""Noisy layers, w = μ + σ∘ε (Fortunato et al. 2018), and the four ways in which we learn them.

    ∂ℓ/∂μ = ∂ℓ/∂w,    ∂ℓ/∂σ = ε ∘ ∂ℓ/∂w

An agent's state is that of `algorithms._loop`. Where σ is a parameter like any other, its first
row holds μ and then σ. The natural gradient keeps μ there, and 1/σ² in the precision's row.
"""

from typing import Any, NamedTuple

import numpy as np

from .._kernels.jit import formula
from .._kernels.loops import apply, combine, copy, fill, plus, times
from .._kernels.noise import Stream, draw_normal
from .._types import Array, Function, Indices
from ..algorithms import _updates
from ..algorithms._loop import GRADIENT, MEAN, OFFSET, Method, find_std

# Rows of `draw`, the scratch space of one draw of the weights.
EPSILON, PARAMETERS, SPREAD = 0, 1, 2

PERTURBATION = 0.01  # The report's code shrinks Algorithm 1's noise by this factor.


class Agent(NamedTuple):
    first_layer: Method  # for the plain layer
    noisy_layers: Method
    noise: Function  # draws ε
    spread: Function  # prepares, once for each state, the scale of what `weights` adds
    weights: Function  # composes w
    pull_back: Function  # from ∂ℓ/∂w to what `noisy_layers` needs
    n_samples: int = 1


@formula
def _signed_root(x: Any) -> Any:
    return np.copysign(np.sqrt(abs(x)), x)


@formula
def factorised(stream: Stream, layout: Indices, spare: Array, epsilon: Array) -> None:
    """εᵢⱼ = f(εᵢ) f(εⱼ) for a weight and f(εⱼ) for a bias, with f(x) = sign(x) √|x|."""
    for k in range(len(layout)):
        n, m, start = layout[k, 0], layout[k, 1], layout[k, 2] - layout[0, 2]
        factors = spare[: n + m]
        draw_normal(stream, factors)
        apply(_signed_root, factors)
        outgoing = factors[n:]
        for i in range(n + 1):
            row, incoming = epsilon[start + i * m :], factors[i] if i < n else 1.0
            for j in range(m):
                row[j] = incoming * outgoing[j]


@formula
def independent(stream: Stream, layout: Indices, spare: Array, epsilon: Array) -> None:
    draw_normal(stream, epsilon)


@formula
def _no_spread(state: Array, spread: Array) -> None:
    pass


@formula
def _shift_and_scale(mu: Array, sigma: Array, epsilon: Array, w: Array) -> None:
    fill(w, times, sigma, epsilon)
    combine(plus, w, mu)


@formula
def _from_mu_sigma(stream: Stream, state: Array, draw: Array, w: Array) -> None:
    n = len(w)
    _shift_and_scale(state[MEAN, :n], state[MEAN, n:], draw[EPSILON, :n], w)


@formula
def _from_perturbed_mu_sigma(stream: Stream, state: Array, draw: Array, w: Array) -> None:
    """The report's VAdam adds its own noise to both μ and σ."""
    n, parameters = len(w), draw[PARAMETERS]
    draw_normal(stream, parameters)
    combine(_shrunk_product, parameters, draw[SPREAD])
    combine(plus, parameters, state[MEAN])
    _shift_and_scale(parameters[:n], parameters[n:], draw[EPSILON, :n], w)


@formula
def _shrunk_product(noise: Any, std: Any) -> Any:
    return PERTURBATION * noise * std


@formula
def _from_mean_precision(stream: Stream, state: Array, draw: Array, w: Array) -> None:
    _shift_and_scale(state[MEAN], draw[SPREAD], draw[EPSILON], w)


@formula
def _to_mu_sigma(g: Array, state: Array, draw: Array, one: Array) -> None:
    n = len(g)
    copy(one[GRADIENT, :n], g)
    fill(one[GRADIENT, n:], times, g, draw[EPSILON, :n])


@formula
def _less_entropy(g: Any, sigma: Any) -> Any:
    return g - 1.0 / sigma


@formula
def _to_mu_sigma_with_entropy(g: Array, state: Array, draw: Array, one: Array) -> None:
    _to_mu_sigma(g, state, draw, one)
    combine(_less_entropy, one[GRADIENT, len(g) :], state[MEAN, len(g) :])


@formula
def _to_gradient_and_offset(g: Array, state: Array, draw: Array, one: Array) -> None:
    copy(one[GRADIENT], g)
    fill(one[OFFSET], times, draw[SPREAD], draw[EPSILON])


_ADAM, _VADAM, _IVON = _updates.ADAM, _updates.VADAM, _updates.IVON
AGENTS = {
    "adam": Agent(_ADAM, _ADAM, factorised, _no_spread, _from_mu_sigma, _to_mu_sigma),
    "vadam": Agent(
        _VADAM, _VADAM, factorised, find_std, _from_perturbed_mu_sigma, _to_mu_sigma,
        n_samples=7,
    ),
    # These two share their noise and their Bayes objective, and differ only in geometry.
    "adam_independent": Agent(
        _ADAM, _ADAM, independent, _no_spread, _from_mu_sigma, _to_mu_sigma_with_entropy,
    ),
    "natural": Agent(
        _ADAM, _IVON, independent, find_std, _from_mean_precision,
        _to_gradient_and_offset,
    ),
}  # fmt: skip

# N and the prior precision δ of each agent's objective. VAdam's are the report's. In the last
# two the prior is about as wide as the first σ, which is where the entropy takes an unused weight.
OBJECTIVES = {
    "adam": (1.0, 0.0),
    "vadam": (90.0, 1.0),
    "adam_independent": (1e4, 100.0),
    "natural": (1e4, 100.0),
}
