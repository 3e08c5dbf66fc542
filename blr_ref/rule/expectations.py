"""Three ways to approximate E_q[f] by a weighted sum Σ wₖ f(θₖ).

An expectation is a function of q that yields (points, weights) in blocks, one point a row, so
that memory does not grow with the number of samples. The weights of all blocks sum to 1.
"""

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._base import checks
from .._base.types import Array, Seed
from ..families.base import ExponentialFamily
from ..families.gaussian import GaussianFamily

Blocks = Iterator[tuple[Array, Array]]
Expectation = Callable[[Any], Blocks]

_LARGEST_BLOCK = 1024


def delta(q: ExponentialFamily) -> Blocks:
    """The delta method, E_q[f] ≈ f(mean), which turns the rule into a classical optimiser.

    Yields
    ------
    points, weights : the mean as the only row, and a weight of 1

    Examples
    --------
    >>> from blr_ref import Gaussian
    >>> next(delta(Gaussian([3.0], precision=1.0)))
    (array([[3.]]), array([1.]))
    """
    yield np.array([q.mean]), np.ones(1)


def monte_carlo(n_samples: int, rng: Seed, *, antithetic: bool = False) -> Expectation:
    """Average over fresh samples from q at each use.

    With `antithetic`, half of a Gaussian's samples mirror the others about the mean, which
    cancels the noise of every odd term. A copy sent to a worker goes on from the same random
    state, so give each worker a seed of its own.

    Parameters
    ----------
    antithetic : bool
        Whether to draw in mirrored pairs.

    Returns
    -------
    function
        To pass as an `expectation`. Given q, it yields points, one a row, and their weights.

    Examples
    --------
    >>> from blr_ref import Gaussian
    >>> points, weights = next(monte_carlo(4, rng=0)(Gaussian([0.0, 0.0], precision=1.0)))
    >>> points.shape, weights
    ((4, 2), array([0.25, 0.25, 0.25, 0.25]))
    """
    n, generator = checks.count("n_samples", n_samples), checks.generator(rng)
    if antithetic and n % 2:
        raise ValueError(f"n_samples must be even to form antithetic pairs, not {n}.")
    return MonteCarlo(n, generator, antithetic)


@dataclass(eq=False)
class MonteCarlo:
    n_samples: int
    rng: np.random.Generator
    antithetic: bool
    uses: int = 0  # so far

    def __call__(self, q: ExponentialFamily) -> Blocks:
        self.uses += 1
        n, most = self.n_samples, block_size(q)
        for start in range(0, n, most):
            size = min(most, n - start)
            points = q.sample(size // 2 if self.antithetic else size, self.rng)
            if self.antithetic:
                checks.instance("q", q, GaussianFamily, "a Gaussian for antithetic sampling")
                points = np.concatenate([points, 2 * q.mean - points])
            yield points, np.full(size, 1 / n)


def gauss_hermite(n_points: int) -> Expectation:
    """Quadrature on a grid of n_points along each axis: near exact, in a few dimensions.

    Returns
    -------
    function
        To pass as an `expectation`. Given q, it yields points, one a row, and their weights.

    Examples
    --------
    >>> from blr_ref import Gaussian
    >>> points, weights = next(gauss_hermite(3)(Gaussian([0.0], precision=1.0)))
    >>> (weights @ points**4).round(12)
    array([3.])
    """
    return functools.partial(_grid, checks.count("n_points", n_points))


def _grid(n_points: int, q: ExponentialFamily) -> Blocks:
    (points, weights), most = q.quadrature(n_points), block_size(q)
    for start in range(0, len(points), most):
        yield points[start : start + most], weights[start : start + most]


def block_size(q: ExponentialFamily) -> int:
    return 2 * min(max(2**19 // q.mean.size, 1), _LARGEST_BLOCK // 2)


def check_expectation(expectation: object) -> None:
    if not callable(expectation) or expectation in (monte_carlo, gauss_hermite):
        raise TypeError(
            "expectation must be delta, monte_carlo(n_samples, rng) or gauss_hermite(n_points), "
            f"not {expectation!r}."
        )
