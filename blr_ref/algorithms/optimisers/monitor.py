"""Around the loop: check each state, keep the history, call back, and warn of a poor result."""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np

from ..._base import checks
from ..._base.checks import DomainError
from ..._base.types import Array
from ..._base.warnings import warn
from ...families.diagonal import DiagonalGaussian
from ...families.full import Gaussian
from ...problems.loss import Loss
from ...rule.monitor import Monitor, warn_if_worse
from ..result import Callback, Log, stops
from . import loop
from .base import Estimate, diagonal_precision, distribution, has_own_q, precision_ndim
from .loop import Progress
from .spread import check_spread
from .stalling import warn_if_stalled

Advance = Callable[[Progress, Loss, Array, Log], None]
Rates = Callable[[int, int], Array]  # the step sizes of so many steps from a given one
_AT_ONCE = 2**14  # steps whose rates are held at one time
NOT_FINITE = (
    "the loss's gradient or curvature is not finite. If the run is diverging, lower rho; "
    "otherwise check the loss."
)


def current_q(run: Progress) -> Any:
    if has_own_q(run.state):
        return run.state.q
    m, s = run.state.mean, run.state.precision
    family = getattr(run.optimiser, "family", None)
    return (family or (Gaussian if np.ndim(s) == 2 else DiagonalGaussian))(m, precision=s)


def supervise(
    advance: Advance, run: Progress, loss: Loss, rates: Rates, log: Log, callback: Callback | None
) -> None:
    """Advance to the log's last step, pausing wherever the callback or a warning needs q."""
    (first, last), start, sampled = log.steps[[0, -1]].tolist(), log.means[0], run.n_samples > 0
    calls = set(log.steps.tolist() if callback else ())
    watched = sampled and getattr(run.optimiser, "aims_at_posterior", False)
    marks = {first + (last - first) * eighths // 8 for eighths in (0, 1, 3) if watched}
    path, share_kept = {}, getattr(run.optimiser, "share_kept", lambda t, rho: 0.0)
    for stop in sorted({*calls, *marks, last}):
        while run.t < stop:  # The first step goes alone, as it sets the monitor's limit.
            rhos = rates(run.t, min(stop - run.t, _AT_ONCE) if run.t else 1)
            try:
                with np.errstate(all="ignore"):
                    advance(run, loss, rhos, log)
            except DomainError as error:
                raise checks.failed_at(run.t + 1, current_q(run), error) from None
            kept = share_kept(np.arange(run.t - len(rhos), run.t), rhos)
            run.weight *= float(np.prod(np.broadcast_to(np.abs(kept), rhos.shape).clip(max=1)))
            if run.t == 1:
                run.monitor.check_size(start, distribution(run.state).mean)
        if stop in marks:
            path[stop] = current_q(run)
        if stop in calls and stops(callback, stop, current_q(run)):
            break

    q = current_q(run)
    warn_if_worse(loss, start, q.mean)
    if run.t == last > first and not has_own_q(run.state):
        warn_if_stalled(loss, start, q, sampled=sampled)
    if run.t > first and _has_forgotten_its_start(run, q) and watched:
        check_spread(loss, path | {run.t: q}, run.curvature, stopped=run.t < last)


def _has_forgotten_its_start(run: Progress, q: Any) -> bool:
    """Warn if not. A first precision far above the curvature lingers even at a small weight."""
    share = run.weight and np.mean(run.weight * run.first_precision / diagonal_precision(q))
    if run.weight > 0.1:
        warn(
            f"after {run.t} steps the starting precision still has weight {run.weight:.2f} in q, "
            "so do not trust its spread. Take more steps, or average faster: lower beta2 if the "
            "optimiser takes one, and otherwise raise rho."
        )
    elif share > 0.25:
        warn(
            f"after {run.t} steps q is too narrow: {min(share, 1):.0%} of its precision is left "
            "over from the start. Pass a lower precision, or take more steps."
        )
    return bool(run.weight <= 0.1 and share <= 0.25)


def advance(run: Progress, loss: Loss, rhos: Array, log: Log) -> None:
    """`loop.advance`, checked and recorded. After a failure, `run` holds the last good state."""
    keep = copy.copy if has_own_q(run.state) else distribution  # An update may work in place.
    good, q = keep(run.state), distribution(run.state)
    d, ndim = q.mean.size, precision_ndim(q)
    try:
        for data in loop.advance(run, loss, rhos):
            check_shapes("update", run.state, d, ndim)
            q = distribution(new := keep(run.state))
            check_state(q, data, run.monitor)
            if ndim == 2 and not getattr(run.optimiser, "family", None):
                current_q(run)  # Its precision must be positive definite.
            good, run.t = new, run.t + 1
            log.note(run.t, q.mean, getattr(q, "precision", None))
    except DomainError:
        run.state = good
        raise


def check_shapes(method: str, state: Any, d: int, ndim: int) -> None:
    q = state.q if has_own_q(state) else state
    m, s = getattr(q, "mean", None), getattr(q, "precision", None if q is state else 1.0)
    shapes = [(d, d)] if ndim == 2 else [(d,), ()]
    if not isinstance(m, np.ndarray) or not isinstance(s, np.ndarray | float | int):
        raise TypeError(
            f"the optimiser's {method} must return a state whose attributes mean and precision are "
            f"arrays, such as a named tuple, or whose q has a mean; but it returned {state!r:.200}."
        )
    if m.shape != (d,) or np.shape(s) not in shapes:
        raise TypeError(
            f"the optimiser's {method} must return a mean of shape ({d},) and a precision of shape "
            f"{shapes[0]}, not {m.shape} and {np.shape(s)}."
        )


def check_state(q: Any, data: Estimate | list[Estimate], monitor: Monitor) -> None:
    """Raise, with the cause, unless q has a positive precision and a mean of a sane size."""
    m, s = q.mean, np.atleast_1d(diagonal_precision(q))
    if abs(m).max() < monitor.limit and 0 < s.min() and s.max() < np.inf:
        return
    if not np.isfinite([d.gradient for d in (data if isinstance(data, list) else [data])]).all():
        raise DomainError(NOT_FINITE)
    if (s <= 0).any():
        j = int(np.nanargmin(s))
        raise DomainError(
            f"the precision of parameter {j} fell to {s[j]:.3g}: the loss is flat "
            "or curves downward there, or a large gradient has swamped the curvature's estimate. "
            "Give the loss a prior_precision, start from a minimum, or average more slowly."
        )
    if not (np.isfinite(m).all() and np.isfinite(s).all()):
        raise DomainError(
            "the update overflowed, or its curvature is not finite. Lower rho, or standardise "
            "the features."
        )
    monitor.check_size(m, m)
