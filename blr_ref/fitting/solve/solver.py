"""`fit` is the rule: a `Loss`, a way to average it over q, and `converge`.

A linear model with one output needs no draws, as its rows' `Marginals` are one-dimensional
integrals. That case is here, and ends at the best Gaussian of the family. `sampled` has the
softmax and networks, and `laplace` takes the averages at the mean.

`extrapolated` may blend a few of the rule's steps into one, which saves time and has the same fixed
point. If the prior or a dispersion is to be learned, `peaks` runs the rule for one value after
another.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from ..._base.checks import DomainError
from ..._base.warnings import warn
from ...families.full import Gaussian
from ...rule.acceleration import extrapolated
from ...rule.converge import converge
from ...rule.iterate import Iterate
from ...rule.stopping import Limits
from . import laplace, peaks, sampled
from .marginals import Marginals
from .problem import Problem, Record, Solution
from .shapes import under_best_prior
from .starts import linear_start, with_noise

# A whole step of 10⁻⁷ standard deviations; or of 10⁻⁴, if rounding allows no further one
EXACT = Limits(tolerance=1e-7**2 / 2, rounding=1e-4**2 / 2, steps=500)


@np.errstate(all="ignore")  # What overflows is refused by its bound, or as a DomainError.
def solve(
    problem: Problem,
    rng: np.random.Generator,
    standardized: bool = True,
    tick: Callable[[], object] = lambda: None,
) -> Solution:
    """The best q, and with it whatever else is to be learned. `tick` is called after each step."""
    history: list[float] = []

    def record(bound: float) -> None:
        history.append(bound)
        tick()

    try:
        if problem.has_default_prior and problem.loses_correlations:
            # A diagonal q's bound would blame the prior for correlations, so a full q chooses it.
            full = _solve(problem._replace(family=Gaussian), rng, record)
            solution = _solve(problem._replace(prior=full.prior, priors=()), rng, record)
            solution = solution._replace(choice=full.choice)
        else:
            solution = _solve(problem, rng, record)
        if not np.isfinite(solution.history[-1]):
            raise DomainError("the evidence bound overflows.")
        is_exact = problem.has_default_prior and problem.has_marginals and not problem.steps
        if is_exact and not (standardized or solution.converged):
            raise DomainError("rounding errors keep the steps from coming to rest.")
    except DomainError as error:
        remedy = "Strengthen the prior" if standardized else "Use standardize=True"
        raise DomainError(
            f"this posterior is beyond floating point: {error} {remedy}, or drop columns that "
            "repeat others."
        ) from None
    if not history:  # The start was the answer, as it is for a conjugate problem.
        record(solution.history[-1])
    if not solution.converged:
        remedy = "Raise steps, or give a high prior_precision"
        remedy += "" if standardized else ", or standardize"
        warn(
            f"fit has not converged after {len(history)} steps, so q may be far from the "
            f"best Gaussian. {remedy}."
        )
    return solution._replace(history=np.append(history[:-1], solution.history))


def _solve(problem: Problem, rng: np.random.Generator, record: Record) -> Solution:
    # A Gaussian posterior is its own Laplace approximation, and `_by_marginals` scans it whole.
    is_gaussian = problem.has_marginals and problem.likelihood.is_conjugate
    if problem.method == "laplace" and not (is_gaussian and problem.family.curvature_ndim == 2):
        solver = partial(laplace.solve, rng=rng)
    elif problem.has_marginals or not len(problem.X):  # Sites alone need no draws either.
        solver = partial(_by_marginals, marginals=Marginals.of(problem))
    else:
        solver = partial(sampled.solve, rng=rng)
    return under_best_prior(problem, partial(solver, record=record))


def _by_marginals(problem: Problem, marginals: Marginals, record: Record) -> Solution:
    def run(problem: Problem, last: Iterate | None, nats: float) -> tuple[Iterate, bool]:
        """The best q for one prior and likelihood, from the last run's or from scratch."""
        start = replace(last, loss=problem.loss) if last else linear_start(problem, marginals)
        limits = EXACT._replace(
            tolerance=max(nats, EXACT.tolerance), steps=problem.steps or EXACT.steps
        )
        return converge(start, limits, extrapolated, lambda now: record(now.bound))

    if problem.learned or problem.priors:
        return peaks.highest_peak(
            problem._replace(likelihood=with_noise(problem, 1)), marginals, run
        )
    end, converged = run(problem, None, 0.0)
    bounds = np.array([end.bound + problem.folded()[1]])
    return Solution(end.q, bounds, converged, problem.prior, problem.likelihood)
