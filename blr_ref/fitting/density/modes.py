"""Where the rule starts: the best, by the bound, of a few Gaussians at the start and at modes.

Laplace's approximation at a mode finds scales and correlations for a few gradients a parameter,
where each step of the rule costs at least four. But a mode alone is unsafe: a funnel has none, and
the search for one ends far down its neck.
"""

from contextlib import suppress
from itertools import combinations

import numpy as np

from ..._base.checks import DomainError
from ..._base.types import Array
from ...families.gaussian import GaussianFamily
from ...problems.data_term import DataTerm
from ...problems.loss import Loss
from ...rule.converge import converge
from ...rule.estimators import Estimator
from ...rule.iterate import Iterate
from ...rule.mode import AtMean, Descending, Mode, descend
from ...rule.stopping import Limits
from .whitened import Frame, frame_of, in_frame

_NEGLIGIBLE = np.log(1000)  # A mode whose bound is so far below the best holds little mass.


def best_start(
    target: DataTerm, start: Array, draws: Estimator, rng: np.random.Generator
) -> tuple[Iterate, int]:
    """The best Gaussian to start from, and how many separate modes of some mass were met."""
    loss, unit = Loss.of(target), np.eye(start.size)

    def begin(frame: Frame) -> Iterate:
        now = in_frame(target, frame, draws)
        return now if now.bound > -np.inf else in_frame(target, frame_of(now.narrowed()), draws)

    first, is_mode = _laplace(loss, Frame(start, unit))
    tried = [begin(first), begin(Frame(start, unit))]
    modes = [(first.m, tried[0].bound)] if is_mode else []
    if not tried[0].bound > tried[1].bound:
        tried += [begin(Frame(first.m, width * unit)) for width in (0.1, 0.001)]
    # In the best coordinates so far, searching again from elsewhere is cheap.
    L = frame_of(max(tried, key=lambda now: now.bound)).L
    shifts = rng.choice([-1, 1], (2, start.size)) * rng.uniform(0.5, 1, (2, start.size))
    for shift in (2 * shifts[0], -2 * shifts[0], 6 * shifts[1], -6 * shifts[1]):
        end = descend(loss, start + shift, L.T, 20, 1e-2)
        has_arrived = abs(target.gradients(end[None]) @ L).max() < 0.1
        if has_arrived and all(_separate(target, end, m) for m, _ in modes):
            frame, is_mode = _laplace(loss, Frame(end, L))
            tried.append(begin(frame))
            modes += [(frame.m, tried[-1].bound)] if is_mode else []
    best = max(tried, key=lambda now: now.bound)
    heavy = [m for m, bound in modes if bound > best.bound - _NEGLIGIBLE]
    pairs = combinations(range(len(heavy)), 2)
    return best, len(heavy) - len(
        {j for i, j in pairs if not _separate(target, heavy[i], heavy[j])}
    )


def _laplace(loss: Loss, frame: Frame) -> tuple[Frame, bool]:
    """Laplace's approximation from this start, and whether it stands at a mode."""
    d = frame.m.size
    frame = Frame(descend(loss, frame.m, frame.L.T, 20 + d, 1e-2), frame.L)
    with suppress(DomainError):
        start = Mode(frame.gaussian(), loss, AtMean(_by_differences), agreement=np.sqrt(d))
        limits = Limits(tolerance=0.005 * d, steps=3, slack=1e-6, shortest=1.0)
        end, converged = converge(start, limits, Descending(20 + d, 1e-2))
        if not (found := Frame(end.q.mean, end.laplace.factorised.spread.T)).is_unbounded():
            return found, converged and end.direction.is_convex
    return frame, False


def _by_differences(q: GaussianFamily, loss: Loss) -> Array:
    """The Hessian, from gradients a thousandth of a standard deviation along each of q's axes."""
    axes = q.factorised.spread
    gradients = loss.gradients(np.vstack([q.mean, q.mean + 1e-3 * axes]))
    H = q.factorised.times(axes).T @ (gradients[1:] - gradients[0]) / 1e-3
    return (H + H.T) / 2


def _separate(target: DataTerm, a: Array, b: Array) -> bool:
    """Whether the density dips on the way from a to b."""
    values = target.values(np.linspace(a, b, 9))
    return bool(values.max() > max(values[0], values[-1]) + 0.1)
