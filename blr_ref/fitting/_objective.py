"""The evidence bound of a linear model with one output, and its natural gradient, without sampling.

Under q = N(m, Σ) the output of row x is N(xᵀm, xᵀΣx), so `_marginals` gives each row's share.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from .._base.types import Array
from ..families.gaussian import LOG_2PI, GaussianFamily
from ..families.precision import DensePrecision
from ..problems.marginals import EXPECTED
from ._problem import Problem

_DENSE_UP_TO = 500  # parameters; beyond, a diagonal q never forms the Hessian


class Point(NamedTuple):
    """A q, and what the loop needs to know of it."""

    q: GaussianFamily
    bound: float
    misfit: float  # Σ w E[ℓ]
    g: Array  # E[∇ℓ]
    G: Array  # E[∇²ℓ], or its diagonal
    newton: Array  # −E[∇²ℓ]⁻¹ g
    gap: float  # the length of a whole step, in standard deviations


class Objective:
    def __init__(self, problem: Problem) -> None:
        X, y, w = np.column_stack([problem.X, np.ones(len(problem.X))]), problem.y, problem.weights
        self.likelihood, self.total = problem.likelihood, w.sum()
        if self.likelihood in ("logistic", "smoothed_hinge"):
            y = 2.0 * y - 1
        if self.likelihood == "squared" and len(X) > X.shape[1] + 1:
            # Sums of squares do not change under a rotation, which leaves only d + 1 rows.
            R: Any = np.linalg.qr(np.sqrt(w)[:, None] * np.column_stack([X, y]), mode="r")
            X, y, w = R[:, :-1], R[:, -1], np.ones(len(R))
        self.X, self.y, self.w = X, y, w

    def _blocks(self) -> Iterator[slice]:
        return (slice(start, start + 2048) for start in range(0, len(self.X), 2048))

    def curvature(self, bends: Array, prior: Array, ndim: int) -> Array:
        """Σ bᵢxᵢxᵢᵀ + diag(δ), or its diagonal."""
        if ndim == 1:
            return sum((bends[rows] @ self.X[rows] ** 2 for rows in self._blocks()), prior)
        G = np.diag(prior)
        for rows in self._blocks():
            G += (self.X[rows].T * bends[rows]) @ self.X[rows]
        return G / 2 + G.T / 2

    def at(self, q: GaussianFamily, prior: Array, noise: float) -> Point | None:
        """Evaluate q. None means that its bound is not finite."""
        m, S, variances = q.mean, q.precision, q.std**2
        root = q.factorised.spread.T if isinstance(q.factorised, DensePrecision) else None
        terms = np.empty((3, len(self.X)))
        for rows in self._blocks():
            X = self.X[rows]
            v = X**2 @ variances if root is None else ((X @ root) ** 2).sum(axis=1)
            terms[:, rows] = self.w[rows] * EXPECTED[self.likelihood](X @ m, v, self.y[rows])
        misfit, slopes, bends = terms[0].sum(), noise * terms[1], noise * terms[2]
        bound = q.entropy() - noise * misfit
        bound += (np.log(prior) - LOG_2PI - prior * (m**2 + variances)).sum() / 2
        if self.likelihood == "squared":
            bound += self.total * (np.log(noise) - LOG_2PI) / 2
        if not np.isfinite(bound):
            return None
        g, G = slopes @ self.X + prior * m, self.curvature(bends, prior, S.ndim)
        newton = -self._solve(bends, prior, G, g)
        gap = np.sqrt(abs(g @ newton) + (whitened(q, G - S) ** 2).sum())
        return Point(q, float(bound), float(misfit), g, G, newton, float(gap))

    def _solve(self, bends: Array, prior: Array, G: Array, g: Array) -> Array:
        if G.ndim == 2 or g.size <= _DENSE_UP_TO:
            return DensePrecision(G if G.ndim == 2 else self.curvature(bends, prior, 2)).solve(g)
        from scipy.sparse.linalg import LinearOperator, cg

        def hessian(x: Array) -> Array:
            return (bends * (self.X @ x)) @ self.X + prior * x

        operator = LinearOperator(g.shape * 2, hessian, dtype=float)
        return cg(operator, g, rtol=1e-8, maxiter=1000)[0]


def whitened(q: GaussianFamily, change: Array) -> Array:
    """A change of q's precision, or a stack of them, scaled so that its norm is Fisher's."""
    if not isinstance(q.factorised, DensePrecision):
        return change / q.precision / np.sqrt(2)
    root = q.factorised.spread
    return root @ change @ root.T / np.sqrt(2)
