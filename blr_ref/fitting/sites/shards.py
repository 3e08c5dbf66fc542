"""`fit_shards`: the posterior of rows that are never in one place.

Two passes agree on the columns and on their pooled units. Rounds of merging then do the fitting.
"""

from collections.abc import Iterable, Mapping
from concurrent.futures import Executor
from functools import partial
from itertools import repeat

import numpy as np
from numpy.typing import ArrayLike
from tqdm import tqdm

from ..._base import checks
from ..._base.warnings import warn
from ...families.full import Gaussian
from ...families.gaussian import GaussianFamily
from ...problems.likelihoods import Likelihood, for_fit
from ...problems.linear import Linear
from ...problems.prior import Prior
from ..diagnostics.warnings import announce, warnings_without_rows
from ..fitted import Facts, conclude
from ..posterior import Posterior
from ..priors.default import with_priors
from ..priors.given import check_fits_in_full, hold_dispersions, prior_from
from ..solve.problem import Problem
from ..solve.shapes import under_best_prior
from ..solve.solver import solve
from ..statistics import Statistics
from . import tasks
from .expansion import Expansion, Sites, expand_dispersions
from .rounds import Reply, refit_shard, run_rounds


def fit_shards(
    shards: Iterable[tasks.Shard],
    *,
    likelihood: str | Likelihood,
    executor: Executor | None = None,
    prior_precision: ArrayLike | str | None = None,
    noise_precision: float | None = None,
    standardize: bool = True,
    prior: GaussianFamily | None = None,
    wide_intercept: bool = False,
    dispersion: Mapping[str, float] | None = None,
    rounds: int = 50,
    progress: bool = False,
) -> Posterior:
    """Fit a linear model to rows that lie in several places, as `fit` would to all of them.

    This is partitioned variational inference (Ashman et al. 2022), with a full Gaussian. Workers
    send back only natural parameters and column statistics, with the levels and classes.

    Parameters
    ----------
    shards : list
        Each is (X, y), (X, y, sample_weight) or (X, y, sample_weight, offset), or a function
        that returns one. A function runs in a worker, once a pass, and must give the same rows.
    likelihood : a name, or a `Likelihood` of your own
        As in `fit`, except for "softmax".
    executor : concurrent.futures.Executor, optional
        Such as a process pool, or Dask's ``client.get_executor()``. By default the shards take
        turns in this process.
    prior_precision, noise_precision, standardize, prior, wide_intercept, dispersion
        As in `fit`. Columns are standardised by their pooled means and spreads.
    rounds : int
        The most rounds to run. A fit that has not converged warns.
    progress : bool
        Count the rounds on the screen.

    Examples
    --------
    >>> shards = [([1, 2, 4], list("aaa")), ([3, 5, 6], list("bbb"))]
    >>> fit_shards(shards, likelihood="logistic").predict([1, 3.5, 6]).round(1)
    array([0.2, 0.5, 0.8])
    """
    checks.instance("shards", shards, Iterable, "a list of (X, y) pairs, or of their loaders")
    checks.instance("executor", executor, Executor | None, "an Executor, as client.get_executor()")
    checks.instance("standardize", standardize, bool | np.bool_, "True or False")
    if (rounds := checks.count("rounds", rounds)) < 2:
        raise ValueError("rounds must be at least 2: one to fit the shards, and one to check.")
    if not (parts := dict(enumerate(shards))):
        raise ValueError("shards is empty. Give at least one (X, y) pair, or its loader.")
    if (formulas := for_fit(likelihood)).n_classes not in (0, 2):
        raise ValueError(
            "fit_shards needs a likelihood of one output, whose sites are free of sampling noise. "
            "For a softmax, fit each shard with classes=[...], and merge the posteriors."
        )

    parts, outlines, raw = tasks.survey(parts, formulas, executor)
    run, is_real = partial(tasks.run, parts, executor=executor), formulas.in_units_of_y
    model = Linear(len(raw.x_center))
    check_fits_in_full(model, "Drop columns, or group rare levels.")
    is_default = prior_precision is None and prior is None
    seen = run(repeat(partial(tasks.statistics, raw, formulas, is_default)))
    pooled = Statistics.pooled(seen)
    standard = pooled.units(raw, is_real)
    units = standard if standardize else raw._replace(constant=standard.constant)

    formulas, learned = hold_dispersions(formulas, dispersion, noise_precision, units)
    regulariser, kind = prior_from(prior_precision, wide_intercept, prior, units, model)
    # The caller holds no rows. Blank ones outnumber the parameters, and carry the rows' weight
    # and the spread of their y.
    blank = np.zeros(2 * model.n_params)
    y, weights = np.resize([-1, 1], len(blank)) * standard.y_scale / units.y_scale, blank + 1
    weights *= pooled.weight / len(blank)
    empty = Problem(model, blank, y, weights, None, formulas, learned, Gaussian, regulariser)
    empty = with_priors(empty, kind, pooled, units)

    def ask(
        q: GaussianFamily, cavities: list[Prior | None], now: Likelihood, first: bool
    ) -> list[Reply]:
        fits = [partial(refit_shard, q=q, cavity=c, first=first) for c in cavities]
        problem = empty._replace(likelihood=now, priors=())
        pairs = zip(fits, seen, strict=True)
        return run(partial(tasks.on_rows, fit, problem, units, s) for fit, s in pairs)

    with tqdm(desc="fit_shards", unit=" rounds", disable=not progress) as bar:
        if formulas.is_conjugate:  # The sites do not depend on q, so one round is exact.
            rows = run(partial(tasks.on_rows, tasks.few_rows, empty, units, s) for s in seen)
            X, y, w = (np.concatenate([part[i] for part in rows]) for i in range(3))
            solution = solve(empty._replace(X=X, y=y, weights=w), checks.generator(0), standardize)
            bar.update()
        else:
            solver = partial(run_rounds, ask=ask, shards=len(parts), tick=bar.update)
            solution = under_best_prior(empty._replace(steps=rounds), solver)
            if not solution.converged:
                warn(
                    f"fit_shards has not converged after {rounds} rounds, so q may be far from the "
                    "pooled fit. Raise rounds, or mix the rows among the shards."
                )
    facts = Facts(
        total_weight=pooled.weight,
        has_offset=outlines[0].has_offset,
        warnings=tuple(warnings_without_rows(empty, solution, units)),
        standardized=bool(standardize),
        prior_kind=kind,
        is_weighted=any(each.is_weighted for each in outlines),
    )
    sites = None
    if learned and not formulas.is_conjugate:
        task = partial(expand_dispersions, q=solution.q, y_scale=units.y_scale)
        ended = empty._replace(likelihood=solution.likelihood, priors=())
        first, *others = run(partial(tasks.on_rows, task, ended, units, s) for s in seen)
        site = solution.site.plus(-pooled.weight * np.log(units.y_scale))
        sites = Sites(Expansion.under(site, solution.q), sum(others, first))
    return Posterior(announce(conclude(empty, solution, units, facts, pooled, sites)))
