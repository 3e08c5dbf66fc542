"""A posterior from earlier ones, its `parts`: by fitting rows, or by adding up sites."""

from collections.abc import Sequence

import numpy as np

from .._base.warnings import warn
from ..problems.linear import Linear
from . import _parts
from ._doubts import degrees_of_freedom, doubts_without_rows
from ._fit import solve
from ._inputs import Encoding, Rows
from ._problem import Problem, Solution
from ._sites import Site
from ._squares import is_exact
from .posterior import Posterior

_STALE = (
    "Approximate: some rows count only through the Gaussian sites that an earlier fit gave them, "
    "so q and its evidence bound differ from a fit to all the rows."
)


def problem_of(parts: Sequence[Posterior], new: Encoding, rows: Rows) -> Problem:
    """These rows under the parts' model, prior and dispersions, with nothing left to learn."""
    p, K, width = parts[0], _parts.outputs(parts[0]), len(new.x_center)
    model = p.model if width == len(p._encoding.x_center) else Linear(width, K)
    likelihood, *_ = each = [_parts.likelihood_in(part, new) for part in parts]
    for name in p._facts.learned:
        value = _parts.geometric_mean(parts, (one.dispersion[name] for one in each))
        likelihood = likelihood.with_dispersion(**{name: float(value)})
    X = rows.X[:, 0] if p._facts.is_vector and width == 1 else rows.X
    prior = _parts.shared_prior(parts, new)
    return Problem(model, X, *rows[1:], likelihood, (), _parts.family(p), prior, None, K)


def solve_in(p: Posterior, problem: Problem, new: Encoding) -> Solution:
    found = solve(problem, np.random.default_rng(0), p._facts.standardized)
    return found._replace(history=found.history - problem.weights.sum() * np.log(new.y_scale))


def refit(
    parts: Sequence[Posterior], new: Encoding, rows: Rows, has_offset: bool = False
) -> Posterior:
    """Fit rows that stand for all the data, and learn again whatever `fit` had learned."""
    facts, problem = parts[0]._facts, problem_of(parts, new, rows)
    size = problem.model.n_params
    auto = {"auto": np.ones(size, bool), "auto_slopes": np.arange(size) < size - 1}
    problem = problem._replace(learned=facts.learned, auto=auto.get(facts.prior_kind))
    found = solve_in(parts[0], problem, new)
    return wrap(parts, new, problem, found, rows.weights.sum(), has_offset)


def from_sites(
    parts: Sequence[Posterior], new: Encoding, sites: Sequence[Site], weight: float
) -> Posterior:
    none = Rows(np.empty((0, len(new.x_center))), np.empty(0), np.empty(0), None)
    problem = problem_of(parts, new, none)
    whole = Site.of_gaussian(problem.prior)
    for p, site in zip(parts, sites, strict=True):
        whole = whole + site.carried(p._encoding, new, problem.n_outputs)
    q, bound = whole.best(problem.family)
    found = Solution(q, np.array([bound]), True, problem.prior, problem.likelihood)
    return wrap(parts, new, problem, found, weight)


def wrap(
    parts: Sequence[Posterior],
    new: Encoding,
    problem: Problem,
    found: Solution,
    weight: float,
    has_offset: bool = False,
    notes: Sequence[str] = (),
) -> Posterior:
    p, facts = parts[0], parts[0]._facts
    doubts = tuple(doubts_without_rows(problem, found, new))
    for doubt in doubts:
        warn(doubt)
    notes = [*(note for part in parts for note in part._facts.notes), *notes]
    if is_exact(p):
        dof = degrees_of_freedom(problem, found)
    else:
        dof = sum(part._facts.dof for part in parts)
        held = [*facts.learned, *["prior_precision"] * facts.prior_kind.startswith("auto")]
        held += ["the standardisation"] * (facts.standardized and not _parts.can_move(p))
        notes += [_STALE] + [f"Kept from earlier fits: {', '.join(held)}."] * bool(held)
    facts = facts._replace(
        total_weight=float(weight),
        dof=dof,
        has_offset=has_offset or any(part._facts.has_offset for part in parts),
        is_weighted=any(part._facts.is_weighted for part in parts),
        is_vector=problem.X.ndim == 1,
        doubts=doubts,
        notes=tuple(dict.fromkeys(notes)),
    )
    converged = found.converged and all(part.converged for part in parts)
    return Posterior(found._replace(converged=converged), new, problem.model, facts)
