"""What can be chosen, the path of q that a choice gives, and its classical name."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np

from blr_ref import DiagonalGaussian, DomainError, FixedGaussian, Gaussian, learn
from blr_ref.families.gaussian import GaussianFamily
from blr_ref.rule.expectations import delta, gauss_hermite, monte_carlo
from blr_ref.rule.steps import positive_step, step

from .landscapes import LOSSES

STEPS = 40
PRECISION = 4.0  # Of the first q.
_FAR = 1e3  # A mean this far out has diverged.

FAMILIES: dict[str, Any] = {"fixed": FixedGaussian, "diagonal": DiagonalGaussian, "full": Gaussian}
# Each path gets the same draws, so that it bends smoothly as ρ is dragged.
APPROXIMATIONS: dict[str, Any] = {
    "delta": lambda: delta,
    "one sample": lambda: monte_carlo(1, rng=0),
    "quadrature": lambda: gauss_hermite(32),
}
RULES: dict[str, Any] = {"plain": step, "positive": positive_step}
MENUS: dict[str, dict[str, Any]] = {
    "loss": LOSSES,
    "family": FAMILIES,
    "approximation": APPROXIMATIONS,
    "rule": RULES,
}

_NAMES = {
    ("fixed", "delta"): "Gradient descent",
    ("fixed", "one sample"): "Gradient descent with weight noise",
    ("fixed", "quadrature"): "Gradient descent on the smoothed loss",
    ("diagonal", "delta"): "Diagonal online Newton",
    ("diagonal", "one sample"): "Variational online Newton (VON)",
    ("diagonal", "quadrature"): "Mean-field variational inference",
    ("full", "delta"): "Online Newton",
    ("full", "one sample"): "VON with a full covariance",
    ("full", "quadrature"): "Natural-gradient variational inference",
}


@dataclass(frozen=True)
class Choice:
    """The state of the controls."""

    loss: str = "banana"
    family: str = "fixed"
    approximation: str = "delta"
    rule: str = "plain"
    rho: float = 0.5
    start: tuple[float, float] = (-3.0, 0.0)


def name(choice: Choice) -> str:
    """The classical algorithm that takes the same steps."""
    usual = _NAMES[choice.family, choice.approximation]
    if choice.family == "fixed":  # No precision is learned, so the two rules agree.
        return usual
    if choice.rule == "positive":
        return f"{usual}, positive step"
    if choice.rho == 1 and choice.approximation == "delta":
        return "Newton's method" if choice.family == "full" else "Diagonal Newton's method"
    exact = (choice.loss, choice.family, choice.approximation) == ("bowl", "full", "quadrature")
    return "Bayes' rule, in one step" if exact and choice.rho == 1 else usual


def follow(choice: Choice) -> tuple[list[GaussianFamily], str]:
    """Return q at the start and after each step, and what went wrong, if anything."""
    path = [FAMILIES[choice.family](choice.start, precision=PRECISION)]
    steps = learn(
        path[0],
        LOSSES[choice.loss],
        rho=choice.rho,
        steps=STEPS,
        expectation=APPROXIMATIONS[choice.approximation](),
        rule=RULES[choice.rule],
    )
    try:
        with warnings.catch_warnings(record=True) as caught:  # For the window, not the terminal.
            warnings.simplefilter("always", UserWarning)
            for q in steps:
                if np.abs(q.mean).max() > _FAR:
                    return path, f"Step {len(path)} diverged: the steps are too long.\nLower ρ."
                path.append(q)
    except DomainError:
        cause = "the loss curves downward here.\nLower ρ, or choose the positive rule."
        if choice.rule == "positive":
            cause = "the precision is singular to rounding.\nLower ρ."
        return path, f"Step {len(path)} left the family: {cause}"
    rose = any("rose" in str(warning.message) for warning in caught)
    return path, "The loss rose: the steps are too long.\nLower ρ." if rose else ""
