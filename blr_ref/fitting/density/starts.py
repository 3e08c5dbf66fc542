"""Where the rule starts: the best, by the bound, of a few Gaussians at the start and at modes.

Laplace's approximation at a mode finds scales and correlations for a few gradients a parameter,
where each step of the rule costs at least four. But a mode alone is unsafe: a funnel has none, and
the search for one ends far down its neck.
"""

from contextlib import suppress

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


def starts(target: DataTerm, start: Array, draws: Estimator) -> list[Iterate]:
    """In the order to try them. A descent that finds no mode comes last."""
    loss, unit = Loss.of(target), np.eye(start.size)

    def begin(frame: Frame) -> Iterate:
        now = in_frame(target, frame, draws)
        return now if now.bound > -np.inf else in_frame(target, frame_of(now.narrowed()), draws)

    def best(*frames: Frame) -> Iterate:
        return max(map(begin, frames), key=lambda now: now.bound)

    first, is_mode = laplace_at(loss, Frame(start, unit))
    if is_mode and (at_mode := begin(first)).bound > begin(Frame(start, unit)).bound:
        return [at_mode]
    given, descended = ([Frame(m, w * unit) for w in (1, 0.1, 0.001)] for m in (start, first.m))
    both = [best(*given), best(first, *descended)]
    return sorted(both, key=lambda now: -now.bound) if is_mode else both


def laplace_at(loss: Loss, frame: Frame) -> tuple[Frame, bool]:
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
