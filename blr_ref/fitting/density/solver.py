"""The Gaussian with the highest evidence bound for any density, from values and gradients.

`starts` says where to begin. `converge` runs the rule on fixed draws, with the curvature from
Stein's identity, in the frame of `whitened`. If `modes` then finds a better place, it runs again.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from ..._base.checks import DomainError
from ..._base.types import Array
from ...families.gaussian import GaussianFamily
from ...problems.data_term import DataTerm
from ...problems.loss import Loss
from ...rule.converge import converge, stepped
from ...rule.estimators import FixedDraws
from ...rule.iterate import Iterate
from ...rule.mode import descend
from ...rule.stopping import Limits
from .modes import Peak, other_modes
from .starts import starts
from .target import Improper, Target
from .whitened import Frame, frame_of, in_frame, whitening

_MOST_NOISE = 2**24  # numbers held at once
_MOST_MOVES = 4  # to a better mode


class Found(NamedTuple):
    q: Frame
    converged: bool
    elbo: float
    others: list[Peak]  # the modes that q does not cover


@np.errstate(all="ignore")  # What overflows is refused by its bound.
def solve(target: Target, rng: np.random.Generator, tick: Callable[[], object]) -> Found:
    """Run the rule from the best start until fresh draws agree that q is at rest."""
    d = target.size
    n = max(4 * d, 16)
    most = max(min(max(2**12, 16 * n), _MOST_NOISE // d), n)
    limits = Limits(
        # The draws needed grow as d²/tolerance, so only a few parameters can afford a tight one.
        tolerance=0.01 if d <= 5 else max(0.1, 0.001 * d),
        steps=1000,
        slack=1e-6,
        budget=5 * most,
        shortest=2.0**-20,
    )

    def reframed(recent: Sequence[Iterate], q: GaussianFamily, rho: float) -> Iterate:
        if (frame := whitening(recent[-1]).frame).is_unbounded():
            raise Improper(frame.m + np.linalg.svd(frame.L)[0][:, 0] * np.linalg.norm(frame.L, 2))
        return in_frame(target, frame.after(q), recent[-1].estimator)

    def settled(now: Iterate) -> tuple[Iterate, bool]:
        now, converged = converge(now, limits, reframed, lambda now: tick())
        converged &= not whitening(now).has_holes
        _check_proper(target, frame_of(now), converged, rng)
        with suppress(DomainError):  # The last gradients are paid for, and from the largest sample.
            if converged and (last := reframed([now], stepped(now, 1.0), 1.0)).bound > now.bound:
                now = last
        return now, converged

    draws, hints = FixedDraws(d, n, most, rng, growth=4), list[Array]()
    ends, failure = list[tuple[Iterate, bool]](), None
    for now in starts(target, target.space.free(target.space.start), draws):
        if not (ends and ends[0][0].bound > now.bound):
            try:
                ends.append(settled(now))
            except Improper as error:
                failure = failure or error
    if failure and not any(converged for _, converged in ends):
        raise failure
    now, converged = max(ends, key=lambda end: end[0].bound)
    for moves_left in range(_MOST_MOVES, -1, -1):
        target.bulk = q = frame_of(now)
        others = other_modes(target, q, hints, rng, tick)
        if not (others and moves_left and others[0].log_mass > Peak.of(target, q).log_mass + 0.1):
            break
        hints = [q.m, *(peak.frame.m for peak in others)]
        if (found := settled(in_frame(target, others[0].frame, draws)))[0].bound < now.bound:
            break
        now, converged = found
    return Found(q, converged, now.bound, others)


def _check_proper(target: DataTerm, q: Frame, converged: bool, rng: np.random.Generator) -> None:
    """Refuse a q that has run away, or a tail that falls no faster than 1/distance."""
    axes, lengths, _ = np.linalg.svd(q.L)
    axes = axes * lengths
    if q.is_unbounded():
        raise Improper(q.m + axes[:, 0])
    base = q.m + q.L @ rng.standard_normal(q.m.size)
    level, std = target.values(base[None])[0] + 3, np.diag(q.std)
    # Go out tenfold at a time along each coordinate, for as long as the density holds up.
    rays = np.vstack([std, -std] if converged else [std, -std, axes[:, 0], -axes[:, 0]])
    for distance in 10.0 ** np.arange(1, 10):
        ends = base + distance * rays
        if not converged and q.m.size > 1:  # q may be creeping along a ridge: keep to its crest.
            ends[-2:] = [
                descend(Loss.of(target), end, axes[:, 1:].T, 30, 1e-2) for end in ends[-2:]
            ]
        rays = (ends - base)[target.values(ends) < level + np.log(distance)] / distance
        if not len(rays):
            return
    raise Improper(base + distance * rays[0])
