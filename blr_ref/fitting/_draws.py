"""Noise that the sampled solver holds fixed, and the expectations that it gives under any q."""

from typing import NamedTuple

import numpy as np

from .._base.types import Array
from ..families.gaussian import GaussianFamily
from ..problems.risk import Risk
from ..rule.expectations import Blocks, block_size, delta
from ._problem import Problem
from ._softmax import blurred


class Draws(NamedTuple):
    noise: Array  # one draw a row
    weights: Array


def draw(problem: Problem, n: int, rng: np.random.Generator) -> Draws:
    """Standard normal noise in mirrored pairs, with exactly unit covariance if there is enough."""
    from scipy.special import gammaincinv

    linear, n = problem.is_linear, max(n // 2, 1)
    d = problem.model.sizes[-1] - 1 if linear else problem.model.n_params
    half, weights = rng.standard_normal((n, d)), np.ones(n)
    if linear:
        # Where classes barely overlap, the loss comes from the tails. So take evenly spread
        # radii of a wider Gaussian, and weigh them by the ratio of the two densities.
        variance = 1 + 3 / np.sqrt(d)
        squares = 2 * variance * gammaincinv(d / 2, (np.arange(n) + 0.5) / n)
        half *= np.sqrt(squares / (half**2).sum(axis=1))[:, None]
        weights = np.exp(-(squares - squares[0]) * (1 - 1 / variance) / 2)
    weights /= weights.sum()
    if n >= 2 * d:
        values, vectors = np.linalg.eigh(half.T * weights @ half)
        half = half @ (vectors / np.sqrt(values) @ vectors.T)
    else:
        half /= np.sqrt(weights @ half**2)
    return Draws(np.concatenate([half, -half]), np.tile(weights / 2, 2))


def averaged(
    problem: Problem, q: GaussianFamily, draws: Draws, prior: Array | float, noise: float
) -> tuple[Risk, Blocks]:
    """A risk, and weighted points at which its data term and derivatives average as under q."""
    if problem.is_linear:
        return blurred(risk_of(problem, prior, noise), q, *draws), delta(q)
    size = block_size(q)
    parts = (slice(start, start + size) for start in range(0, len(draws.noise), size))
    blocks = ((q.mean + q.factorised.color(draws.noise[k]), draws.weights[k]) for k in parts)
    return risk_of(problem, prior, noise), blocks


def expected_misfit(problem: Problem, q: GaussianFamily, draws: Draws) -> float:
    """E_q[Σ wℓ], at a noise precision of 1."""
    risk, blocks = averaged(problem, q, draws, 0.0, 1.0)
    misfit = sum(w @ risk.data_term.values(points) for points, w in blocks)
    return float(misfit) if np.isfinite(misfit) else np.inf


def risk_of(problem: Problem, prior: Array | float, noise: float) -> Risk:
    model, X, y, weights, likelihood = problem[:5]
    return Risk(model, X, y, likelihood=likelihood, prior_precision=prior, weight=noise * weights)
