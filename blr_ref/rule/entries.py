"""The entries of the rule: they check its arguments and choose its twins, so that it need not."""

import functools
import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar, cast

import numpy as np
from numpy.typing import ArrayLike

from .._base import checks
from .._base.twins import speed_up, twins
from .._base.types import Array, Function
from ..families.base import ExponentialFamily
from ..families.gaussian import GaussianFamily
from ..problems.loss import Loss, check_fits, finite
from .expectations import Expectation, MonteCarlo, check_expectation, delta
from .factors import PATHWISE, curvature_ndim, factors_of, has_identities

_F = TypeVar("_F", bound=Function)
_LONG_LOOP = 700  # calls, after which a loop by hand is taken to run as long again
CURVATURES = ("hessian", "gauss_newton", "empirical_fisher", "reparameterization")


def checked_gradient(natural_gradient: _F) -> _F:
    @functools.wraps(natural_gradient)
    def entry(
        q: ExponentialFamily,
        loss: Loss,
        *,
        expectation: Expectation = delta,
        curvature: str = "hessian",
    ) -> Array:
        if (gradient := twins().natural_gradient(q, loss, expectation, curvature)) is not None:
            return gradient
        check_choices(q, loss, expectation, curvature)
        uses = expectation.uses if isinstance(expectation, MonteCarlo) else 0
        loss = speed_up(loss, uses if uses >= _LONG_LOOP else None)
        with np.errstate(all="ignore"):
            gradient = natural_gradient(q, loss, expectation=expectation, curvature=curvature)
        return finite("gradient or curvature", gradient)

    return cast(_F, entry)


def checked_step(step: _F) -> _F:
    @functools.wraps(step)
    def entry(
        q: ExponentialFamily, gradient: ArrayLike, rho: float, *, temperature: float = 1.0
    ) -> object:
        if (new := twins().step(q, gradient, rho, temperature)) is not None:
            return new
        rho, temperature = check_step(q, rho, temperature)
        with np.errstate(over="ignore", invalid="ignore"):
            return step(q, gradient, rho, temperature=temperature)

    return cast(_F, entry)


def checked_losses(
    q: ExponentialFamily,
    losses: Loss | Iterable[Loss],
    steps: int,
    expectation: Expectation,
    curvature: str,
) -> Iterator[Loss]:
    """The loss of each step of `learn`."""
    checks.instance("losses", losses, Loss | Iterable, "a Loss or an iterable of them")
    if isinstance(losses, Loss):
        check_choices(q, losses, expectation, curvature)  # now, not at the first step
        return itertools.repeat(speed_up(losses, steps))

    def each(stream: Iterator[Loss]) -> Iterator[Loss]:
        for t in range(steps):
            if (loss := next(stream, None)) is None:
                raise ValueError(f"losses ran out after {t} of {steps} steps. Lower steps.")
            yield speed_up(loss, steps)

    return each(iter(losses))


def check_rule(rule: object) -> None:
    checks.instance("rule", rule, Callable, "a function such as step or positive_step")


def check_step(q: ExponentialFamily, rho: float, temperature: float) -> tuple[float, float]:
    checks.instance("q", q, ExponentialFamily, "an exponential family")
    return checks.positive("rho", rho), checks.non_negative("temperature", temperature)


def read_gradient(gradient: ArrayLike, lam: Array) -> Array:
    return checks.vector("gradient (laid out like q.natural_params)", gradient, lam.size)


def check_choices(
    q: ExponentialFamily, loss: Loss, expectation: Expectation, curvature: str
) -> None:
    checks.instance("q", q, ExponentialFamily, "an exponential family")
    check_fits(loss, "q", q.mean.size)
    check_expectation(expectation)
    checks.choice("curvature", curvature, CURVATURES)
    if not has_identities(q):
        return _check_fisher_route(expectation, curvature)
    if not isinstance(q, GaussianFamily):
        _check_factors(q, expectation, curvature)
    if curvature_ndim(q):
        check_curvature(loss, curvature, at_mean=expectation is delta)


def _check_fisher_route(expectation: Expectation, curvature: str) -> None:
    why = "a family of your own learns by comparing the loss's values at several points"
    if expectation is delta:
        raise ValueError(
            f"expectation=delta sees the loss only at the mean, but {why}. Pass "
            "expectation=monte_carlo(100, rng=0), or in a few dimensions gauss_hermite(20)."
        )
    if curvature != "hessian":
        raise ValueError(f"curvature={curvature!r} plays no part, as {why}. Leave curvature out.")


def _check_factors(q: ExponentialFamily, expectation: Expectation, curvature: str) -> None:
    factors = factors_of(q)
    for f in factors:
        if expectation is delta and isinstance(f, tuple(PATHWISE)):
            raise ValueError(
                f"expectation=delta sees the loss only at the mean, so a {type(f).__name__} could "
                "not learn its spread. Pass expectation=monte_carlo(...) or gauss_hermite(...)."
            )
    if curvature != "hessian" and not any(isinstance(f, GaussianFamily) for f in factors):
        raise ValueError(
            f"curvature={curvature!r} sets a Gaussian's precision, but q has no Gaussian factor. "
            "Leave curvature out."
        )


def check_curvature(loss: Loss, curvature: str, *, at_mean: bool) -> None:
    checks.choice("curvature", curvature, CURVATURES)
    if curvature == "reparameterization" and at_mean:
        raise ValueError(
            "curvature='reparameterization' compares gradients around the mean, so the delta "
            "method would give zero. Sample from q (expectation=monte_carlo(...) in the rule, "
            "n_samples=1 in an optimiser), or choose another curvature."
        )
    if curvature in ("hessian", "gauss_newton") and not loss.data_term.supplies(curvature):
        raise ValueError(
            f"this needs the loss's {curvature}. Pass {curvature}= to Loss, or "
            f"{'sample from q and ' if at_mean else ''}use curvature='reparameterization'."
        )
    if curvature == "hessian" and loss.has_kinks:
        raise ValueError(
            "curvature='hessian' misses the kinks of a ReLU network, where its gradient jumps. "
            "Use curvature='gauss_newton', or 'reparameterization', which counts them."
        )
