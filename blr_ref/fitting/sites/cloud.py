"""Rows that stand in for a classifier's lost ones: a site's precision is Σ wh xxᵀ, a cloud of x."""

import numpy as np

from ..._base.types import Array
from ..fitted import Fitted
from ..reading import Rows
from ..units import Units
from . import pooling
from .site import Site, recoding


def pseudo_labelled_rows(p: Fitted, site: Site) -> Rows | None:
    """Made-up rows whose curvature under q is the site's, to be treated as more memory.

    A Gaussian site punishes a label that is predicted ever better, and a logistic loss does not.
    These rows let the curvature fade as the real ones' would. At q they change nothing, and their
    labels do not matter, as a label enters the logistic loss only through a term linear in θ.
    """
    likelihood, S = p.likelihood, site.precision
    if likelihood.name != "logistic" or not (pooling.can_move(p) and p.facts.total_weight > 0):
        return None
    if p.facts.has_offset or S.ndim == 1 or (total := S[-1, -1]) < 1e-4:
        return None
    mean, d = S[-1, :-1] / total, len(S) - 1
    variances, axes = np.linalg.eigh(S[:-1, :-1] / total - np.outer(mean, mean))
    # Orthonormal columns keep the covariance exact, and make each row look like a Gaussian draw.
    mixing = np.linalg.qr(np.random.default_rng(0).standard_normal((n := 2 * d + 64, d)))[0]
    arms = np.sqrt(n) * mixing @ (axes * np.sqrt(np.maximum(variances, 0))).T
    X = mean + np.vstack([arms, -arms])
    design = np.column_stack([X, np.ones(len(X))])
    f, v = design @ p.q.mean, ((design @ p.q.factorised.spread.T) ** 2).sum(axis=1)
    y = likelihood.targets((f > 0).astype(np.float64), f.shape)
    bend = np.maximum(likelihood.expected(f, v, y)[2], total / (100 * p.facts.total_weight))
    return Rows(X, y, total / len(X) / bend, None)


def moved(Z: Array, old: Units, new: Units) -> Array:
    """The same rows in other units."""
    raw = np.column_stack([old.x_center + old.x_scale * Z, np.ones(len(Z))])
    return (raw @ recoding(old, new).T - new.x_center) / new.x_scale
