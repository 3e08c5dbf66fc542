"""From the best Gaussian to the density itself: keep q if it is right, and otherwise correct it.

A mixture starts with q and a Gaussian at each other mode. `grow` fits it by the rule, and
importance weights remove the error that is left. All of it happens where q is N(0, I).
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ..._base import importance
from ..._base.types import Array
from ...families.full import Gaussian
from ...families.mixture import Mixture
from .growth import grow
from .modes import MOST_MODES, Peak, is_apart
from .target import Target
from .weighted import WeightedDraws
from .whitened import Frame, Whitened

_NEEDED = 1000  # effective draws
_SLIGHT = 0.04  # standard deviations, or a share of the mass


class Corrected(NamedTuple):
    mixture: Mixture
    points: Array | None  # None if the mixture is to be used as it is
    weights: Array
    log_evidence: float
    effective_size: float
    modes: list[tuple[float, Array]]  # each one's mass and mean, if there are several
    fault: str | None  # why the result cannot be trusted
    pareto_k: float  # of q alone


@np.errstate(all="ignore")
def correct(
    target: Target,
    q: Frame,
    peaks: Sequence[Peak],
    rng: np.random.Generator,
    tick: Callable[[], object],
) -> Corrected:
    white, d = Whitened(target, q), q.m.size

    def user(points: Array) -> Array:
        return target.space.bounded(q.m + points @ q.L.T)

    draws = WeightedDraws.of(white, Mixture([Gaussian(np.zeros(d), precision=1.0)]), 1000, rng)
    if peaks or not np.ptp(draws.own_log_ratios) < 1e-3:  # or else q is exact
        draws = draws.more(white, importance.DRAWS - 1000, rng)
    pareto_k = importance.diagnose(draws.own_log_ratios).pareto_k
    if is_kept := not peaks and _is_close(draws, user(draws.points)):
        fault, modes = None, []
    else:
        if peaks:
            draws = WeightedDraws.of(white, _at_modes(target, q, peaks), importance.DRAWS, rng)
        draws, is_open = grow(white, draws, rng, tick)
        fault, modes = (
            _fault(draws, peaks, is_open or _has_far_mass(white)),
            _modes(white, draws, user(draws.points)),
        )
    # Too few weights would add more noise than they remove error.
    points = None if is_kept or draws.effective_size < _NEEDED else q.m + draws.points @ q.L.T
    components = [q.after(each).gaussian() for each in draws.mixture.components]
    found = draws.weights, draws.log_evidence, draws.effective_size
    return Corrected(
        Mixture(components, draws.mixture.weights), points, *found, modes, fault, pareto_k
    )


def _at_modes(target: Target, q: Frame, peaks: Sequence[Peak]) -> Mixture:
    peaks = [Peak.of(target, q), *peaks]
    frames = (
        Frame(*(np.linalg.solve(q.L, x) for x in (p.frame.m - q.m, p.frame.L))) for p in peaks
    )
    masses = np.array([p.log_mass for p in peaks])
    return Mixture.of([each.gaussian() for each in frames], np.maximum(masses - masses.max(), -4))


def _is_close(draws: WeightedDraws, x: Array) -> bool:
    """Whether the weights hardly change the mass anywhere, nor any mean or spread of x."""
    (m, std), (own_m, own_std) = (moments(x, w) for w in (draws.weights, draws.own_weights))
    gaps = abs(draws.weights - draws.own_weights).sum() / 2, *abs(m - own_m) / std
    return bool(np.max([*gaps, *abs(std / own_std - 1)]) < _SLIGHT)


def moments(x: Array, weights: Array) -> tuple[Array, Array]:
    """The mean and the standard deviation of each column."""
    x, weights = x[weights > 1e-300], weights[weights > 1e-300]
    gaps = x - (mean := weights @ x)
    return mean, np.sqrt(((np.sqrt(weights)[:, None] * gaps) ** 2).sum(axis=0))


def _has_far_mass(white: Whitened) -> bool:
    """Whether a tail falls more slowly than 1/distance^1.5, so that much lies beyond any draw."""
    axes = np.eye(white.frame.m.size)
    values = white.values(1e6 * np.vstack([0 * axes[0], axes, -axes]))
    return bool(values[1:].min() < values[0] + 1.5 * np.log(1e6))


def _fault(draws: WeightedDraws, peaks: Sequence[Peak], is_open: bool) -> str | None:
    if len(peaks) >= MOST_MODES:
        return f"there are over {MOST_MODES} modes, and the search for more was given up"
    size, n = draws.effective_size, len(draws.points)
    if size < _NEEDED:
        return f"the mixture misses so much that {n:,} weighted draws are worth only {size:,.0f}"
    if is_open or draws.frontier > 0.03:
        return "the density goes on where the mixture cannot follow, in a funnel or a heavy tail"
    return None


def _modes(white: Whitened, draws: WeightedDraws, x: Array) -> list[tuple[float, Array]]:
    """Components belong to one mode if a chain of them leads across no valley."""
    from scipy.sparse.csgraph import connected_components

    q, means = draws.mixture, [each.mean for each in draws.mixture.components]
    joined = [
        [i < j and not is_apart(white, a, b, 1.0) for j, b in enumerate(means)]
        for i, a in enumerate(means)
    ]
    count, labels = connected_components(np.array(joined), directed=False)
    if count == 1:
        return []
    of_points = labels[q.responsibilities(draws.points).argmax(axis=1)]
    shares = [draws.weights * (of_points == k) for k in range(count)]
    found = [(w.sum(), moments(x, w / w.sum())[0]) for w in shares if w.sum() > 0.005]
    return sorted(found, key=lambda mode: -mode[0]) if len(found) > 1 else []
