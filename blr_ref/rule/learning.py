"""The loop: estimate the natural gradient, apply the rule, repeat."""

import itertools
from collections.abc import Callable, Generator, Iterable, Iterator
from typing import Any, Protocol, TypeVar

import numpy as np

from .._base import checks
from .._base.checks import DomainError
from .._base.twins import speed_up
from .._base.types import Array, Schedule
from .._base.warnings import warn
from ..families.base import ExponentialFamily
from ..families.gaussian import GaussianFamily
from ..problems.loss import Loss
from .expectations import Expectation, delta
from .gradients import check_choices, natural_gradient
from .steps import step

Rule = Callable[[Any, Array, float], Any]
_Family = TypeVar("_Family", bound=ExponentialFamily)
_Q = TypeVar("_Q")
RUNAWAY_REMEDY = "or standardise the features"


class HasMean(Protocol):
    @property
    def mean(self) -> Array: ...


def learn(
    q: _Family,
    losses: Loss | Iterable[Loss],
    *,
    rho: Schedule,
    steps: int,
    expectation: Expectation = delta,
    curvature: str = "hessian",
    rule: Rule = step,
) -> Iterator[_Family]:
    """Yield q after each step of the rule.

    Parameters
    ----------
    q : family
        Where to start.
    losses : Loss, or an iterable with one for each step, such as `minibatches`
    rho : float, or a function of t = 0, 1, …
    steps : int
    expectation, curvature
        As in `natural_gradient`.
    rule : callable
        `step`, `positive_step`, or any function of (q, gradient, rho), such as
        ``functools.partial(step, temperature=0.1)``.

    Raises
    ------
    DomainError
        If the run leaves the family or diverges. It carries the `step` and the `last` good q.

    Examples
    --------
    >>> from blr_ref import FixedGaussian, Loss
    >>> bowl = Loss(lambda t: (t - 3) ** 2 / 2, lambda t: t - 3)
    >>> [float(q.mean[0]) for q in learn(FixedGaussian([0], precision=1), bowl, rho=0.5, steps=3)]
    [1.5, 2.25, 2.625]
    """
    rate, steps = checks.schedule(rho), checks.count("steps", steps, 0)
    checks.instance("losses", losses, Loss | Iterable, "a Loss or an iterable of them")
    check_rule(rule)
    if isinstance(losses, Loss):
        check_choices(q, losses, expectation, curvature)  # now, not at the first step
    stream = (
        itertools.repeat(speed_up(losses, steps))
        if isinstance(losses, Loss)
        else (speed_up(loss, steps) for loss in losses)
    )

    check_size = runaway_check()

    def advance(q: _Family, t: int) -> _Family:
        if (loss := next(stream, None)) is None:
            raise ValueError(f"losses ran out after {t} of {steps} steps. Lower steps.")
        gradient = natural_gradient(q, loss, expectation=expectation, curvature=curvature)
        new = rule(q, gradient, rate(t))
        check_size(q, new)
        return new

    def run() -> Iterator[_Family]:
        last = yield from path(advance, q, steps)
        if isinstance(losses, Loss) and isinstance(last, GaussianFamily):
            warn_if_worse(losses, q.mean, last.mean)

    return run()


def path(advance: Callable[[_Q, int], _Q], q: _Q, steps: int) -> Generator[_Q, None, _Q]:
    """Yield each q ← advance(q, t), and return the last. A failure names its step."""
    for t in range(steps):
        try:
            q = advance(q, t)
        except DomainError as error:
            raise checks.failed_at(t + 1, q, error) from None
        yield q
    return q


def check_rule(rule: object) -> None:
    checks.instance("rule", rule, Callable, "a function such as step or positive_step")


def runaway_check(remedy: str = RUNAWAY_REMEDY) -> Callable[[HasMean, HasMean], None]:
    """A check of q before and after each step of one run. The first step sets the limit."""
    limit = None

    def check(old: HasMean, new: HasMean) -> None:
        nonlocal limit
        if limit is None:
            limit = runaway_limit(old.mean, new.mean)
        elif np.abs(new.mean).max() >= limit:
            raise DomainError(diverging(new.mean, remedy))

    return check


def runaway_limit(start: Array, after_one_step: Array) -> float:
    """A size of the mean, far beyond the problem's scale, that only a diverging run reaches."""
    return 1e12 * float(max(1.0, np.abs(start).max(), np.abs(after_one_step).max()))


def diverging(mean: Array, remedy: str = RUNAWAY_REMEDY) -> str:
    size = np.abs(mean).max()
    return f"the run is diverging: the mean has grown to {size:.3g}. Lower rho, {remedy}."


def warn_if_worse(loss: Loss, start: Array, end: Array) -> None:
    """Too long a step on a loss with bounded gradients bounces about without ever blowing up."""
    before, after = loss.values(np.array([start, end]))
    if after > before + abs(before) + 1:
        warn(
            f"the loss at the mean rose from {before:.4g} to {after:.4g}, so the steps are "
            "probably too long. Lower rho; the loss is a sum, so its gradient grows with the data."
        )
