"""The members that `test_laws.py` examines. To test a new family, add an entry to CASES."""

import itertools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import stats

import blr_ref as blr
from tests.oracles import MEAN, PRECISION


class Case(NamedTuple):
    name: str
    q: Any
    log_pdf: Callable  # an independent log density or log mass of q, for a stack of points
    grid: Callable  # () ↦ (points, volumes), with ∫f ≈ Σ volume · f(point); owes nothing to q
    entropy: float | None = None  # from SciPy, where it has one
    outside: Any = None  # a λ that belongs to no member, if there is one
    n_points: int = 20  # enough for q.quadrature to integrate T


def box(centres, half_widths, n=49):
    """An even grid, whose sums converge exponentially for a smooth density that dies away."""
    axes = [np.linspace(c - h, c + h, n) for c, h in zip(centres, half_widths, strict=True)]
    points = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, len(axes))
    return points, np.full(len(points), np.prod([axis[1] - axis[0] for axis in axes]))


def states(*values):
    """Every state of a discrete family, given the values of each coordinate."""
    points = np.array(list(itertools.product(*values)), float)
    return points, np.ones(len(points))


def _gaussian(name, family, mean, precision):
    matrix = precision if np.ndim(precision) == 2 else np.eye(len(mean)) * precision
    peer = stats.multivariate_normal(mean, np.linalg.inv(matrix))
    q = family(mean, precision=precision)
    outside = None if family is blr.FixedGaussian else -q.natural_params
    reach = 9 * np.sqrt(np.diag(peer.cov))
    return Case(name, q, peer.logpdf, lambda: box(mean, reach), peer.entropy(), outside)


CASES = [
    _gaussian("fixed-scalar", blr.FixedGaussian, [1.5], 0.5),
    _gaussian("fixed-vector", blr.FixedGaussian, MEAN[:2], [2.0, 0.7]),
    _gaussian("fixed-matrix", blr.FixedGaussian, MEAN, PRECISION),
    _gaussian("diagonal-1d", blr.DiagonalGaussian, [-1.2], 3.0),
    _gaussian("diagonal-3d", blr.DiagonalGaussian, MEAN, [2.0, 0.7, 5.0]),
    _gaussian("full-1d", blr.Gaussian, [0.8], 2.0),
    _gaussian("full-vector", blr.Gaussian, MEAN[:2], [2.0, 0.7]),
    _gaussian("full-3d", blr.Gaussian, MEAN, PRECISION),
]
