"""Two shortcuts to the rule's fixed point. They adjust `converge`'s steps, and not their goal."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from .._base.checks import DomainError
from .._base.types import Array
from ..families.gaussian import GaussianFamily
from .iterate import Iterate, factorise, whitened
from .stopping import Limits, is_acceptable

_MOMENTUM = 0.7


def mixing(moves: Array) -> Array:
    """Shares that sum to 1, under which these rows come closest to cancelling (Anderson 1965)."""
    shares = np.linalg.lstsq((moves[-1] - moves[:-1]).T, moves[-1], rcond=1e-10)[0]
    return np.append(shares, 1 - shares.sum())


def extrapolated(recent: Sequence[Iterate], q: GaussianFamily, rho: float) -> Iterate:
    """For exact averages: step from a blend of recent iterates instead, if that is acceptable."""
    now = recent[-1]
    # The first steps are far from linear, so extrapolating from them would only cost time.
    if len(recent) > (1 if now.distance < 0.5 else 5):
        rows = ((p.q.mean, p.q.precision, p.direction.G, p.direction.newton) for p in recent)
        means, precisions, targets, newtons = map(np.array, zip(*rows, strict=True))
        changes = whitened(now.q, targets - precisions).reshape(len(recent), -1)
        shares = mixing(np.hstack([now.q.factorised.whiten(newtons), changes]))
        mean = now.q.mean + shares @ (means - now.q.mean + rho * newtons)
        precision = np.tensordot(shares, (1 - rho) * precisions + rho * targets, 1)
        with suppress(DomainError):
            if is_acceptable(blend := now.at(q.of(mean, factorise(precision))), now, Limits(0, 0)):
                return blend
    return now.at(q)


def with_momentum(recent: Sequence[Iterate], q: GaussianFamily, rho: float) -> Iterate:
    """For sampled averages: the best of the mean's move, more of its last one, and a quarter.

    Momentum carries the mean along the long valleys of networks and of separable classes.
    """
    now, m = recent[-1], recent[-1].q.mean
    last = [q.mean + _MOMENTUM * (m - recent[-2].q.mean)] if len(recent) > 1 else []
    tried = (now.at(q.moved_to(mean)) for mean in (q.mean, *last, m + (q.mean - m) / 4))
    return max(tried, key=lambda each: each.bound)
