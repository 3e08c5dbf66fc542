"""The optimal Gaussian for a linear model with one output, by deterministic steps of the rule.

ρ is halved until the evidence bound rises, and grows back afterwards. Three things only hasten the
way to the rule's fixed point. With many rows it starts at the mode. After the opening, each step
first tries to extrapolate from the last few (Anderson mixing). And a diagonal q moves its mean by
Newton's step, as its own would crawl along correlated directions.
"""

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import pairwise

import numpy as np

from .._base.checks import DomainError
from .._base.types import Array
from ..families.gaussian import GaussianFamily
from ..families.named import FAMILIES
from ..rule.steps import step
from ._hyperparameters import Run, search
from ._objective import Objective, Point, whitened
from ._problem import Problem, Solution

_TOLERANCE = 1e-7  # on the length of a whole step, in standard deviations
_ROUNDING = 1e-4  # the same, when rounding errors allow no further step
_NEAR = 1.0  # the same, within which q counts as near its optimum
_OPENING, _MEMORY, _STEPS = 8, 6, 500  # steps
MANY_ROWS = 50  # rows for each parameter, from which the mode is near the best mean


@np.errstate(all="ignore")  # A trial step may overflow; it is then rejected.
def solve(problem: Problem, rng: np.random.Generator) -> Solution:
    history: list[float] = []
    level, guess = problem.likelihood.first_guess(problem.y, problem.weights)
    if problem.learned:
        guessed = {name: guess.dispersion[name] for name in problem.learned}
        problem = problem._replace(likelihood=problem.likelihood.with_dispersion(**guessed))

    def record(point: Point) -> None:
        history.append(point.bound)
        problem.tick()

    def settle(objective: Objective, q: GaussianFamily | None, steps: int = _STEPS) -> Run:
        """Find the best q for one prior and likelihood, from this q or from scratch."""
        point = first_point(objective, problem.family, level) if q is None else objective.at(q)
        return Run(objective, *climb(objective, point, problem.steps or steps, record))

    (objective, point, converged), at_bounds = search(problem, Objective.of(problem), settle)
    if history[-1] != point.bound:  # The search came back to an earlier run.
        record(point)
    found = objective.prior, objective.likelihood
    return Solution(point.q, np.array(history), converged, *found, at_bounds)


def first_point(objective: Objective, name: str, level: float) -> Point:
    """Outputs near one level, with the curvature that they have there; with many rows, the mode."""
    family, size = FAMILIES[name], objective.prior.mean.size
    is_tall = objective.rows >= max(MANY_ROWS * size, 2000) and objective.likelihood.has_bend
    stride = min(objective.rows // max(MANY_ROWS * size // 2, 1000), 32) if is_tall else 1
    few = objective.thinned(stride) if is_tall else objective
    bends, pull = [], -few.prior.gradient(np.zeros(size))
    for design, offset, y, w in few.blocks:
        bend = few.likelihood.expected(np.full(len(w), level), np.zeros(len(w)), y)[2]
        bends.append(w * abs(bend).mean())
        pull = pull + design @ (bends[-1] * (level - offset))
    precision = few.curvature(bends, family.curvature_ndim)
    mean = few.divide(pull, bends, precision)
    for rows in (few, objective) if is_tall else ():
        with suppress(DomainError):
            mean, precision = _mode(rows, mean, family.curvature_ndim)
    for narrowing in (100.0**k for k in range(10)):
        with suppress(DomainError):
            return objective.at(family(mean, precision=narrowing * precision))
    return objective.at(family(np.zeros(size), precision=narrowing * precision))


def _mode(objective: Objective, mean: Array, ndim: int) -> tuple[Array, Array]:
    """Newton's method: the rule with its expectations taken at the mean, which costs far less."""
    lowest, shift = np.inf, 0 * mean
    for _ in range(30):
        theta, bends = mean + shift, []
        loss, g = objective.prior.values(theta), objective.prior.gradient(theta)
        for design, offset, y, w in objective.blocks:
            value, slope, bend = objective.likelihood.terms(theta @ design + offset, y)
            loss, g = loss + w @ value, g + design @ (w * slope)
            bends.append(w * np.maximum(bend, 0))
        if not loss < lowest:
            shift = shift / 2
            continue
        mean, lowest, H = theta, float(loss), objective.curvature(bends, ndim)
        shift = -objective.divide(g, bends, H)
        if -g @ shift < mean.size:  # The step is within the posterior's own spread.
            return mean + shift, H
    raise DomainError("Newton's method found no mode.")


def climb(
    objective: Objective, point: Point, steps: int, record: Callable[[Point], None]
) -> tuple[Point, bool]:
    """Step until a whole step would not move q, and say whether that was reached."""
    recent: deque[Point] = deque(maxlen=_MEMORY)
    rho = 1.0
    if point.gap <= _TOLERANCE:
        record(point)
        return point, True
    for taken in range(steps):
        recent.append(point)
        if rho == 1 and _is_last(recent):
            record(point := point._replace(q=_step(recent, rho)))
            return point, True
        # The first steps are far from linear, so extrapolating from them would only cost time.
        settling = point.gap < _NEAR or taken >= _OPENING
        for propose, length in _proposals(settling and len(recent) > 1, rho):
            with suppress(DomainError):
                if _is_better(trial := objective.at(propose(recent, length)), point):
                    break
        else:
            record(point)
            return point, point.gap < _ROUNDING + _resolution(point.q)
        if propose is _step:
            rho = min(1.0, 1.5 * length)
        record(point := trial)
        if point.gap <= _TOLERANCE + _resolution(point.q):
            return point, True
    return point, False


def _is_last(recent: deque[Point]) -> bool:
    """Whether, at the slowest recent rate, one more step converges and leaves the bound alone."""
    rate = max((new.gap / old.gap for old, new in pairwise(recent)), default=1.0)
    return rate < 0.1 and recent[-1].gap < min(_TOLERANCE / rate, 1e-5)


def _resolution(q: GaussianFamily) -> float:
    """The last digit of the mean, in standard deviations. It matters if there is hardly noise."""
    S = q.precision.diagonal() if q.curvature_ndim == 2 else q.precision
    return float(4 * np.finfo(float).eps * abs(q.mean) @ np.sqrt(S))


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
