"""Draws from a mixture, weighted by r = p/g so that they stand for the density p (lesson 50).

The proposal g is the mixture, but a fifth of its draws come from Student's t in place of each
Gaussian. Those heavy tails find mass that lies further out, and keep its weights small
(Hesterberg 1995).
"""

from __future__ import annotations

from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammaln, logsumexp, softmax

from ..._base.types import Array
from ...families.mixture import Mixture
from ...problems.data_term import DataTerm

_HEAVY, _DOF = 0.2, 3.0  # the share of the t draws, and their degrees of freedom
_WANTED, _MOST = 7000, 40_000  # effective draws, and draws


@dataclass(frozen=True)
class WeightedDraws:
    mixture: Mixture
    points: Array
    log_density: Array  # log p
    log_mixture: Array  # log q
    log_proposal: Array  # log g
    is_gaussian: NDArray[np.bool_]  # whether each is a draw from the mixture itself

    @classmethod
    def of(cls, target: DataTerm, q: Mixture, n: int, rng: np.random.Generator) -> WeightedDraws:
        d, is_gaussian = q.mean.size, np.arange(n) >= _HEAVY * n
        widths = np.where(is_gaussian, 1.0, np.sqrt(_DOF / rng.chisquare(_DOF, n)))
        points = widths[:, None] * rng.standard_normal((n, d))
        labels = rng.choice(len(q.components), n, p=q.weights)
        for k, each in enumerate(q.components):
            points[labels == k] = each.mean + each.factorised.color(points[labels == k])
        log_q = log_t = np.full(n, -np.inf)
        to_t = gammaln((_DOF + d) / 2) - gammaln(_DOF / 2) - d / 2 * np.log(_DOF / 2)
        for weight, each in zip(q.weights, q.components, strict=True):
            top = np.log(weight) + each.log_pdf(each.mean)
            squares = (each.factorised.whiten(points - each.mean) ** 2).sum(axis=1)
            log_q = np.logaddexp(log_q, top - squares / 2)
            log_t = np.logaddexp(log_t, top + to_t - (_DOF + d) / 2 * np.log1p(squares / _DOF))
        log_g = np.logaddexp(np.log(1 - _HEAVY) + log_q, np.log(_HEAVY) + log_t)
        return cls(q, points, -target.values(points), log_q, log_g, is_gaussian)

    def more(self, target: DataTerm, n: int, rng: np.random.Generator) -> WeightedDraws:
        new = WeightedDraws.of(target, self.mixture, n, rng)
        names = (field.name for field in fields(self)[1:])
        joined = (np.concatenate([getattr(self, k), getattr(new, k)]) for k in names)
        return WeightedDraws(self.mixture, *joined)

    def filled(self, target: DataTerm, rng: np.random.Generator) -> WeightedDraws:
        """With enough draws for a summary, or as many as are worth their cost."""
        while self.effective_size < _WANTED and len(self.points) < _MOST:
            self = self.more(target, 4000, rng)
        return self

    @cached_property
    def weights(self) -> Array:
        """r, with sum 1. None counts for more than √n average ones (Ionides 2008)."""
        r = np.minimum(self.raw_weights, len(self.points) ** -0.5)
        return r / r.sum()

    @cached_property
    def raw_weights(self) -> Array:
        return softmax(self.log_density - self.log_proposal)

    @cached_property
    def frontier(self) -> float:
        """The mass that lies beyond the mixture's outermost thousandth, along the worst coordinate.

        What is seen there shows that more lies further out, where no draw goes.
        """
        low, high = np.quantile(self.points[self.is_gaussian], [0.001, 0.999], axis=0)
        return float((self.raw_weights @ np.hstack([self.points < low, self.points > high])).max())

    @property
    def own_weights(self) -> Array:
        """Those that make the draws stand for the mixture."""
        return softmax(self.log_mixture - self.log_proposal)

    @property
    def own_log_ratios(self) -> Array:
        """log p/q, at the draws from the mixture itself."""
        return (self.log_density - self.log_mixture)[self.is_gaussian]

    @property
    def effective_size(self) -> float:
        """How many equal weights these are worth: (Σr)²/Σr²."""
        return 1 / float(self.weights @ self.weights)

    @property
    def efficiency(self) -> float:
        return self.effective_size / len(self.points)

    @property
    def log_evidence(self) -> float:
        """log E_g[p/g], less the same estimate of log E_g[q/g] = 0, whose noise it shares."""
        logs = np.array([self.log_density, self.log_mixture]) - self.log_proposal
        return float(np.subtract(*logsumexp(logs, axis=1)))

    @property
    def elbo(self) -> float:
        return float(self._floored().mean())

    def gain_over(self, other: WeightedDraws) -> float:
        """By how much the evidence bound is higher, beyond chance."""
        a, b = self._floored(), other._floored()
        return float(a.mean() - b.mean() - np.sqrt(a.var() / len(a) + b.var() / len(b)))

    def _floored(self) -> Array:
        """Beyond an edge the log ratio is −∞, which would hide all else."""
        return np.maximum(self.own_log_ratios, self.log_evidence - 20)
