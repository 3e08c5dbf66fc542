"""VON, VOGN and OGN: the rule for a diagonal Gaussian, by three curvatures h (Khan et al. 2018).

    s ← (1 − ρ)s + ρ(h + δ),    m ← m − ρ(g + δm)/s

The precision starts at N + δ unless given. With `beta2`, it moves at its own rate 1 − β₂.
Coordinates that are strongly correlated under the loss need a small ρ.
"""

from __future__ import annotations

from dataclasses import dataclass

from numpy.typing import ArrayLike

from ..._base import checks
from ..._base.types import Array, Schedule, Seed
from ...families.diagonal import DiagonalGaussian
from ...problems.loss import Loss
from ...rule.entries import CURVATURES
from ..result import Callback, Result
from .base import Estimate, Optimiser, PlainState
from .run import run
from .starting import Start, cautious_precision, resumable


@dataclass(frozen=True)
class OnlineNewton(Optimiser[PlainState]):
    curvature: str = "hessian"
    beta2: float | None = None
    family = DiagonalGaussian
    aims_at_posterior = True

    def init(self, mean: Array, precision: Array) -> PlainState:
        return PlainState(mean, precision)

    def update(self, state: PlainState, data: Estimate, prior: Estimate, rho: float) -> PlainState:
        m, s = state
        rate = rho if self.beta2 is None else 1 - self.beta2  # departure, if asked: its own rate
        s = (1 - rate) * s + rate * (data.curvature + prior.curvature)  # the rule
        m = m - rho * (data.gradient + prior.gradient) / s  # the rule, with the new s
        return PlainState(m, s)


@resumable
def von(
    loss: Loss,
    start: Start,
    *,
    steps: int,
    rho: Schedule,
    batch_size: int | None = None,
    precision: ArrayLike | None = None,
    n_samples: int = 1,
    rng: Seed = None,
    records: int = 100,
    beta2: float | None = None,
    curvature: str = "hessian",
    callback: Callback | None = None,
) -> Result:
    """Variational online Newton: the rule itself, with g and h from samples of q.

    `curvature` is as in `natural_gradient`, except that "reparameterization" does not subtract the
    gradient at the mean: that would double the cost of a step with one sample.

    Examples
    --------
    >>> bowl = Loss(lambda t: 2 * (t - 3) ** 2, lambda t: 4 * (t - 3), lambda t: 4.0)
    >>> von(bowl, [0.0], steps=100, rho=0.2, rng=0).q.precision.round(6)
    array([4.])
    """
    optimiser, rho = _checked(beta2, curvature, rho)
    precision = cautious_precision(loss, start, precision)
    return run(
        optimiser, loss, start, steps=steps, rho=rho, batch_size=batch_size,
        precision=precision, n_samples=n_samples, rng=rng, records=records, callback=callback,
    )  # fmt: skip


@resumable
def vogn(
    loss: Loss,
    start: Start,
    *,
    steps: int,
    rho: Schedule,
    batch_size: int | None = None,
    precision: ArrayLike | None = None,
    n_samples: int = 1,
    rng: Seed = None,
    records: int = 100,
    beta2: float | None = None,
    curvature: str = "empirical_fisher",
    callback: Callback | None = None,
) -> Result:
    """Variational online Gauss–Newton: VON with h = (N/M) Σ_B (∇ℓᵢ)², squared example by example.

    That keeps s positive, but moves the fixed point off the optimum of the Bayes objective.
    ``curvature="gauss_newton"`` uses the Gauss–Newton matrix proper.

    Examples
    --------
    >>> from blr_ref import Linear, Risk
    >>> ridge = Risk(Linear(1), [-1, 0, 1], [1, 3, 8], likelihood="squared")
    >>> q = vogn(ridge, [0, 0], steps=100, rho=0.2, rng=0, curvature="gauss_newton").q
    >>> q.precision.round(6)
    array([3., 4.])
    """
    optimiser, rho = _checked(beta2, curvature, rho)
    precision = cautious_precision(loss, start, precision)
    return run(
        optimiser, loss, start, steps=steps, rho=rho, batch_size=batch_size,
        precision=precision, n_samples=n_samples, rng=rng, records=records, callback=callback,
    )  # fmt: skip


@resumable
def ogn(
    loss: Loss,
    start: Start,
    *,
    steps: int,
    rho: Schedule,
    batch_size: int | None = None,
    precision: ArrayLike | None = None,
    n_samples: int = 0,
    rng: Seed = None,
    records: int = 100,
    beta2: float | None = None,
    curvature: str = "empirical_fisher",
    callback: Callback | None = None,
) -> Result:
    """Online Gauss–Newton: VOGN with the delta method, so that m goes to a minimum of the loss.

    Examples
    --------
    >>> from blr_ref import Linear, Risk
    >>> ridge = Risk(Linear(1), [-1, 0, 1], [1, 3, 8], likelihood="squared")
    >>> ogn(ridge, [0, 0], steps=500, rho=0.2).q.mean.round(6)
    array([2.333333, 3.      ])
    """
    optimiser, rho = _checked(beta2, curvature, rho)
    precision = cautious_precision(loss, start, precision)
    return run(
        optimiser, loss, start, steps=steps, rho=rho, batch_size=batch_size,
        precision=precision, n_samples=n_samples, rng=rng, records=records, callback=callback,
    )  # fmt: skip


def _checked(beta2: float | None, curvature: str, rho: Schedule) -> tuple[OnlineNewton, Schedule]:
    """The optimiser, and the same schedule, refusing any rate above 1 if the precision uses it."""
    checks.choice("curvature", curvature, CURVATURES)
    if beta2 is not None:
        return OnlineNewton(curvature, checks.decay("beta2", beta2)), rho
    rates = checks.schedule(rho)

    def at_most_one(t: int) -> float:
        if (rate := rates(t)) > 1:
            raise ValueError(
                f"rho={rate} makes the precision's beta2 = 1 − rho negative. Lower rho."
            )
        return rate

    return OnlineNewton(curvature), at_most_one if callable(rho) else at_most_one(0)
