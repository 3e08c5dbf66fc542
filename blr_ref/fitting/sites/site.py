"""At the rule's fixed point a posterior is its prior plus one site for each row: λ = λ₀ + Σ ηᵢ.

A site is a Gaussian-shaped approximation t(θ) of a likelihood, with ηᵢ = −∇_μ E_q[ℓᵢ]. Its constant
makes E_q[log t] the expected log likelihood, so that log ∫ prior · t is the evidence bound. Sites
multiply by adding. Constants are of y in the data's units, as `Posterior.elbo` is.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..._base.types import Array
from ...families.gaussian import LOG_2PI, GaussianFamily
from ...problems.prior import Prior
from ...rule.iterate import factorise
from ..solve.marginals import Marginals
from ..solve.problem import Problem, Solution
from ..solve.sampled import draws_for
from ..units import Units

_DRAWS = 2048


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
        log_det = factorise(q.precision).log_det()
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
        rng, risk = np.random.default_rng(0), problem.loss
        average = (
            Marginals.of(problem) if problem.has_marginals else draws_for(problem, rng, _DRAWS)
        )
        value, (g, G, _) = average.value(q, risk), average.moments(q, risk)
        G = G if G.ndim == ndim else G.diagonal()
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
        gaussian = Prior(factorise(self.precision).solve(self.linear), self.precision)
        return gaussian, float(self.constant - Site.of_gaussian(gaussian).constant)

    def best(self, family: type[GaussianFamily]) -> tuple[GaussianFamily, float]:
        """The family's closest q to t, and its bound on log ∫t."""
        exact, log_total = self.normalised()
        best = family(exact.mean, precision=exact.curvature(exact.mean.size, family.curvature_ndim))
        return best, log_total + (
            factorise(self.precision).log_det() - best.factorised.log_det()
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

    def carried(self, old: Units, new: Units, outputs: int = 1) -> Site:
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


def same_units(a: Units, b: Units) -> bool:
    first, second = (np.hstack([e.x_center, e.x_scale, e.y_center, e.y_scale]) for e in (a, b))
    return a.coding == b.coding and np.array_equal(first, second)


def recoding(old: Units, new: Units) -> Array:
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
