"""Look for the modes that q has missed, as no weight of a draw from q can reveal them.

The search scans lines through a mode, descends from the peaks that it sees there and from random
points, and goes on for as long as it finds new modes. Each gets Laplace's Gaussian, and a mass.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ..._base.types import Array
from ...problems.data_term import DataTerm
from ...problems.loss import Loss
from ...rule.mode import descend
from .coordinates import Coordinates
from .starts import laplace_at
from .target import Target
from .whitened import Frame

MOST_MODES = 24
_NEGLIGIBLE = np.log(1000)  # A mode so far below the best holds too little mass to matter.
_DISTANCES = np.geomspace(1, 1000, 24)  # in standard deviations
_LINES, _PEAKS, _RANGES = 16, 6, 8  # the most: of each kind of line, to descend from, to sweep


class Peak(NamedTuple):
    frame: Frame
    log_mass: float  # by Laplace's method, up to a constant

    @classmethod
    def of(cls, target: DataTerm, frame: Frame) -> "Peak":
        return cls(frame, np.linalg.slogdet(frame.L)[1] - target.values(frame.m[None])[0])


def other_modes(
    target: Target,
    q: Frame,
    hints: Sequence[Array],
    rng: np.random.Generator,
    tick: Callable[[], object],
) -> list[Peak]:
    """Those of some mass, the heaviest first. `hints` are points to try first."""
    loss, known, d = Loss.of(target), [Peak.of(target, q)], q.m.size
    lines, start = _lines(q, target.space, rng), target.space.free(target.space.start)
    cloud = q.m + np.geomspace(2, 30, 400)[:, None] * rng.normal(size=(400, d)) @ q.L.T
    points = np.vstack([*lines, cloud])
    # A log scale is not followed past a factor of 1,000, where a solver of the user's may stall.
    reach = np.where(target.space.is_bounded, np.maximum(7, 10 * q.std), np.inf)
    is_reached, values = (abs(points - q.m) < reach).all(axis=1), np.full(len(points), np.nan)
    values[is_reached] = target.values(points[is_reached])
    # A symmetry can put a mode at any number of q's widths, so some starts ignore them.
    pending = [*hints, -q.m, *(start + k * _direction(d, rng) for k in (2, 5))]
    # Another mode lowers the loss somewhere, to less than q's own.
    own = (np.linalg.solve(q.L, (points - q.m).T) ** 2).sum(axis=0) / 2
    excess = np.nan_to_num((values - values[own.argmin()] - own) / (25 + own))
    along = np.split(values, np.cumsum([*map(len, lines)]))[:-1]
    # From a symmetric start, q can come to rest in the valley between two modes.
    c = len(_DISTANCES)
    straddles = any(max(v[c - 1], v[c + 1]) < v[c] - 0.5 for v in along if len(v) == 2 * c + 1)
    if abs(excess).max() > 0.02:
        pending += _peaks(lines, along)
        pending += [points[i] for i in np.argsort(excess)[:2]]
        pending += [start + k * _direction(d, rng) for k in (0.5, 1, 1, 2)]
        for way in (width * q.L @ _direction(d, rng) for width in (3, 10, 30)):
            pending += [q.m + way.clip(-reach, reach), q.m - way.clip(-reach, reach)]
    dismissed: list[Peak] = []
    while pending and len(known) <= MOST_MODES:
        point = pending.pop(0)
        peaks = known[straddles:]
        if _is_at(point, peaks):
            continue
        end = descend(loss, point, q.L.T, 40, 1e-2)
        tick()
        if not abs(target.gradients(end[None]) @ q.L).max() < 1:
            continue  # It is lost in a tail, or on its way down a funnel.
        if _is_at(end, dismissed) or not all(is_apart(target, end, p.frame.m) for p in peaks):
            continue
        frame, is_mode = laplace_at(loss, Frame(end, q.L))
        peak = Peak.of(target, frame)
        is_heavy = peak.log_mass > max(p.log_mass for p in known) - _NEGLIGIBLE
        if is_mode and is_heavy and all(is_apart(target, frame.m, p.frame.m) for p in peaks):
            known.append(peak)
            modes = np.array([p.frame.m for p in known])
            pending = _mirrored(target, modes) + pending + _around(modes, rng)
        elif is_mode:
            dismissed.append(peak)
    least = max(p.log_mass for p in known) - _NEGLIGIBLE
    return sorted((p for p in known[1:] if p.log_mass > least), key=lambda p: -p.log_mass)


def is_apart(target: DataTerm, a: Array, b: Array, dip: float = 0.1) -> bool:
    """Whether the log density dips by so much on the way from a to b."""
    values = target.values(np.linspace(a, b, 9))
    return bool((values - np.maximum(*_lowest_so_far(values))).max() > dip)


def _is_at(point: Array, peaks: Sequence[Peak]) -> bool:
    return any(np.linalg.norm(np.linalg.solve(L, point - m)) < 1 for (m, L), _ in peaks)


def _lowest_so_far(values: Array) -> tuple[Array, Array]:
    """From the left, and from the right."""
    return np.minimum.accumulate(values), np.minimum.accumulate(values[::-1])[::-1]


def _direction(d: int, rng: np.random.Generator) -> Array:
    return rng.choice([-1, 1], d) * rng.uniform(0.5, 1.5, d)


def _lines(q: Frame, space: Coordinates, rng: np.random.Generator) -> list[Array]:
    """Points on lines through q's mean: along its axes, at random, and across bounded ranges."""
    d, steps = q.m.size, np.r_[-_DISTANCES[::-1], 0, _DISTANCES][:, None]
    axes = q.L @ q.L.T / q.std[:, None]  # One coordinate leads the others.
    random = rng.normal(size=(min(2 * d - 2, _LINES), d))
    ways = [*rng.permutation(axes)[:_LINES], *(x / np.linalg.norm(x) @ q.L.T for x in random)]
    ways += [q.std / np.sqrt(d)] * (d > 1)  # All move together.
    shares = (np.arange(256)[:, None] + rng.random()) / 256
    across = [
        np.where(np.arange(d) == j, np.log(shares / (1 - shares)), q.m)
        for j in rng.permutation(np.flatnonzero(space.is_between))[:_RANGES]
    ]
    return [q.m + steps * way for way in ways] + across


def _peaks(lines: list[Array], values: list[Array]) -> list[Array]:
    """The highest points that are higher than their neighbours, but not a line's highest."""
    found = []
    for line, v in zip(lines, values, strict=True):
        places = 1 + np.flatnonzero((v[1:-1] < v[:-2] - 1e-3) & (v[1:-1] < v[2:] - 1e-3))
        is_centred = len(line) == 2 * len(_DISTANCES) + 1
        found += [(v[i], line[i]) for i in places if not is_centred or abs(i - len(line) // 2) > 2]
    return [point for _, point in sorted(found, key=lambda pair: pair[0])[:_PEAKS]]


def _around(modes: Array, rng: np.random.Generator) -> list[Array]:
    """Where there are several modes there are often more, about as far apart."""
    centre, spread = modes.mean(axis=0), modes.std(axis=0)
    spread = np.maximum(spread, np.sqrt((spread**2).mean()) / 2)
    return [centre + k * spread * rng.normal(size=len(centre)) for k in (1, 1, 2, 2, 2, 3)]


def _mirrored(target: DataTerm, modes: Array) -> list[Array]:
    """If swaps and changes of sign turn one mode into the newest, they may do so for the others."""
    images = []
    for source in modes[:-1]:
        before, after = np.argsort(abs(source)), np.argsort(abs(modes[-1]))
        signs = np.sign(source[before] * modes[-1, after])
        images.append((signs * modes[:, before])[:, np.argsort(after)])
    points = np.vstack(images)
    return [*points[target.values(points) < target.values(modes).max() + 3]]
