"""Grow a mixture by the rule until it is close enough to weigh draws by (lesson 50).

Each round doubles the components, placing new ones where the density most exceeds the mixture.
Then `mixture_step` moves them all (Lin, Khan & Schmidt 2019; Arenz, Zhong & Neumann 2020).
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

import numpy as np

from ..._base.checks import DomainError
from ..._base.types import Array
from ...algorithms.geometry.multimodal import mixture_step
from ...families.full import Gaussian
from ...families.mixture import Mixture
from ...problems.data_term import DataTerm, Functions
from ...problems.loss import Loss
from ...rule.estimators import FixedDraws
from ...rule.expectations import Blocks
from ...rule.positive import positive_step
from .weighted import WeightedDraws

_MOST = 16  # components, unless there are more modes
_RHOS = [0.5] * 12 + [0.15] * 6
_TRIAL = 4000  # draws, to judge a mixture by
_LEAST_WEIGHT = 1e-3  # A lighter component would follow p/q, and not p.


def grow(
    target: DataTerm, draws: WeightedDraws, rng: np.random.Generator, tick: Callable[[], object]
) -> tuple[WeightedDraws, bool]:
    """From weighted draws of a first mixture to those of the best; and whether mass is left out."""

    def fitted(q: Mixture, moving: Sequence[int], elbo: float) -> Mixture:
        for rho in _RHOS:
            with suppress(DomainError):
                q = _step(q, Loss.of(_Shifted(target, elbo)), rho, moving, rng)
            tick()
        return q

    draws = _doubled(target, draws, fitted, rng)
    q, is_open = _down_the_neck(draws.mixture, partial(fitted, elbo=draws.elbo))
    draws = draws if q is draws.mixture else WeightedDraws.of(target, q, _TRIAL, rng)
    return draws.filled(target, rng), is_open


def _doubled(
    target: DataTerm, draws: WeightedDraws, fitted: Callable[..., Mixture], rng: np.random.Generator
) -> WeightedDraws:
    best, most = draws, max(_MOST, 2 * len(draws.mixture.components))
    while (size := len(draws.mixture.components)) < most:
        # Rare large weights show only among many draws.
        if _is_enough(draws) and _is_enough(draws := draws.filled(target, rng)):
            return draws
        best = draws if best.mixture is draws.mixture else best
        q = _with_more(draws, min(size, most - size))
        q = fitted(q, range(len(q.components)), draws.elbo)
        before, draws = draws, WeightedDraws.of(target, q, _TRIAL, rng)
        if _is_enough(draws) or draws.gain_over(best) > 0:
            best = draws
        # In many dimensions, each a little off, no few components can make up for what is missing.
        gain, missing = draws.gain_over(before), before.log_evidence - before.elbo
        if size > 1 and gain < missing / 20 and not _is_enough(draws):
            break
    return best


def _down_the_neck(q: Mixture, fitted: Callable[..., Mixture]) -> tuple[Mixture, bool]:
    """A funnel's neck is too narrow for draws to find. So split the narrowest component in two.

    Go on for as long as that leads to a narrower one of some weight, and say if it still does.
    """
    reached = q.weights @ _log_volumes(q) - 2
    for _ in range(_MOST):
        order = np.argsort(volumes := _log_volumes(q))
        if volumes[k := order[0]] > reached - 0.3 or q.weights[k] < 0.004:
            return q, False
        last, reached = q.components[k], volumes[k]
        copy = Gaussian(last.mean, precision=(1 + 3 / np.sqrt(q.mean.size)) * last.precision)
        q = Mixture.of([*q.components, copy], np.log([*q.weights, q.weights[k] / 2]))
        q = fitted(q, [*order[:2], len(order)])
    return q, True


def _log_volumes(q: Mixture) -> Array:
    return np.array([each.entropy() for each in q.components])


def _is_enough(draws: WeightedDraws) -> bool:
    return draws.efficiency > 0.7 and draws.frontier < 0.015


def _with_more(draws: WeightedDraws, count: int) -> Mixture:
    """Each new component is a narrower copy of its neighbour, at the draw of the largest weight."""
    q, points = draws.mixture, draws.points
    components, log_q = [*q.components], draws.log_proposal
    share = 0.2 / (len(components) + count)
    for _ in range(count):
        point = points[np.argmax(draws.log_density - log_q)]
        neighbour = q.components[np.argmax(q.responsibilities(point))]
        components.append(new := Gaussian(point, precision=2 * neighbour.precision))
        log_q = np.logaddexp(log_q, np.log(share) + new.log_pdf(points))
    return Mixture.of(components, np.log([*q.weights, *[share] * count]))


def _step(
    q: Mixture, loss: Loss, rho: float, moving: Sequence[int], rng: np.random.Generator
) -> Mixture:
    """A component that is not to move gets no draws, and so costs nothing."""
    d, chosen = q.mean.size, [q.components[k] for k in moving]
    draws = FixedDraws(d, n := max(4 * d, 24), n, rng)

    def expectation(each: Gaussian) -> Blocks:
        return draws.points(each) if each in chosen else iter(())

    def rule(each: Gaussian, gradient: Array, rho: float) -> Gaussian:
        return _short_step(each, gradient, rho, 0.15 * max(1, d / 5)) if each in chosen else each

    new = mixture_step(
        q, loss, rho, expectation=expectation, curvature="reparameterization", rule=rule
    )
    # A few draws far out can spoil the estimate of a weight, so each moves only so far.
    weights = new.weights.clip(q.weights / 2, 2 * q.weights)
    return Mixture.of(new.components, np.log(np.maximum(weights, _LEAST_WEIGHT)))


def _short_step(q: Gaussian, gradient: Array, rho: float, nats: float) -> Gaussian:
    """`positive_step`, shortened until it moves q by no more than so many nats."""
    for _ in range(30):
        moved = np.inf
        with suppress(DomainError):
            if (moved := (new := positive_step(q, gradient, rho)).kl(q)) < nats:
                return new
        rho *= max(0.8 * np.sqrt(nats / moved), 0.01)
    return q


class _Shifted(Functions):
    """ℓ + the bound, so that a component at rest has no cost. Beyond an edge it is only high."""

    def __init__(self, target: DataTerm, elbo: float) -> None:
        super().__init__({"value": np.sum, "gradient": np.sum}, None)
        self.target, self.elbo = target, elbo

    def values(self, thetas: Array) -> Array:
        values = self.target.values(thetas) + self.elbo
        return np.minimum(values, max(values[values < 1e100], default=1e100))

    def gradient(self, theta: Array) -> Array:
        return np.zeros(theta.size)  # It is only a baseline, which mirrored draws do not need.

    def gradients(self, thetas: Array) -> Array:
        return self.target.gradients(thetas)
