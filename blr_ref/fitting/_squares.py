"""Under Gaussian noise a site holds its rows' sums of squares, whatever q was.

Rows with the same sums give the same posterior. So a few can stand for all, and nothing is lost.
"""

import numpy as np

from .._base.types import Array
from ..families.gaussian import LOG_2PI
from . import _parts
from ._inputs import Encoding, Rows
from ._sites import Site
from .posterior import Posterior


def is_exact(p: Posterior) -> bool:
    is_noise = p._solution.likelihood.is_conjugate and "noise_precision" in p.dispersion
    return is_noise and p.model.is_linear and _parts.can_move(p) and _parts.family(p) == "full"


def sums_of_squares(p: Posterior, site: Site, weight: float, new: Encoding) -> Array:
    """Σ w rrᵀ for r = (z, 1, y), read off from log t = (n log(β/2π) − β Σ w (y − f)²)/2."""
    beta = _parts.likelihood_in(p, new).dispersion["noise_precision"]
    site = site.carried(p._encoding, new)
    yy = weight * (np.log(beta) - 2 * np.log(new.y_scale) - LOG_2PI) - 2 * site.constant
    squares = np.block([[site.matrix, site.linear[:, None]], [site.linear, yy]]) / beta
    squares[-2, -2] = weight
    return squares


def pseudo_rows(squares: Array, p: Posterior, new: Encoding) -> Rows:
    """A few rows with these sums of squares: their mean, ± each axis of their covariance."""
    weight, moments = squares[-2, -2], np.delete(squares, -2, axis=1) / squares[-2, -2]
    mean, second = moments[-2], np.delete(moments, -2, axis=0)
    size = np.sqrt(np.maximum(second.diagonal(), float(p._facts.standardized)))
    size[size == 0] = 1.0
    variances, axes = np.linalg.eigh((second - np.outer(mean, mean)) / np.outer(size, size))
    variances = np.maximum(variances, np.finfo(float).eps)  # Any less is rounding.
    arms = (axes * np.sqrt(len(mean) * variances)).T * size
    rows = mean + np.vstack([arms, -arms])
    if p._facts.standardized:
        rows[:, np.append(new.constant, new.y_constant)] = 0.0
    return Rows(rows[:, :-1], rows[:, -1], np.full(len(rows), weight / len(rows)), None)
