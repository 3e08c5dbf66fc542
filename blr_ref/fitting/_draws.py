"""Noise that the sampled solvers hold fixed, and the expectations that it gives under any q."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from .._base.twins import speed_up
from .._base.types import Array, Derivatives
from ..families.gaussian import GaussianFamily
from ..problems.examples import Examples
from ..problems.likelihoods import Likelihood, Softmax
from ..problems.linear import Linear
from ..problems.mlp import MLP
from ..rule.expectations import Blocks, block_size
from ._problem import Problem
from ._softmax import BlurredSoftmax


class Draws(NamedTuple):
    noise: Array  # one draw a row
    weights: Array


def mirrored(half: Array, weights: Array) -> Draws:
    """This noise and its negative, with exactly unit covariance if there is enough of it."""
    (n, d), weights = half.shape, weights / weights.sum()
    if n >= 2 * d:
        values, vectors = np.linalg.eigh(half.T * weights @ half)
        half = half @ (vectors / np.sqrt(values) @ vectors.T)
    else:
        half = half / np.sqrt(weights @ half**2)
    return Draws(np.concatenate([half, -half]), np.tile(weights / 2, 2))


@dataclass
class _Offset(Likelihood):
    inner: Likelihood
    offset: Array

    def __post_init__(self) -> None:
        self.broadcasts = self.inner.broadcasts

    def value(self, f: Array, y: Array) -> Array:
        return self.inner.value(f + self.offset, y)

    def slope(self, f: Array, y: Array) -> Array:
        return self.inner.slope(f + self.offset, y)

    def bend(self, f: Array, y: Array) -> Array:
        return self.inner.bend(f + self.offset, y)


@dataclass
class Misfit:
    """Σ wℓ under one likelihood, and its averages over q."""

    problem: Problem
    likelihood: Likelihood

    def __post_init__(self) -> None:
        (model, X, y, w, offset), K = self.problem[:5], self.problem.n_outputs
        inner, weight, constant = self.likelihood.as_weighted()
        inner = inner if offset is None else _Offset(inner, offset)
        examples = Examples(model, inner, X, y, weight * (w if K == 1 else w[:, None]), K)
        self.examples = speed_up(examples)
        self.constant = constant * K * w.sum()
        self.is_network = isinstance(model, MLP) and len(model.sizes) > 2
        plain = type(model) in (Linear, MLP) and not self.is_network
        self.by_logits = plain and type(self.likelihood) is Softmax
        large = self.is_network or model.n_params > 50
        self.by_stein = not (self.by_logits or large and self.likelihood.has_bend)

    def with_dispersion(self, **values: float) -> "Misfit":
        return replace(self, likelihood=self.likelihood.with_dispersion(**values))

    def draw(self, n: int, rng: np.random.Generator) -> Draws:
        """Normal noise, for the parameters or else for the logits."""
        from scipy.special import gammaincinv

        n = max(n // 2, 1)
        d = self.problem.n_outputs - 1 if self.by_logits else self.problem.model.n_params
        half, weights = rng.standard_normal((n, d)), np.ones(n)
        if self.by_logits:
            # Where classes barely overlap, the loss comes from the tails. So take evenly spread
            # radii of a wider Gaussian, and weigh them by the ratio of the two densities.
            variance = 1 + 3 / np.sqrt(d)
            squares = 2 * variance * gammaincinv(d / 2, (np.arange(n) + 0.5) / n)
            half *= np.sqrt(squares / (half**2).sum(axis=1))[:, None]
            weights = np.exp(-(squares - squares[0]) * (1 - 1 / variance) / 2)
        return mirrored(half, weights)

    def expected(self, q: GaussianFamily, draws: Draws) -> float:
        if self.by_logits:
            return BlurredSoftmax(self.problem, q, *draws).value()
        total = sum(w @ self.examples.values(thetas) for thetas, w in _points(q, draws))
        return float(total + self.constant) if np.isfinite(total) else np.inf

    def derivatives(self, q: GaussianFamily, draws: Draws, ndim: int) -> Derivatives:
        """The expected gradient, and the expected curvature or its diagonal."""
        if self.by_logits:
            return BlurredSoftmax(self.problem, q, *draws).derivatives(ndim)
        g, G = np.zeros(q.mean.size), np.zeros(q.mean.shape * ndim)
        for thetas, w in _points(q, draws):
            if self.by_stein:  # E[∇²ℓ] = S E[(θ − m) ∇ℓᵀ]
                each = w[:, None] * self.examples.gradients(thetas)
                scores = q.factorised.times(thetas - q.mean)
                H = scores.T @ each if ndim == 2 else (scores * each).sum(axis=0)
                share = Derivatives(each.sum(axis=0), (H + H.T) / 2)
            else:
                share = self.examples.average(thetas, w, "gauss_newton", ndim)
            g, G = g + share.gradient, G + share.curvature
        return Derivatives(g, G)


def _points(q: GaussianFamily, draws: Draws) -> Blocks:
    size = block_size(q)
    for some in (slice(start, start + size) for start in range(0, len(draws.noise), size)):
        yield q.mean + q.factorised.color(draws.noise[some]), draws.weights[some]
