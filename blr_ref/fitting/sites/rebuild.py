"""A posterior from earlier ones. It learns again whatever `fit` had learned."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..._base.checks import DomainError
from ...problems.linear import Linear
from ..diagnostics.warnings import announce, warnings_of, warnings_without_rows
from ..fitted import Facts, Fitted, conclude
from ..priors.default import with_priors
from ..reading import Rows
from ..solve.problem import Problem, Solution
from ..solve.solver import solve
from ..statistics import Statistics
from ..units import Units
from . import pooling
from .expansion import Chart, Sites, expand
from .staleness import TOLERATED, Part, staleness

_REMEDIES = {
    "update": "Pass more of the earlier rows as memory, or all of them, or refit on all the rows",
    "forget": "Refit on the remaining rows",
    "merge": "Use update with memory, or refit on all the rows",
}


class Pool(NamedTuple):
    """The earlier posteriors, and what is known of all the rows that now count."""

    parts: Sequence[Fitted]
    units: Units
    statistics: Statistics | None
    weight: float
    has_offset: bool = False  # whether any new rows have one
    is_weighted: bool = False

    def problem(self, rows: Rows) -> Problem:
        p, new = self.parts[0], self.units
        facts, K, width = p.facts, p.n_outputs, len(new.x_center)
        model = p.model if width == len(p.units.x_center) else Linear(width, K)
        X = rows.X[:, 0] if facts.is_vector and width == 1 else rows.X
        parts = pooling.likelihood_in(p, new), facts.learned, type(p.q)
        prior = pooling.shared_prior(self.parts, new)
        problem = Problem(model, X, *rows[1:], *parts, prior, (), K, None, facts.method)
        return with_priors(problem, facts.prior_kind, self.statistics, new)

    def solve(self, problem: Problem) -> Solution:
        return solve(problem, np.random.default_rng(0), self.parts[0].facts.standardized)

    def facts(self, problem: Problem, warnings: Sequence[str]) -> Facts:
        return self.parts[0].facts._replace(
            total_weight=float(self.weight),
            has_offset=self.has_offset or any(p.facts.has_offset for p in self.parts),
            is_weighted=self.is_weighted or any(p.facts.is_weighted for p in self.parts),
            is_vector=problem.X.ndim == 1,
            warnings=tuple(warnings),
            notes=(),
        )


def refit(pool: Pool, rows: Rows, are_real: bool = False) -> Fitted:
    """Fit rows that are all the data, or that stand for it exactly."""
    found = pool.solve(problem := pool.problem(rows))
    judged = problem, found, pool.units
    warnings = warnings_of(*judged, pool.statistics) if are_real else warnings_without_rows(*judged)
    facts = pool.facts(problem, warnings)
    return announce(conclude(problem, found, pool.units, facts, pool.statistics))


def beside_sites(pool: Pool, parts: Sequence[Part], rows: Rows | None, action: str) -> Fitted:
    """Fit these rows, if any, with each part's sites standing in for the rest."""
    new, none = pool.units, np.empty(0)
    problem = pool.problem(rows or Rows(np.empty((0, len(new.x_center))), none, none, None))
    chart, held = Chart(problem.learned, new.y_scale), problem.likelihood
    likelihood = chart.likelihood_at(chart.inside(chart(held), held), held)
    sites = [part.sites.carried(part.fitted.units, new, problem.n_outputs) for part in parts]
    old, is_dense = sum(sites[1:], sites[0]), all(part.sites.is_dense for part in parts)
    earlier, remedy = old.earlier(chart, likelihood), _REMEDIES[action]
    is_plain = problem.model.has_coefficients and problem.n_outputs == 1
    if action == "merge" and is_plain and problem.family.curvature_ndim == 2:
        remedy += ", which fit_shards does without gathering them"
    try:
        found = pool.solve(problem := problem._replace(likelihood=likelihood, earlier=earlier))
    except DomainError as cause:
        raise DomainError(
            f"{action} finds no Gaussian from the earlier rows' sites. {remedy}."
        ) from cause

    whole, alone = old, None
    if rows is not None:
        alone = problem._replace(likelihood=found.likelihood, earlier=None)
        whole += expand(alone, found.q, new.y_scale)
    if not is_dense:
        whole = Sites(whole.parameters.diagonal(found.q.mean), whole.dispersions)
    facts = pool.facts(problem, warnings_without_rows(problem, found, new))
    result = conclude(problem, found, new, facts, pool.statistics, whole)
    if not (error := staleness(result, old, parts, alone)) <= TOLERATED:
        raise ValueError(
            f"{action} cannot come close enough to a refit: it may be {error:.2g} standard "
            f"deviations off, and the limit is {TOLERATED}. The earlier rows count only through "
            f"their sites, which hold near their own fit, and the posterior moves too far from it. "
            f"{remedy}."
        )
    note = (
        "Approximate: some rows count only through the Gaussian sites that an earlier fit gave "
        f"them. A refit should lie within about {max(error, 0.01):.2f} standard deviations."
    )
    converged = found.converged and all(p.solution.converged for p in pool.parts)
    solution = result.solution._replace(converged=converged)
    return announce(replace(result, solution=solution, facts=result.facts._replace(notes=(note,))))
