"""The optimal Gaussian for a linear model with one output, by deterministic steps of the rule.

ρ is halved until the evidence bound rises, and grows back afterwards. Two things only hasten the
way to the rule's fixed point. After the opening, each step first tries to extrapolate from the last
few (Anderson mixing). And a diagonal q moves its mean by Newton's step, as its own would crawl
along correlated directions.
"""

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress

import numpy as np

from .._base.checks import DomainError
from .._base.types import Array
from ..families.gaussian import GaussianFamily
from ..families.named import FAMILIES
from ..rule.steps import step
from ._objective import Objective, Point, whitened
from ._problem import Problem, Solution

_TOLERANCE = 1e-7  # on the length of a whole step, in standard deviations
_ROUNDING = 1e-4  # the same, when rounding errors allow no further step
_NEAR = 1.0  # the same, within which q counts as near its optimum
_OPENING, _MEMORY, _STEPS = 8, 6, 500  # steps


@np.errstate(all="ignore")  # A trial step may overflow; it is then rejected.
def solve(problem: Problem, rng: np.random.Generator) -> Solution:
    objective, d = Objective(problem), problem.model.n_params
    history: list[float] = []
    spread = 1.0
    if problem.likelihood == "squared":
        spread = float(np.cov(problem.y, aweights=problem.weights, ddof=0)) or 1.0
    noise = problem.noise_precision or 1 / spread
    given = problem.prior_precision
    prior = np.full(d, np.mean(problem.X**2) / spread or 1.0) if given is None else given
    point, converged = _start(problem, objective, prior, noise), False

    def settle() -> None:
        nonlocal point, converged
        # The point was scored under the last precisions, so it is stale only if they are learned.
        learned = given is None or problem.noise_precision is None
        if (start := objective.at(point.q, prior, noise) if learned else point) is None:
            raise DomainError("the evidence bound overflows.")
        point, converged = _climb(objective, start, prior, noise, problem.steps or _STEPS, history)

    # At the optimal q, the bound's slope in a hyperparameter is its partial derivative.

    def slope_in_noise(log_noise: float) -> float:
        nonlocal noise
        noise = float(np.exp(log_noise))
        settle()
        return objective.total / 2 - noise * point.misfit

    def settle_noise() -> None:
        if problem.noise_precision is not None:
            return settle()
        _find_peak(slope_in_noise, np.log(noise), np.log(1e8 / spread))  # An exact fit has no peak.

    def slope_in_prior(log_prior: float) -> float:
        nonlocal prior
        prior = np.full(d, np.exp(log_prior))
        settle_noise()
        return float((1 - prior * (point.q.mean**2 + point.q.std**2)).sum() / 2)

    if given is None:
        _find_peak(slope_in_prior, np.log(prior[0]), np.log(prior[0]) + 40)
    else:
        settle_noise()
    return Solution(point.q, np.array(history), converged, prior, noise)


def _start(problem: Problem, objective: Objective, prior: Array, noise: float) -> Point:
    """Zero slopes, and about the most curvature that the likelihood can have."""
    mean, bend = np.zeros(prior.size), 0.25 if problem.likelihood == "logistic" else noise
    if problem.likelihood == "poisson":
        rate = (problem.weights @ problem.y + 0.5) / objective.total
        mean[-1], bend = np.log(rate), rate + 1
    family = FAMILIES[problem.family]
    precision = objective.curvature(bend * objective.w, prior, family.curvature_ndim)
    for narrowing in 100.0 ** np.arange(10):
        if point := objective.at(family(mean, precision=narrowing * precision), prior, noise):
            return point
    raise DomainError("the evidence bound overflows.")


def _climb(
    objective: Objective,
    point: Point,
    prior: Array,
    noise: float,
    steps: int,
    history: list[float],
) -> tuple[Point, bool]:
    """Step until a whole step would not move q, and say whether that was reached."""
    recent: deque[Point] = deque(maxlen=_MEMORY)
    rho, before = 1.0, len(history)
    while point.gap > _TOLERANCE and len(history) - before < steps:
        recent.append(point)
        # The first steps are far from linear, so extrapolating from them would only cost time.
        settling = point.gap < _NEAR or len(history) - before >= _OPENING
        for propose, length in _proposals(settling and len(recent) > 1, rho):
            with suppress(DomainError):
                trial = objective.at(propose(recent, length), prior, noise)
                if trial and _is_better(trial, point):
                    break
        else:
            history.append(point.bound)
            return point, point.gap < _ROUNDING
        if propose is _step:
            rho = min(1.0, 1.5 * length)
        point = trial
        history.append(point.bound)
    if len(history) == before:
        history.append(point.bound)
    return point, point.gap <= _TOLERANCE


def _proposals(can_extrapolate: bool, rho: float) -> Iterator[tuple[Callable, float]]:
    if can_extrapolate:
        yield _extrapolate, rho
    for halvings in range(30):
        yield _step, rho / 2**halvings


def _is_better(new: Point, old: Point) -> bool:
    """Near the optimum the bound's rise drowns in rounding, but the step still shrinks."""
    rise, size = new.bound - old.bound, 1 + abs(old.bound)
    if old.gap < 1e-2:
        return new.gap < 0.999 * old.gap and rise > -1e-6 * size or rise > 1e-11 * size
    return rise > 0


def _step(recent: deque[Point], rho: float) -> GaussianFamily:
    """The rule, in coordinates centred on the mean so that λ loses no digits to it."""
    q, _, _, g, G, newton, _ = recent[-1]
    centred = q.moved_to(np.zeros(q.mean.size))
    new = step(centred, centred.chain_rule(g, G), rho)
    return new.moved_to(q.mean + (new.mean if G.ndim == 2 else rho * newton))


def _extrapolate(recent: deque[Point], rho: float) -> GaussianFamily:
    """Step from the blend of recent points whose whole steps come closest to cancelling."""
    q = recent[-1].q
    means, newtons, precisions, targets = map(
        np.array, zip(*((p.q.mean, p.newton, p.q.precision, p.G) for p in recent), strict=True)
    )
    changes = whitened(q, targets - precisions).reshape(len(recent), -1)
    moves = np.hstack([q.factorised.whiten(newtons), changes])
    shares = np.linalg.lstsq((moves[-1] - moves[:-1]).T, moves[-1], rcond=1e-10)[0]
    shares = np.append(shares, 1 - shares.sum())
    shift = shares @ (means - q.mean + rho * newtons)
    precision = np.tensordot(shares, (1 - rho) * precisions + rho * targets, 1)
    return q.of(q.mean + shift, type(q.factorised)(precision))


def _find_peak(slope: Callable[[float], float], x: float, highest: float) -> None:
    """Walk uphill until the slope changes sign or flattens; leave `slope` last called there."""
    from scipy.optimize import brentq

    known: dict[float, float] = {}

    def remembered(x: float) -> float:
        if x not in known:
            known[x] = slope(x)
        return known[x]

    stride = np.sign(remembered(x)) / 2
    while abs(known[x]) > 1e-6 and (ahead := min(x + stride, highest)) != x:
        if remembered(ahead) * known[x] < 0:
            slope(brentq(remembered, x, ahead, xtol=1e-8))
            return
        x, stride = ahead, np.clip(2 * stride, -2, 2)
