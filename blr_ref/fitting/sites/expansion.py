"""The sites that stand in for a posterior's rows, and where each was taken.

A site is a second-order expansion of its rows' expected loss, so it holds only near the q that
gave it. The learned dispersions have an expansion too. Its coordinates are those in which the loss
is most nearly quadratic: the logarithm of a scale, and one over a shape, which is 0 for a Poisson
or for Gaussian tails.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..._base.types import Array
from ...families.gaussian import GaussianFamily
from ...problems.likelihoods import Likelihood
from ...rule.estimators import Estimator
from ...rule.iterate import Iterate
from ..solve.hyperparameters import central, expected_loss
from ..solve.marginals import Marginals
from ..solve.problem import Earlier, Problem
from ..solve.sampled import draws_for
from ..units import Units
from .site import Site

_DRAWS = 2048
_NUDGE = 1e-3


@dataclass(frozen=True)
class Expansion:
    """A sum over batches k, each expanded under its own N(mₖ, Σₖ) with the curvature Gₖ."""

    site: Site
    anchors: Site  # its loss is Σ (θ − mₖ)ᵀGₖ(θ − mₖ)/2
    spread: float  # Σ tr(GₖΣₖ)

    @classmethod
    def at(cls, site: Site, m: Array, spread: float = 0.0) -> Expansion:
        return cls(site, Site.around(m, 0.0, 0 * m, site.precision), spread)

    @classmethod
    def under(cls, site: Site, q: GaussianFamily) -> Expansion:
        return cls.at(site, q.mean, site.spread(q))

    def __add__(self, other: Expansion) -> Expansion:
        sums = self.site + other.site, self.anchors + other.anchors
        return Expansion(*sums, self.spread + other.spread)

    def __neg__(self) -> Expansion:
        return Expansion(self.site * -1, self.anchors * -1, -self.spread)

    @property
    def centre(self) -> Array:
        """Where the sites were taken, on average."""
        G, h = self.anchors.precision, self.anchors.linear
        return np.linalg.lstsq(G, h)[0] if G.ndim == 2 else np.divide(h, G, 0 * h, where=G != 0)

    def moved(self, m: Array) -> float:
        """Σ hΔ²: each row's bend, times the squared move of its output since its site was taken."""
        return abs(2 * self.anchors.log(m))

    def diagonal(self, m: Array) -> Expansion:
        """Without the rest of the curvature, but with the same values and slopes at m."""
        pair = self.site, self.anchors
        site, anchors = (Site.around(m, -t.log(m), t.slope(m), t.diagonal) for t in pair)
        return Expansion(site, anchors, self.spread)


@dataclass(frozen=True)
class Sites:
    parameters: Expansion
    dispersions: Expansion

    def __add__(self, other: Sites) -> Sites:
        return Sites(self.parameters + other.parameters, self.dispersions + other.dispersions)

    def __sub__(self, other: Sites) -> Sites:
        return self + Sites(-other.parameters, -other.dispersions)

    @property
    def is_dense(self) -> bool:
        return self.parameters.site.precision.ndim == 2

    def carried(self, old: Units, new: Units, outputs: int) -> Sites:
        e = self.parameters
        site, anchors = (t.carried(old, new, outputs) for t in (e.site, e.anchors))
        return Sites(Expansion(site, anchors, e.spread), self.dispersions)

    def earlier(self, chart: Chart, likelihood: Likelihood) -> Earlier:
        """For a solver. Downward curvature, which sampling or outliers leave, would lead it off."""
        e, flat = self.parameters, self.dispersions.site.flattened(chart(likelihood))
        return Earlier(e.site.flattened(e.centre), lambda other: flat.log(chart(other)))


class Chart(NamedTuple):
    """The coordinates of the learned dispersions, for y in the data's units."""

    learned: tuple[str, ...]
    y_scale: float

    def __call__(self, likelihood: Likelihood) -> Array:
        values, powers = likelihood.dispersion, likelihood.dispersion_powers
        return np.array(
            [
                np.log(values[k]) + powers[k] * np.log(self.y_scale)
                if powers.get(k)
                else 1 / values[k]
                for k in self.learned
            ]
        )

    def likelihood_at(self, u: Array, likelihood: Likelihood) -> Likelihood:
        powers = likelihood.dispersion_powers
        values = {
            k: np.exp(x - powers[k] * np.log(self.y_scale)) if powers.get(k) else 1 / x
            for k, x in zip(self.learned, u.tolist(), strict=True)
        }
        return likelihood.with_dispersion(**values)

    def inside(self, u: Array, likelihood: Likelihood) -> Array:
        """Away from a shape's limit at 0, near which its differences are only rounding."""
        return np.where(self.is_shape(likelihood), np.maximum(u, _NUDGE), u)

    def is_shape(self, likelihood: Likelihood) -> Array:
        return np.array([not likelihood.dispersion_powers.get(k) for k in self.learned], bool)

    def guessed(self, likelihood: Likelihood, weight: float) -> Expansion:
        """Where no expansion was kept: at rest, with about the curvature that a row usually has."""
        u = self(likelihood)
        each = np.where(self.is_shape(likelihood), 0.1 / np.maximum(u, 0.3) ** 2, 1.0)
        return Expansion.at(Site.around(u, 0.0, 0 * u, np.diag(weight * each)), u)


def _estimator(problem: Problem) -> Estimator:
    if problem.has_marginals:
        return Marginals.of(problem)
    return draws_for(problem, np.random.default_rng(0), _DRAWS)


def expand_parameters(problem: Problem, q: GaussianFamily, y_scale: float) -> Expansion:
    """The problem's rows under q, with as much of their curvature as its family keeps."""
    average, risk = _estimator(problem), problem.loss
    value, (g, G, _) = average.value(q, risk), average.moments(q, risk)
    if G.ndim > q.curvature_ndim and not problem.loses_correlations:
        G = G.diagonal()
    site = Site.around(q.mean, value + problem.weights.sum() * np.log(y_scale), g, G)
    return Expansion.under(site.plus(site.spread(q) / 2), q)


def expand_dispersions(problem: Problem, q: GaussianFamily, y_scale: float) -> Expansion:
    likelihood, chart = problem.likelihood, Chart(problem.learned, y_scale)
    if not problem.learned:
        return chart.guessed(likelihood, 0.0)
    now = Iterate(q, problem.loss, _estimator(problem))

    def loss(u: Array) -> float:
        return expected_loss(now, chart.likelihood_at(u, likelihood))

    centre = u = chart(likelihood)
    inside = chart.inside(u, likelihood)
    if (inside != u).any() and loss(inside) - loss(u) < 0.01 * problem.weights.sum():
        centre = inside  # The loss is as good as quadratic up to there.
    nudges = np.where(chart.is_shape(likelihood), np.minimum(centre / 2, _NUDGE), _NUDGE)
    site = Site.around(centre, 0.0, *central(lambda h: loss(centre + h), nudges))
    return Expansion.at(site.plus(-site.log(u)), u)


def expand(problem: Problem, q: GaussianFamily, y_scale: float) -> Sites:
    return Sites(expand_parameters(problem, q, y_scale), expand_dispersions(problem, q, y_scale))
