"""Follow a choice, say what went wrong, and find a remedy by trying it."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache, partial

import numpy as np

from blr_ref._base.checks import DomainError
from blr_ref._base.types import Array
from blr_ref.algorithms import adam, ivon
from blr_ref.families.diagonal import DiagonalGaussian
from blr_ref.families.fixed import FixedGaussian
from blr_ref.families.full import Gaussian
from blr_ref.families.gaussian import GaussianFamily
from blr_ref.problems.loss import Loss
from blr_ref.rule.expectations import delta, gauss_hermite, monte_carlo
from blr_ref.rule.gradients import natural_gradient
from blr_ref.rule.learning import learn
from blr_ref.rule.objective import bayes_objective
from blr_ref.rule.positive import positive_step
from blr_ref.rule.steps import step

from .choices import OPTIMISERS, Choice
from .scene import Scene

STEPS = 60
RHOS = (0.5, 0.3, 0.2, 0.1, 0.05, 0.02, 0.01, 0.003, 0.001)  # Tried in turn.
FAMILIES: dict[str, Callable[..., GaussianFamily]] = {
    "fixed": FixedGaussian,
    "diagonal": DiagonalGaussian,
    "full": Gaussian,
}
_RISE = 2.0  # An objective this far above its first value is more than the noise of sampling.
_NOT_POSITIVE = "where the loss is flat or\ncurves downward, S stops being positive."
Point = tuple[float, float]


class _NotPositive(Exception):
    """The plain rule's step was refused, and not the gradient before it or the check after."""


@dataclass(frozen=True)
class Run:
    choice: Choice
    rho: float
    path: list[GaussianFamily]  # q at the start and after each step
    losses: Array  # ℓ(m)
    objectives: Array  # L(q)
    trouble: str


def follow(scene: Scene, start: Point, choice: Choice) -> Run:
    """Run at the chosen ρ, or else at the largest that gives no trouble."""
    if choice.rho is not None:
        return _run(scene, start, choice, choice.rho)
    if choice.approximation == "one sample":  # Long steps are noisy, so see which ends lowest.
        tried = [_run(scene, start, choice, rho) for rho in RHOS[2:6]]
        if sound := [run for run in tried if not run.trouble]:
            return min(sound, key=lambda run: run.objectives[-STEPS // 3 :].mean())
    for rho in RHOS[2 if choice.method == "Adam" else 0 :]:
        if not (run := _run(scene, start, choice, rho)).trouble:
            break
    return run


def remedy(scene: Scene, start: Point, run: Run) -> str:
    """Changes to a troubled run, each of which has been tried and works."""

    def works(choice: Choice, rho: float) -> bool:
        return not _run(scene, start, choice, rho).trouble

    choice = run.choice
    lower = next((rho for rho in RHOS if rho < run.rho and works(choice, rho)), None)
    found = [f"lower ρ to {lower:g}"] if lower else []
    if choice.method == "plain rule" and works(replace(choice, method="positive rule"), run.rho):
        found.append("choose the positive rule")
    if not found and choice.method != "IVON":
        if not follow(scene, start, replace(choice, approximation="delta")).trouble:
            found.append("choose delta")
    return f"Remedy: {', or '.join(found)}." if found else "No lower ρ helps. Try another start."


@lru_cache(maxsize=64)
def _run(scene: Scene, start: Point, choice: Choice, rho: float) -> Run:
    path, trouble = [FAMILIES[choice.family](start, precision=scene.precision)], ""
    # The library's warnings are for a terminal. The window judges the path itself.
    with warnings.catch_warnings(action="ignore", category=UserWarning), np.errstate(all="ignore"):
        try:
            _extend(path, scene, choice, rho)
        except _NotPositive:
            trouble = f"Step {len(path)} left the family: {_NOT_POSITIVE}"
        except DomainError:
            trouble = f"Step {len(path)} {_cause(path[-1], scene, choice)}."
        means = np.array([q.mean for q in path])
        losses = scene.loss.values(means)
        objectives = np.array([_objective(q, scene) for q in path])
    descended = losses if choice.approximation == "delta" else objectives
    if not trouble and (high := np.flatnonzero(descended > descended[0] + _RISE)).size:
        trouble = (
            f"Step {high[0]} overshot: {'ℓ(m)' if descended is losses else 'L(q)'} rose from "
            f"{descended[0]:.3g} to {descended[high[0]]:.3g}."
        )
    if not trouble and choice.approximation != "one sample":
        moves = np.diff(means[-13:], axis=0) / np.ptp(scene.limits, 1)
        if np.sum((moves[1:] * moves[:-1]).sum(axis=1) < -(0.002**2)) >= 4:  # Turns back.
            trouble = "The mean oscillates: each step jumps over the minimum."
    return Run(choice, rho, path, losses, objectives, trouble)


def _extend(path: list[GaussianFamily], scene: Scene, choice: Choice, rho: float) -> None:
    """Every path gets the same draws, so that it bends smoothly as ρ is dragged."""
    q, loss = path[0], scene.loss
    if choice.method in OPTIMISERS:
        whole = Loss(lambda t: loss.values(t[None])[0], loss.gradient)  # Its prior too, as shown.
        (adam if choice.method == "Adam" else partial(ivon, beta2=0.9))(
            whole, q.mean, steps=STEPS, rho=rho, precision=q.precision, rng=0, records=STEPS,
            callback=lambda t, new: path.append(new) if t else None,
        )  # fmt: skip
        return
    expectation = {
        "delta": delta,
        "one sample": monte_carlo(1, rng=0),
        "quadrature": gauss_hermite(scene.n_points),
    }[choice.approximation]
    rule = _plain_step if choice.method == "plain rule" else positive_step
    path += learn(
        q, loss, rho=rho, steps=STEPS, expectation=expectation, curvature=scene.curvature, rule=rule
    )


def _plain_step(q: GaussianFamily, gradient: Array, rho: float) -> GaussianFamily:
    try:
        return step(q, gradient, rho)
    except DomainError as error:
        raise _NotPositive if q.curvature_ndim else error from None


def _objective(q: GaussianFamily, scene: Scene) -> float:
    try:
        return bayes_objective(q, scene.loss, expectation=gauss_hermite(scene.n_points))
    except DomainError:  # q has mass where p has none.
        return np.inf


def _cause(last: GaussianFamily, scene: Scene, choice: Choice) -> str:
    """If the last good q has a gradient, then it was the step from there that failed."""
    expectation = delta if choice.approximation == "delta" else gauss_hermite(scene.n_points)
    try:
        natural_gradient(last, scene.loss, expectation=expectation, curvature=scene.curvature)
    except DomainError:
        return "failed: the loss or a derivative\nis not finite where q reaches"
    return "diverged: the steps are too long"
