"""Around the loop: check the arguments, keep the history, call back, and report a failure."""

from __future__ import annotations

import copy
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from ..._base import checks
from ..._base.noise import Batches, Stream
from ..._base.twins import twins
from ..._base.types import Array, Schedule, Seed
from ..._base.warnings import warn
from ...families.diagonal import DiagonalGaussian
from ...families.fixed import FixedGaussian
from ...families.full import Gaussian
from ...problems.examples import Examples
from ...problems.loss import Loss
from ...problems.mlp import has_hidden_units
from ...problems.risk import Risk
from ...problems.shapes import check_signature
from ...rule.entries import check_curvature
from ...rule.monitor import warn_if_worse
from ..result import Callback, Log, Result, check_callback, recorded_steps, stops
from . import loop
from .base import Optimiser, State
from .loop import Progress
from .spread import warn_if_astray
from .stalling import warn_if_stalled
from .starting import ANOTHER_ALGORITHM, Start, first_mean, resumable

_AT_ONCE = 2**14  # steps whose rates are held at one time
_READ_ONLY = (
    "An update must not change data's or prior's arrays in place. Write "
    "`g = data.gradient + prior.gradient`, not `g += prior.gradient`."
)


@resumable
def run(
    optimiser: Optimiser,
    loss: Loss,
    start: Start,
    *,
    steps: int,
    rho: Schedule,
    batch_size: int | None = None,
    precision: ArrayLike = 1.0,
    n_samples: int = 0,
    rng: Seed = None,
    records: int = 100,
    callback: Callback | None = None,
) -> Result:
    """Run any `Optimiser` on a loss. The named optimisers are thin wrappers of this.

    The arguments are those of every optimiser; see `blr_ref.algorithms`. A matrix as `precision`
    makes q a full Gaussian, and the curvatures matrices. `Optimiser` has an example.
    """
    checks.not_a_class("optimiser", optimiser)
    if callable(optimiser) and not hasattr(optimiser, "update"):
        raise TypeError("optimiser must have the methods init and update. Call a named one itself.")
    check_signature(optimiser, "init", "mean", "precision")
    check_signature(optimiser, "update", "state", "data", "prior", "rho")
    check_callback(callback)
    recorded, rates, mean = recorded_steps(steps, records), _rates(rho), first_mean(loss, start)
    (size, n), n_samples = loss.split(mean, batch_size), checks.count("n_samples", n_samples, 0)
    curvature = _curvature(optimiser, loss, mean, n_samples)
    if isinstance(start, Result):
        run = _resumed(start, optimiser, n)
        run.batches.size, run.n_samples, run.curvature = size, n_samples, curvature
        if size == n:  # The whole loss has its rows in their first order.
            run.batches.order.sort()
    else:
        state, rng = _first_state(optimiser, mean, precision), checks.generator(rng)
        run = Progress(optimiser, state, Batches(rng, n, size), Stream(rng), n_samples, curvature)
    risk = loss if isinstance(loss, Risk) and loss.has_examples else None
    if risk is not None and has_hidden_units(risk.model) and not (n_samples or mean.any()):
        warn(
            "from a start of all zeros a network's hidden units get no gradient and never learn. "
            "Start from model.init(rng)."
        )

    log = Log(run.t + recorded, mean, run.state.precision)
    advance = twins().advance(run, loss) or loop.advance
    calls = set(log.steps.tolist() if callback else ())
    watched = n_samples and recorded[-1] and getattr(optimiser, "aims_at_posterior", False)
    marks = set((run.t + recorded[-1] * np.array([0, 1, 3]) // 8).tolist() if watched else ())
    path, weight, beta2 = {}, 1.0, getattr(optimiser, "beta2", None)
    for stop in sorted({*calls, *marks, int(log.steps[-1])}):
        while run.t < stop:
            rhos = rates(run.t, min(stop - run.t, _AT_ONCE) if run.t else 1)
            try:
                with np.errstate(all="ignore"):
                    advance(run, loss, rhos, log)
            except checks.DomainError as error:
                raise checks.failed_at(run.t + 1, run.q, error) from None
            except ValueError as error:
                if "read-only" in str(error):
                    error.add_note(_READ_ONLY)
                raise
            if watched:
                weight *= float(np.prod(1 - rhos)) if beta2 is None else beta2 ** len(rhos)
            if run.t == 1:
                run.monitor.check_size(mean, run.state.mean)
        if stop in marks:
            path[stop] = run.q
        if stop in calls and stops(callback, stop, run.q):
            break

    q = run.q
    warn_if_worse(loss, mean, q.mean)
    if log.kept == len(recorded) > 1 and risk is not None and q.precision.ndim == 1:
        fixed = q.precision if isinstance(q, FixedGaussian) else None
        warn_if_stalled(risk, mean, q.mean, fixed, sampled=n_samples > 0)
    if watched and run.t > log.steps[0]:
        warn_if_astray(loss, path | {run.t: q}, weight, curvature)
    return Result(q, log.history(loss), progress=run)


def _first_state(optimiser: Optimiser, mean: Array, precision: ArrayLike) -> State:
    takes_matrix = getattr(optimiser, "family", None) in (None, Gaussian)
    family = Gaussian if takes_matrix and np.ndim(precision) == 2 else DiagonalGaussian
    state = optimiser.init(mean.copy(), family(mean, precision=precision).precision.copy())
    loop.check_shapes("init", state, mean.size, np.ndim(getattr(state, "precision", 0)))
    return state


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
    if kind != "squared_gradient":
        check_curvature(loss, kind, at_mean=n_samples == 0)
    return kind


def _rates(rho: Schedule) -> Callable[[int, int], Array]:
    """The step sizes of so many steps from a given one."""
    rate = checks.schedule(rho)
    if not callable(rho):
        return lambda first, size: np.full(size, rate(first))

    def rates(first: int, size: int) -> Array:
        steps = range(first, first + size)
        values = np.array(list(map(rho, steps)))
        if values.dtype == float and values.ndim == 1 and 0 < values.min() <= values.max() < np.inf:
            return values
        return np.array(list(map(rate, steps)))  # slowly, to convert each or name the culprit

    return rates
