"""The Gaussian with the highest evidence bound for any density, from values and gradients.

`modes` says where to begin. `converge` runs the rule on fixed draws, with the curvature from
Stein's identity, in the frame of `whitened`.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from ..._base.checks import DomainError
from ..._base.types import Array
from ...families.full import Gaussian
from ...families.gaussian import GaussianFamily
from ...problems.data_term import DataTerm
from ...problems.loss import Loss
from ...rule.converge import converge, stepped
from ...rule.estimators import FixedDraws
from ...rule.iterate import Iterate
from ...rule.mode import descend
from ...rule.stopping import Limits
from .modes import best_start
from .target import Improper
from .whitened import Frame, frame_of, in_frame, whitening

_MOST_NOISE = 2**24  # numbers held at once


class Found(NamedTuple):
    q: Gaussian
    converged: bool
    elbo: float
    warnings: tuple[str, ...]


@np.errstate(all="ignore")  # What overflows is refused by its bound.
def solve(
    target: DataTerm, start: Array, rng: np.random.Generator, tick: Callable[[], object]
) -> Found:
    """Run the rule from the best start until fresh draws agree that q is at rest."""
    d = start.size
    n = max(4 * d, 16)
    most = max(min(max(2**14, 16 * n), _MOST_NOISE // d), n)
    limits = Limits(
        # The draws needed grow as d²/tolerance, so only a few parameters can afford a tight one.
        tolerance=0.01 if d <= 5 else max(0.1, 0.001 * d),
        steps=1000,
        slack=1e-6,
        budget=24 * most,
        shortest=2.0**-20,
    )

    def reframed(recent: Sequence[Iterate], q: GaussianFamily, rho: float) -> Iterate:
        if (frame := whitening(recent[-1]).frame).is_unbounded():
            raise Improper(frame.m + np.linalg.svd(frame.L)[0][:, 0] * np.linalg.norm(frame.L, 2))
        return in_frame(target, frame.after(q), recent[-1].estimator)

    now, n_modes = best_start(target, start, FixedDraws(d, n, most, rng, growth=4), rng)
    now, converged = converge(now, limits, reframed, lambda now: tick())
    converged &= not whitening(now).has_holes
    _check_proper(target, frame_of(now), converged, rng)
    with suppress(DomainError):  # The last gradients are paid for, and from the largest sample.
        if converged and (last := reframed([now], stepped(now, 1.0), 1.0)).bound > now.bound:
            now = last
    warnings = []
    if not converged:
        warnings.append(
            "the approximation has not converged: fresh draws would still move it. The density "
            "may have a funnel, very heavy tails, or an edge beyond which it is 0. Declare edges "
            "with bounds, or reparameterise (a hierarchical model in its non-centred form)."
        )
    if n_modes > 1:
        warnings.append(
            f"the starts ended in {n_modes} different modes, and one Gaussian cannot describe "
            "them all: q and the evidence may cover only one. If they are relabellings of one "
            "another, constrain the parameters to one. Otherwise use a sampler that can cross "
            "between modes."
        )
    return Found(frame_of(now).gaussian(), converged, now.bound, tuple(warnings))


def _check_proper(target: DataTerm, q: Frame, converged: bool, rng: np.random.Generator) -> None:
    """Refuse a q that has run away, or a tail that falls no faster than 1/distance."""
    axes, lengths, _ = np.linalg.svd(q.L)
    axes = axes * lengths
    if q.is_unbounded():
        raise Improper(q.m + axes[:, 0])
    base = q.m + q.L @ rng.standard_normal(q.m.size)
    level, std = target.values(base[None])[0] + 3, np.diag(np.linalg.norm(q.L, axis=1))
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
