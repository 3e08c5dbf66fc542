"""The rule for a diagonal Gaussian, under the names that its curvatures give it (Khan et al. 2018).

    s ← (1 − ρ)s + ρ(h + δ),    m ← m − ρ(g + δm)/s

The precision starts at N + δ unless given. With `beta2`, it moves at its own rate 1 − β₂.
Coordinates that are strongly correlated under the loss need a small ρ.
"""

from typing import Any

from numpy.typing import ArrayLike

from .. import _checks
from .._types import Schedule, Seed
from ..families.diagonal import DiagonalGaussian
from ..gradients import _check_curvature
from ..losses import Loss
from . import _updates
from ._driver import cautious_start, run
from .result import Result


def von(
    loss: Loss,
    start: ArrayLike,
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
    common = (steps, rho, batch_size, n_samples, rng, records)
    return _run(loss, start, precision, beta2, curvature, common)


def vogn(
    loss: Loss,
    start: ArrayLike,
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
    common = (steps, rho, batch_size, n_samples, rng, records)
    return _run(loss, start, precision, beta2, curvature, common)


def ogn(
    loss: Loss,
    start: ArrayLike,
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
) -> Result:
    """Online Gauss–Newton: VOGN with the delta method, so that m goes to a minimum of the loss.

    Examples
    --------
    >>> from blr_ref import Linear, Risk
    >>> ridge = Risk(Linear(1), [-1, 0, 1], [1, 3, 8], likelihood="squared")
    >>> ogn(ridge, [0, 0], steps=500, rho=0.2).q.mean.round(6)
    array([2.333333, 3.      ])
    """
    common = (steps, rho, batch_size, n_samples, rng, records)
    return _run(loss, start, precision, beta2, curvature, common)


def _run(
    loss: Loss,
    start: ArrayLike,
    precision: Any,
    beta2: Any,
    curvature: str,
    common: tuple[Any, ...],
) -> Result:
    q = cautious_start(loss, start, precision)
    _check_curvature(loss, curvature, at_mean=common[3] == 0)
    if beta2 is None:
        common = (common[0], _at_most_one(common[1]), *common[2:])
    c = (0.0, _updates.SAME_RATE if beta2 is None else _checks.decay("beta2", beta2), 0.0)
    if curvature == "reparameterization":
        return run(_updates.ONLINE_NEWTON_BY_STEIN, DiagonalGaussian, loss, q, *common, constants=c)
    method = _updates.ONLINE_NEWTON
    return run(method, DiagonalGaussian, loss, q, *common, constants=c, curvature=curvature)


def _at_most_one(rho: Schedule) -> Schedule:
    """The same schedule, refusing any rate above 1."""

    def checked(rate: float) -> float:
        if rate > 1:
            raise ValueError(
                f"rho={rate} makes the precision's beta2 = 1 − rho negative. Lower rho."
            )
        return rate

    rates = _checks.schedule(rho)
    return (lambda t: checked(rates(t))) if callable(rho) else checked(rates(0))
