"""The Gaussian with the highest evidence bound for any density, from values and gradients.

`starts` says where to begin, `whitened` takes the rule's steps, and `_control` chooses ρ and the
number of draws. Fixed draws are from Giordano, Ingram & Broderick (2024).
"""

from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from ..._base.checks import DomainError
from ..._base.types import Array
from ...families.full import Gaussian
from .._control import Limits, back_off, settle
from .starts import choose, descend
from .whitened import Density, Frame, Whitened

_MOST_NOISE = 2**24  # numbers held at once


class Found(NamedTuple):
    q: Gaussian
    converged: bool
    elbo: float
    doubts: tuple[str, ...]


class Improper(DomainError):
    """The density does not fall away towards `point`, so q grows without bound."""

    def __init__(self, point: Array) -> None:
        super().__init__("the density seems improper: its Gaussian grows without bound.")
        self.point = point


@np.errstate(all="ignore")  # What overflows is refused by its bound.
def solve(
    target: Density, start: Array, rng: np.random.Generator, tick: Callable[[], object]
) -> Found:
    """Run the rule from the best start until fresh draws agree that q is at rest."""
    rule, d = Whitened(target), target.size
    n = max(4 * d, 16)
    most = max(min(max(2**14, 16 * n), _MOST_NOISE // d), n)
    limits = Limits(
        # The draws needed grow as d²/tolerance, so only a few parameters can afford a tight one.
        tolerance=0.01 if d <= 5 else max(0.1, 0.001 * d),
        longest=1.0,
        regrowth=1.5,
        enlargement=4,
        most_draws=most,
        steps=1000,
        budget=24 * most,
    )
    draws = rule.draw(n, rng)
    q, n_modes = choose(rule, start, draws, rng)
    q, draws, _, verdict = settle(rule, q, draws, 1.0, limits, rng, tick)
    _check_proper(target, q, verdict is not None, rng)
    elbo = rule.bound(q, draws)
    if verdict is not None:  # Its gradients are paid for, and come from the largest sample.
        with suppress(DomainError):
            q, elbo, _ = back_off(rule, q, verdict, draws, elbo, 1.0)
    doubts = []
    if verdict is None:
        doubts.append(
            "the approximation has not converged: fresh draws would still move it. The density "
            "may have a funnel, very heavy tails, or an edge beyond which it is 0. Declare edges "
            "with bounds, or reparameterise (a hierarchical model in its non-centred form)."
        )
    if n_modes > 1:
        doubts.append(
            f"the starts ended in {n_modes} different modes, and one Gaussian cannot describe "
            "them all: q and the evidence may cover only one. If they are relabellings of one "
            "another, constrain the parameters to one. Otherwise use a sampler that can cross "
            "between modes."
        )
    return Found(q.gaussian(), verdict is not None, elbo, tuple(doubts))


def _check_proper(target: Density, q: Frame, converged: bool, rng: np.random.Generator) -> None:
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
            ends[-2:] = [descend(target, Frame(end, axes[:, 1:]), 30)[0] for end in ends[-2:]]
        rays = (ends - base)[target.values(ends) < level + np.log(distance)] / distance
        if not len(rays):
            return
    raise Improper(base + distance * rays[0])
