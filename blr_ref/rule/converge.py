"""The rule with nothing to tune: step until a whole step would no longer move q.

ρ is halved while a step leaves the family or lowers the evidence bound, and grows back afterwards.
If the averages come from fixed draws, rest on one sample proves little. A larger one is then drawn,
and the run has converged only if q is at rest on that too.

`fit`, `approximate` and Laplace's method all run this loop, each with its own `Estimator`.
"""

from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TypeVar, cast

import numpy as np

from .._base.checks import DomainError
from ..families.gaussian import GaussianFamily
from .iterate import Iterate
from .steps import step
from .stopping import Limits, is_acceptable, is_at_rest, is_one_step_away

_It = TypeVar("_It", bound=Iterate)

# From the last few iterates, the q that the rule proposes, and ρ, to the iterate that is tried.
Adjust = Callable[[Sequence[Iterate], GaussianFamily, float], Iterate]


def stepped(now: Iterate, rho: float) -> GaussianFamily:
    """One step of the rule, in coordinates centred on the mean so that λ loses no digits to it."""
    q, (g, G, newton, _) = now.q, now.direction
    centred = q.moved_to(np.zeros(g.size))
    new = step(centred, centred.chain_rule(g, G), rho)
    # A diagonal q's own mean would crawl along correlated directions. Newton's has the same goal.
    return new.moved_to(q.mean + (new.mean if q.curvature_ndim == 2 else rho * newton))


def unadjusted(recent: Sequence[Iterate], q: GaussianFamily, rho: float) -> Iterate:
    return recent[-1].at(q)


@np.errstate(all="ignore")  # A step that overflows is refused by its bound.
def converge(
    now: _It,
    limits: Limits,
    adjust: Adjust = unadjusted,
    record: Callable[[_It], object] = lambda now: None,
) -> tuple[_It, bool]:
    """Return the last iterate, and whether it has converged. `record` sees each step's."""
    recent, bounds = deque([now := now.narrowed()], maxlen=6), [now.bound]
    rho, change, work = limits.longest, None, 0
    for taken in range(limits.steps + 1):
        if is_at_rest(now, bounds, limits):
            if (finer := now.estimator.refined()) is None:
                return now, True
            now, rho = replace(now, estimator=finer).narrowed(), max(rho, 0.25)
            recent, bounds = deque([now], maxlen=6), [now.bound]
            if now.is_within(limits.tolerance):
                return now, True
        if taken == limits.steps or work > limits.budget:
            break
        if rho == 1 and is_one_step_away(recent, limits):
            last = now.at(stepped(now, rho))
            last.bound = now.bound  # It would change by less than its rounding.
            record(last)
            return last, True
        if now.estimator.n_draws:  # Their bound cannot see a precision that swings to and fro.
            before, change = change, now.change()
            if before is not None and before @ change < 0:
                rho /= 2 * limits.regrowth
        if (found := advance(recent, rho, limits, adjust)) is None:
            return now, now.is_within(limits.rounding)
        now, rho = cast(_It, found[0]), min(limits.regrowth * found[1], limits.longest)
        recent.append(now)
        bounds.append(now.bound)
        work += now.estimator.n_draws
        record(now)
    return now, False


def advance(
    recent: Sequence[Iterate], rho: float, limits: Limits, adjust: Adjust
) -> tuple[Iterate, float] | None:
    """The first acceptable step of ρ, ρ/2, ρ/4, …, and its length."""
    rho = max(rho, limits.shortest)
    while rho >= limits.shortest:
        with suppress(DomainError):
            new = adjust(recent, stepped(recent[-1], rho), rho)
            if is_acceptable(new, recent[-1], limits):
                return new, rho
        rho /= 2
    return None
