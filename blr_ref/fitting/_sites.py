"""At the rule's fixed point a posterior is its prior plus one site for each row: λ = λ₀ + Σ ηᵢ.

A site is a Gaussian-shaped stand-in t(θ) for a likelihood, with ηᵢ = −∇_μ E_q[ℓᵢ]. Its constant
makes E_q[log t] the expected log likelihood, so that log ∫ prior · t is the evidence bound. Sites
multiply by adding. Constants are of y in the data's units, as `Posterior.elbo` is.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._base.types import Array
from ..families.gaussian import LOG_2PI, GaussianFamily
from ..families.named import FAMILIES
from ..families.precision import DensePrecision, DiagonalPrecision
from ..problems.prior import Prior
from ._draws import Misfit
from ._inputs import Encoding, Rows, standardize_columns
from ._objective import Objective
from ._problem import Problem, Solution

_DRAWS = 2048
_CANCELLED = 1e-11  # A variance that subtraction leaves at less of its terms is rounding.


@dataclass(frozen=True)
class Site:
    """log t(θ) = constant + linear·θ − θᵀ precision θ/2. The precision need not be positive."""

    constant: float
    linear: Array
    precision: Array  # a matrix, or its diagonal

    @classmethod
    def of_gaussian(cls, q: GaussianFamily | Prior) -> Site:
        """The density of q."""
        linear = _times(q.precision, q.mean)
        log_det = _factorised(q.precision).log_det()
        constant = float(log_det - q.mean.size * LOG_2PI - q.mean @ linear) / 2
        return cls(constant, linear, q.precision)

    @classmethod
    def of_posterior(cls, solution: Solution) -> Site:
        """The sum of the sites of all the rows fitted: q/prior, times the evidence."""
        ratio = cls.of_gaussian(solution.q) - cls.of_gaussian(solution.prior)
        return ratio.plus(solution.history[-1])

    @classmethod
    def of_rows(cls, problem: Problem, q: GaussianFamily, y_scale: float) -> Site:
        """The sum of the sites of the problem's rows under q: precision G, linear term Gm − g."""
        m, ndim = q.mean, q.curvature_ndim
        if problem.model.is_linear and problem.n_outputs == 1:
            value, g, G = 0.0, np.zeros(m.size), np.zeros(m.shape * ndim)
            for block in Objective.of(problem).blocks:
                terms = block.w * problem.likelihood.expected(*block.marginals(q), block.y)
                value, g = value + terms[0].sum(), g + block.design @ terms[1]
                G = G + block.curvature(terms[2], ndim)
        else:
            misfit = Misfit(problem, problem.likelihood)
            draws = misfit.draw(min(_DRAWS, 2**24 // m.size), np.random.default_rng(0))
            value, (g, G) = misfit.expected(q, draws), misfit.derivatives(q, draws, ndim)  # type: ignore[assignment]
        spread = (G * (q.covariance if ndim == 2 else q.std**2)).sum()
        at_mean = spread / 2 - value - problem.weights.sum() * np.log(y_scale)
        return cls(at_mean + g @ m - m @ _times(G, m) / 2, _times(G, m) - g, G)

    def __add__(self, other: Site) -> Site:
        same = self.precision.ndim == other.precision.ndim
        precision = self.precision + other.precision if same else self.matrix + other.matrix
        return Site(self.constant + other.constant, self.linear + other.linear, precision)

    def __mul__(self, factor: float) -> Site:
        return Site(factor * self.constant, factor * self.linear, factor * self.precision)

    def __sub__(self, other: Site) -> Site:
        return self + other * -1.0

    def plus(self, constant: float) -> Site:
        return Site(self.constant + constant, self.linear, self.precision)

    @property
    def matrix(self) -> Array:
        return self.precision if self.precision.ndim == 2 else np.diag(self.precision)

    def normalised(self) -> tuple[Prior, float]:
        """t/∫t and log ∫t. A DomainError if the precision is not positive."""
        gaussian = Prior(_factorised(self.precision).solve(self.linear), self.precision)
        return gaussian, float(self.constant - Site.of_gaussian(gaussian).constant)

    def best(self, family: str) -> tuple[GaussianFamily, float]:
        """The family's closest q to t, and its bound on log ∫t."""
        exact, log_total = self.normalised()
        q = FAMILIES[family]
        best = q(exact.mean, precision=exact.curvature(exact.mean.size, q.curvature_ndim))
        return best, log_total + (
            _factorised(self.precision).log_det() - best.factorised.log_det()
        ) / 2

    def flattened(self, q: GaussianFamily) -> Site:
        """With no downward curvature, and the same expected value and slope under q."""
        if self.precision.ndim == 1:
            D, spread = np.maximum(-self.precision, 0), q.std**2
        else:
            values, V = np.linalg.eigh(-self.precision)
            D, spread = V * np.maximum(values, 0) @ V.T, q.covariance
        pull = _times(D, q.mean)
        return self + Site(((D * spread).sum() - q.mean @ pull) / 2, pull, (D + D.T) / 2)

    def carried(self, old: Encoding, new: Encoding, outputs: int = 1) -> Site:
        """The same function of a linear model's outputs, in other units: t(Aθ + b)."""
        if same_units(old, new):
            return self
        T = recoding(old, new)
        M = np.zeros((len(T) + 1, T.shape[1]))  # (z_new, 1) = M (z_old, 1)
        M[:-1, :-1] = T[:, :-1] * old.x_scale / new.x_scale[:, None]
        M[:-1, -1], M[-1, -1] = (T @ np.append(old.x_center, 1) - new.x_center) / new.x_scale, 1
        A = np.kron(M.T * (new.y_scale / old.y_scale), np.eye(outputs))
        b = np.zeros(len(A))
        b[-outputs:] = (new.y_center - old.y_center) / old.y_scale
        pull, S = _times(self.precision, b), A.T @ self.matrix @ A
        constant = self.constant + float(b @ (self.linear - pull / 2))
        return Site(constant, (self.linear - pull) @ A, (S + S.T) / 2)


def _times(S: Array, x: Array) -> Array:
    return S @ x if S.ndim == 2 else S * x


def _factorised(S: Array) -> DensePrecision | DiagonalPrecision:
    return DensePrecision(S) if S.ndim == 2 else DiagonalPrecision(S)


def same_units(a: Encoding, b: Encoding) -> bool:
    first, second = (np.hstack([e.x_center, e.x_scale, e.y_center, e.y_scale]) for e in (a, b))
    return a.coding == b.coding and np.array_equal(first, second)


def recoding(old: Encoding, new: Encoding) -> Array:
    """T, where rows coded as x by `old` are coded as T (x, 1) by `new`. Names are matched."""
    basis, columns = iter(np.eye(len(old.x_center) + 1)), {}
    one = np.append(np.zeros(len(old.x_center)), 1.0)
    for name in old.coding.names:
        if name not in old.levels:
            columns[name] = [next(basis)]
            continue
        reference, *others = old.levels[name]
        known = {level: next(basis) for level in others}
        known[reference] = one - sum(known.values())
        columns[name] = [known.get(level, 0 * one) for level in new.levels[name][1:]]
    return np.array([row for name in new.coding.names for row in columns[name]])


class Statistics(NamedTuple):
    """Of each coded column and, last, of y less its offset: all that standardising needs."""

    weight: float  # negative for rows to take away
    mean: Array
    std: Array  # zero if constant

    @classmethod
    def of_encoding(cls, e: Encoding, weight: float) -> Statistics:
        """Of the rows that a standardising encoding was made from."""
        std = np.append(e.x_scale * ~e.constant, e.y_scale * (not e.y_constant))
        return cls(weight, np.append(e.x_center, e.y_center), std)

    @classmethod
    def of_rows(cls, rows: Rows, in_units_of_y: bool) -> Statistics:
        """Of rows in the data's units, as `encoding.raw` reads them."""
        y = rows.y - (0.0 if rows.offset is None else rows.offset) if in_units_of_y else 0.0
        table = np.column_stack([rows.X, np.broadcast_to(y, len(rows.X))])
        mean, scale, constant = standardize_columns(table, rows.weights)
        return cls(float(rows.weights.sum()), mean, scale * ~constant)

    @classmethod
    def pooled(cls, parts: Sequence[Statistics]) -> Statistics:
        """The law of total variance. A std is NaN if more was taken away than was there."""
        weights, means, stds = map(np.array, zip(*parts, strict=True))
        shares, gaps = weights / weights.sum(), means - means[0]
        shift = shares @ gaps
        unit = np.maximum(stds, abs(gaps)).max(axis=0) + np.finfo(float).tiny  # against overflow
        squares = (stds / unit) ** 2 + ((gaps - shift) / unit) ** 2
        variance, size = shares @ squares, abs(shares) @ squares
        rounding = 32 * np.finfo(float).eps * abs(shares) @ abs(means)
        if weights.min() < 0:
            variance[abs(variance) * unit <= size * (_CANCELLED * unit + rounding)] = 0.0
        std, mean = unit * np.sqrt(np.where(variance < 0, np.nan, variance)), means[0] + shift
        std[std <= rounding / 2] = 0.0
        mean[(std == 0) & (abs(mean) <= rounding + _CANCELLED * unit)] = 0.0
        return cls(float(weights.sum()), mean, std)

    def recoded(self, old: Encoding, new: Encoding) -> Statistics:
        """Under other levels. An indicator that is 1 in a share p of rows has variance p(1 − p)."""
        if old.coding == new.coding:
            return self
        T = recoding(old, new)
        mean, is_reference = T @ np.append(self.mean[:-1], 1), T[:, -1] == 1
        std = np.where(is_reference, np.sqrt(abs(mean * (1 - mean))), T[:, :-1] @ self.std[:-1])
        return Statistics(self.weight, np.append(mean, self.mean[-1]), np.append(std, self.std[-1]))

    def encoding(self, like: Encoding, in_units_of_y: bool) -> Encoding:
        """The standardisation that `fit` would choose, with the names and levels of `like`."""
        flat = self.std == 0
        scale = np.where(flat, np.where(self.mean == 0, 1.0, abs(self.mean)), self.std)
        e = like._replace(x_center=self.mean[:-1], x_scale=scale[:-1], constant=flat[:-1])
        if not in_units_of_y:
            return e
        center, unit = float(self.mean[-1]), float(scale[-1])
        return e._replace(y_center=center, y_scale=unit, y_constant=bool(flat[-1]))
