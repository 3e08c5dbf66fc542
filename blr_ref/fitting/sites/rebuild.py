"""A posterior from earlier ones, its `parts`: by fitting rows, or by adding up sites."""

from collections.abc import Sequence

import numpy as np

from ..._base.warnings import warn
from ...problems.linear import Linear
from ..diagnostics.warnings import degrees_of_freedom, warnings_without_rows
from ..fitted import Fitted
from ..reading import Rows
from ..solve.problem import Problem, Solution
from ..solve.solver import solve
from ..units import Units
from . import pooling
from .site import Site
from .squares import is_exact

_STALE = (
    "Approximate: some rows count only through the Gaussian sites that an earlier fit gave them, "
    "so q and its evidence bound differ from a fit to all the rows."
)


def problem_of(parts: Sequence[Fitted], new: Units, rows: Rows) -> Problem:
    """These rows under the parts' model, prior and dispersions, with nothing left to learn."""
    p, K, width = parts[0], parts[0].n_outputs, len(new.x_center)
    model = p.model if width == len(p.units.x_center) else Linear(width, K)
    likelihood, *_ = each = [pooling.likelihood_in(part, new) for part in parts]
    for name in p.facts.learned:
        value = pooling.geometric_mean(parts, (one.dispersion[name] for one in each))
        likelihood = likelihood.with_dispersion(**{name: float(value)})
    X = rows.X[:, 0] if p.facts.is_vector and width == 1 else rows.X
    prior = pooling.shared_prior(parts, new)
    return Problem(model, X, *rows[1:], likelihood, (), type(p.q), prior, None, K)


def solve_in(p: Fitted, problem: Problem, new: Units) -> Solution:
    found = solve(problem, np.random.default_rng(0), p.facts.standardized)
    return found._replace(history=found.history - problem.weights.sum() * np.log(new.y_scale))


def refit(parts: Sequence[Fitted], new: Units, rows: Rows, has_offset: bool = False) -> Fitted:
    """Fit rows that stand for all the data, and learn again whatever `fit` had learned."""
    facts, problem = parts[0].facts, problem_of(parts, new, rows)
    size = problem.model.n_params
    auto = {"auto": np.ones(size, bool), "auto_slopes": np.arange(size) < size - 1}
    problem = problem._replace(learned=facts.learned, auto=auto.get(facts.prior_kind))
    found = solve_in(parts[0], problem, new)
    return wrap(parts, new, problem, found, rows.weights.sum(), has_offset)


def from_sites(parts: Sequence[Fitted], new: Units, sites: Sequence[Site], weight: float) -> Fitted:
    none = Rows(np.empty((0, len(new.x_center))), np.empty(0), np.empty(0), None)
    problem = problem_of(parts, new, none)
    whole = Site.of_gaussian(problem.prior)
    for p, site in zip(parts, sites, strict=True):
        whole = whole + site.carried(p.units, new, problem.n_outputs)
    q, bound = whole.best(problem.family)
    found = Solution(q, np.array([bound]), True, problem.prior, problem.likelihood)
    return wrap(parts, new, problem, found, weight)


def wrap(
    parts: Sequence[Fitted],
    new: Units,
    problem: Problem,
    found: Solution,
    weight: float,
    has_offset: bool = False,
    notes: Sequence[str] = (),
) -> Fitted:
    p, facts = parts[0], parts[0].facts
    warnings = tuple(warnings_without_rows(problem, found, new))
    for message in warnings:
        warn(message)
    notes = [*(note for part in parts for note in part.facts.notes), *notes]
    if is_exact(p):
        dof = degrees_of_freedom(problem, found)
    else:
        dof = sum(part.facts.dof for part in parts)
        held = [*facts.learned, *["prior_precision"] * facts.learns_prior]
        held += ["the standardisation"] * (facts.standardized and not pooling.can_move(p))
        notes += [_STALE] + [f"Kept from earlier fits: {', '.join(held)}."] * bool(held)
    facts = facts._replace(
        total_weight=float(weight),
        dof=dof,
        has_offset=has_offset or any(part.facts.has_offset for part in parts),
        is_weighted=any(part.facts.is_weighted for part in parts),
        is_vector=problem.X.ndim == 1,
        warnings=warnings,
        notes=tuple(dict.fromkeys(notes)),
    )
    converged = found.converged and all(part.solution.converged for part in parts)
    return Fitted(found._replace(converged=converged), new, problem.model, facts)
