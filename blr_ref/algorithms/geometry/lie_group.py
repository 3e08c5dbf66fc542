"""The Lie-group form of the rule (Kıral, Möllenhoff & Khan 2023), for the uniform on [0, b].

The positive numbers act on θ by rescaling, and a step follows that group's exponential:

    b ← b exp(−ρ (E[θ ∇ℓ] − τ)),    coordinate by coordinate.

This is gradient descent on L = E[ℓ] − τH in log b. It is no Fisher natural gradient: the KL
divergence between two such boxes is infinite one way and of first order the other.
"""

from functools import partial

import numpy as np

from ..._base import checks
from ..._base.twins import speed_up
from ..._base.types import Schedule
from ...families.uniform import Uniform
from ...problems.loss import Loss, check_fits, finite
from ...rule.expectations import Expectation, check_expectation
from ...rule.steps import descend
from ..repeat import repeat
from ..result import Callback, Result


def uniform_step(
    q: Uniform, loss: Loss, rho: float, *, expectation: Expectation, temperature: float = 1.0
) -> Uniform:
    """Rescale the box by one step of the Lie-group rule.

    Parameters
    ----------
    q : Uniform
    loss : Loss
        It must be continuous, since only its gradient is used.
    rho : float
    expectation : delta, monte_carlo(...) or gauss_hermite(...)
    temperature : float
        τ, the weight of the entropy.

    Returns
    -------
    `Uniform`

    Examples
    --------
    >>> from blr_ref import gauss_hermite
    >>> slope = Loss(lambda t: t, lambda t: 1.0)  # E[θℓ′] = b/2
    >>> uniform_step(Uniform(1.0), slope, 2.0, expectation=gauss_hermite(1))
    Uniform(array([2.71828183]))
    """
    _check(q, loss, expectation, temperature)
    loss, rho = speed_up(loss), checks.positive("rho", rho)
    gradient = sum(w @ (t * finite("gradient", loss.gradients(t))) for t, w in expectation(q))
    with np.errstate(over="ignore", under="ignore"):
        # H = Σ log b, so its gradient in log b is 1.
        upper = np.exp(descend(np.log(q.upper), np.asarray(gradient), temperature, rho))
    if not (np.isfinite(upper).all() and upper.all()):
        raise checks.DomainError(
            f"the step with rho={rho:g} took the upper bound beyond floating point. Lower rho, "
            "or start from a smaller box."
        )
    return Uniform(upper)


def learn_uniform(
    loss: Loss,
    start: Uniform,
    *,
    steps: int,
    rho: Schedule,
    expectation: Expectation,
    temperature: float = 1.0,
    records: int = 100,
    callback: Callback | None = None,
) -> Result:
    """Fit a box [0, b] to exp(−ℓ) by repeating `uniform_step`, whose arguments these are.

    Parameters
    ----------
    start : Uniform

    Examples
    --------
    >>> from blr_ref import gauss_hermite
    >>> bowl = Loss(lambda t: t**2 / 2, lambda t: t)
    >>> learn_uniform(bowl, Uniform(1.0), steps=20, rho=0.5, expectation=gauss_hermite(2)).q  # √3
    Uniform(array([1.73205081]))
    """
    _check(start, loss, expectation, temperature, name="start")
    advance = partial(uniform_step, expectation=expectation, temperature=temperature)
    return repeat(advance, loss, start, steps, rho, records, callback)


def _check(
    q: Uniform, loss: Loss, expectation: Expectation, temperature: float, name: str = "q"
) -> None:
    checks.instance(name, q, Uniform, "a Uniform")
    check_fits(loss, name, q.upper.size)
    check_expectation(expectation)
    checks.non_negative("temperature", temperature)
