"""`run`, which takes any `Optimiser`, and `named`, which gives an algorithm the same call."""

from __future__ import annotations

import copy
import inspect
from collections.abc import Callable
from dataclasses import replace
from typing import Any, ParamSpec, Required, TypedDict, get_args

import numpy as np
from numpy.typing import ArrayLike

from ..._base import checks
from ..._base.noise import Batches, Draws, Stream
from ..._base.twins import speed_up, twins
from ..._base.types import Array, Schedule, Seed
from ...families.diagonal import DiagonalGaussian
from ...families.full import Gaussian
from ...problems.examples import Examples
from ...problems.loss import Loss
from ...problems.shapes import check_signature
from ...rule.entries import check_curvature
from ..result import Callback, Log, Result, check_callback, recorded_steps
from . import monitor
from .base import Optimiser, diagonal_precision, distribution, has_own_q
from .loop import Progress
from .starting import (
    ANOTHER_ALGORITHM,
    Start,
    cautious_precision,
    first_mean,
    resumable,
    warn_if_all_zeros,
)

_P = ParamSpec("_P")


@resumable
def run(
    optimiser: Optimiser,
    loss: Loss,
    start: Start,
    *,
    steps: int,
    rho: Schedule,
    batch_size: int | None = None,
    precision: ArrayLike | None = 1.0,
    n_samples: int = 0,
    rng: Seed = None,
    records: int = 100,
    callback: Callback | None = None,
) -> Result:
    """Run any `Optimiser` on a loss. The named optimisers are thin wrappers of this.

    The arguments are those of every optimiser; see `blr_ref.algorithms`. A matrix as `precision`
    makes q a full Gaussian, and the curvatures matrices.

    Parameters
    ----------
    optimiser : Optimiser

    Examples
    --------
    >>> from blr_ref import Optimiser
    >>> from types import SimpleNamespace as State
    >>> class Descent(Optimiser):
    ...     def init(self, m, s): return State(mean=m, precision=s)
    ...     def update(self, q, data, prior, rho): return self.init(q.mean - rho * data.gradient, 1)
    >>> run(Descent(), Loss(lambda t: t**2 / 2, lambda t: t), [8.0], steps=3, rho=0.5).q.mean
    array([1.])
    """
    checks.not_a_class("optimiser", optimiser)
    if callable(optimiser) and not hasattr(optimiser, "update"):
        raise TypeError("optimiser must have the methods init and update. Call a named one itself.")
    check_signature(optimiser, "init", "mean", "precision")
    check_signature(optimiser, "update", "state", "data", "prior", "rho")
    check_callback(callback)
    recorded, rates = recorded_steps(steps, records), _rates(rho, optimiser)
    mean, n_samples = first_mean(loss, start), checks.count("n_samples", n_samples, 0)
    size, n = loss.split(mean, batch_size)
    curvature = _curvature(optimiser, loss, mean, n_samples)
    if isinstance(start, Result):
        run = _resumed(start, optimiser, n)
        run.batches.size, run.n_samples, run.curvature = size, n_samples, curvature
        if size == n:  # The whole loss has its rows in their first order.
            run.batches.order.sort()
    else:
        state = _first_state(optimiser, mean, cautious_precision(loss, mean, precision))
        batches, noise = Batches(rng := checks.generator(rng), n, size), Stream(rng)
        own = np.random.default_rng(noise.position)
        run = Progress(optimiser, state, batches, noise, own, n_samples, curvature)
        run.first_precision = diagonal_precision(distribution(state))
    if isinstance(rng, Draws):
        run.rng, run.batches.draws = rng.over(run.rng), rng
        run.batches.distinct = getattr(optimiser, "per_example", False)
    if not n_samples:
        warn_if_all_zeros(loss, mean)

    log = Log(run.t + recorded, mean, getattr(distribution(run.state), "precision", None))
    if has_own_q(run.state) and not getattr(optimiser, "per_sample", False):
        _check_own_q(run)
    run.planned = max(run.planned, int(log.steps[-1]))
    advance = twins().advance(run, loss) or monitor.advance
    monitor.supervise(advance, run, speed_up(loss, run.planned), rates, log, callback)
    return Result(monitor.current_q(run), log.history(loss), progress=run)


class UnsampledOptions(TypedDict, total=False):
    steps: Required[int]
    rho: Schedule
    batch_size: int | None
    precision: ArrayLike | None
    rng: Seed
    records: int
    callback: Callback | None


class Options(UnsampledOptions, total=False):
    """The keywords of `run`, for type checkers and editors."""

    n_samples: int


def named(**defaults: object) -> Callable[[Callable[_P, Result]], Callable[_P, Result]]:
    """Spell out a function's `**options` as the keywords of `run`, with these defaults changed."""

    def spell_out(function: Any) -> Callable[_P, Result]:
        _, _, *own, options = inspect.signature(function).parameters.values()
        keys = {"loss", "start", *get_args(options.annotation)[0].__annotations__}
        *shared, callback = (
            p.replace(default=defaults.get(p.name, p.default))
            for p in inspect.signature(run).parameters.values()
            if p.name in keys
        )
        required = [p for p in own if p.default is p.empty]
        ordered = [*shared[:4], *required, *shared[4:], *own[len(required) :], callback]
        function.__signature__ = inspect.Signature(ordered, return_annotation="Result")
        return resumable(function)

    return spell_out


def _first_state(optimiser: Optimiser, mean: Array, precision: ArrayLike) -> Any:
    takes_matrix = getattr(optimiser, "family", None) in (None, Gaussian)
    family = Gaussian if takes_matrix and np.ndim(precision) == 2 else DiagonalGaussian
    state = optimiser.init(mean.copy(), family(mean, precision=precision).precision.copy())
    q = state.q if has_own_q(state) else state
    monitor.check_shapes("init", state, mean.size, np.ndim(getattr(q, "precision", 0)))
    return state


def _check_own_q(run: Progress) -> None:
    if run.n_samples > 1 and run.curvature == "reparameterization":
        if not hasattr(run.state.q, "precision"):
            raise TypeError(
                "averaging Stein's estimate of the curvature needs q.precision. Give the optimiser "
                "another curvature, or set per_sample = True and let update read each sample."
            )


def _resumed(earlier: Result, optimiser: Optimiser, n_examples: int) -> Progress:
    """A copy of the earlier run, which can therefore be resumed again."""
    run = earlier.progress
    if run is None or type(run.optimiser).__qualname__ != type(optimiser).__qualname__:
        raise ValueError(ANOTHER_ALGORITHM)
    if len(run.batches.order) != n_examples:
        raise ValueError(
            f"start is a run on {len(run.batches.order)} examples, but this loss has {n_examples}. "
            "Pass start.q.mean, and precision=start.q.precision, to begin afresh from there."
        )
    return copy.deepcopy(replace(run, optimiser=optimiser), {id(optimiser): optimiser})


def _curvature(optimiser: Optimiser, loss: Loss, mean: Array, n_samples: int) -> str:
    """The name of what `data.curvature` will be, once the loss is known to supply it."""
    kind, per_example = getattr(optimiser, "curvature", None), getattr(optimiser, "per_example", 0)
    if per_example and n_samples > 1:
        raise ValueError("n_samples must be 0 or 1: one gradient is stored for each example.")
    if per_example or (kind == "empirical_fisher" and not isinstance(loss.data_term, Examples)):
        loss.data_term.check_rows(mean, "this algorithm")
    if kind is None:
        at_mean = "gauss_newton" if loss.data_term.supplies("gauss_newton") else "hessian"
        return "reparameterization" if n_samples else at_mean
    if kind == "reparameterization" and not n_samples:
        raise ValueError(
            "n_samples must be at least 1: this optimiser learns the curvature from its samples, "
            "and the delta method would give zero."
        )
    if kind != "squared_gradient":
        check_curvature(loss, kind, at_mean=n_samples == 0)
    return kind


def _rates(rho: Schedule, optimiser: Optimiser) -> monitor.Rates:
    rate, at_most_one = checks.schedule(rho), getattr(optimiser, "averages_by_rho", False)

    def rates(first: int, size: int) -> Array:
        steps = range(first, first + size)
        rhos = np.array(list(map(rho, steps))) if callable(rho) else np.full(size, rate(0))
        if not (rhos.dtype == float and rhos.ndim == 1 and 0 <= rhos.min() <= rhos.max() < np.inf):
            rhos = np.array(list(map(rate, steps)))  # slowly, to convert each or name the culprit
        if at_most_one and rhos.max() > 1:
            raise ValueError(
                f"rho={rhos.max()} makes the precision's beta2 = 1 − rho negative. Lower rho."
            )
        return rhos

    if not callable(rho):
        rates(0, 1)  # Refuse it now, and not at the first step.
    return rates
