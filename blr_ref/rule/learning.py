"""The loop: estimate the natural gradient, apply the rule, repeat."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

from .._base import checks
from .._base.types import Array, Schedule
from ..families.base import ExponentialFamily
from ..problems.loss import Loss
from .entries import check_rule, checked_losses
from .expectations import Expectation, delta
from .gradients import natural_gradient
from .monitor import Monitor
from .steps import step

Rule = Callable[[Any, Array, float], Any]
_Family = TypeVar("_Family", bound=ExponentialFamily)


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
        Where to start. A family of your own needs an `expectation` other than `delta`.
    losses : Loss, or an iterable with one for each step, such as `minibatches`
    rho : float, or a function of t = 0, 1, …
    steps : int
    expectation, curvature
        As in `natural_gradient`.
    rule : callable
        `step`, `positive_step`, or any function of (q, gradient, rho), such as
        ``functools.partial(step, temperature=0.1)``.

    Yields
    ------
    family
        Of the same type as q.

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
    stream = checked_losses(q, losses, steps, expectation, curvature)
    check_rule(rule)

    def advance(q: _Family, t: int) -> _Family:
        gradient = natural_gradient(q, next(stream), expectation=expectation, curvature=curvature)
        return rule(q, gradient, now) if (now := rate(t)) else q

    return Monitor().follow(advance, q, steps, losses if isinstance(losses, Loss) else None)
