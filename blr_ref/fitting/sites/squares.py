"""Under Gaussian noise a site holds its rows' sums of squares, whatever q was.

Rows with the same sums give the same posterior. So a few can stand for all, and nothing is lost.
"""

import numpy as np

from ..._base.types import Array
from ...families.gaussian import LOG_2PI
from ..fitted import Fitted
from ..reading import Rows
from ..solve.pseudo_observations import pseudo_observations
from ..units import Units
from . import pooling
from .site import Site


def is_exact(p: Fitted) -> bool:
    is_noise = p.likelihood.is_conjugate and "noise_precision" in p.dispersion
    return is_noise and pooling.can_move(p) and p.all_sites.is_dense


def sums_of_squares(p: Fitted, site: Site, weight: float, new: Units) -> Array:
    """Σ w rrᵀ for r = (z, 1, y), read off from log t = (n log(β/2π) − β Σ w (y − f)²)/2."""
    beta = pooling.likelihood_in(p, new).dispersion["noise_precision"]
    site = site.carried(p.units, new)
    yy = weight * (np.log(beta) - 2 * np.log(new.y_scale) - LOG_2PI) - 2 * site.constant
    squares = np.block([[site.matrix, site.linear[:, None]], [site.linear, yy]]) / beta
    squares[-2, -2] = weight
    return squares


def pseudo_rows(squares: Array, p: Fitted, new: Units) -> Rows:
    """A few rows with these sums of squares: see `pseudo_observations`."""
    weight, moments = squares[-2, -2], np.delete(squares, -2, axis=1) / squares[-2, -2]
    mean, second = moments[-2], np.delete(moments, -2, axis=0)
    size = np.sqrt(np.maximum(second.diagonal(), float(p.facts.standardized)))
    size[size == 0] = 1.0
    variances, axes = np.linalg.eigh((second - np.outer(mean, mean)) / np.outer(size, size))
    variances = np.maximum(variances, np.finfo(float).eps)  # Any less is rounding.
    rows, weights = pseudo_observations(weight, mean, (axes * np.sqrt(variances)).T * size)
    if p.facts.standardized:
        rows[:, np.append(new.constant, new.y_constant)] = 0.0
    return Rows(rows[:, :-1], rows[:, -1], weights, None)
