"""VON, VOGN and OGN: the rule for a diagonal Gaussian, by three curvatures h (Khan et al. 2018).

    s ← (1 − ρ)s + ρ(h + δ),    m ← m − ρ(g + δm)/s

The precision starts at N + δ unless given. With `beta2`, it moves at its own rate 1 − β₂.
Coordinates that are strongly correlated under the loss need a small ρ.
"""

from dataclasses import dataclass
from typing import Unpack

from ..._base.types import Array
from ...families.diagonal import DiagonalGaussian
from ...problems.loss import Loss
from ..result import Result
from .base import Estimate, Optimiser, PlainState
from .run import Options, Start, named, run


@dataclass(frozen=True)
class OnlineNewton(Optimiser[PlainState]):
    curvature: str = "hessian"
    beta2: float | None = None
    family = DiagonalGaussian
    aims_at_posterior = True

    @property
    def averages_by_rho(self) -> bool:  # type: ignore[override]
        return self.beta2 is None

    def init(self, mean: Array, precision: Array) -> PlainState:
        return PlainState(mean, precision)

    def update(self, state: PlainState, data: Estimate, prior: Estimate, rho: float) -> PlainState:
        m, s = state
        rate = rho if self.beta2 is None else 1 - self.beta2  # departure, if asked: its own rate
        s = (1 - rate) * s + rate * (data.curvature + prior.curvature)  # the rule
        m = m - rho * (data.gradient + prior.gradient) / s  # the rule, with the new s
        return PlainState(m, s)


@named(precision=None, n_samples=1)
def von(
    loss: Loss, start: Start, *, beta2: float | None = None, curvature: str = "hessian",
    **options: Unpack[Options],
) -> Result:  # fmt: skip
    """Variational online Newton: the rule itself, with g and h from samples of q.

    `curvature` is as in `natural_gradient`, except that "reparameterization" does not subtract the
    gradient at the mean: that would double the cost of a step with one sample.

    Examples
    --------
    >>> bowl = Loss(lambda t: 2 * (t - 3) ** 2, lambda t: 4 * (t - 3), lambda t: 4.0)
    >>> von(bowl, [0.0], steps=100, rho=0.2, rng=0).q.precision.round(6)
    array([4.])
    """
    return run(OnlineNewton(curvature, beta2), loss, start, **options)


@named(precision=None, n_samples=1)
def vogn(
    loss: Loss, start: Start, *, beta2: float | None = None, curvature: str = "empirical_fisher",
    **options: Unpack[Options],
) -> Result:  # fmt: skip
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
    return run(OnlineNewton(curvature, beta2), loss, start, **options)


@named(precision=None)
def ogn(
    loss: Loss, start: Start, *, beta2: float | None = None, curvature: str = "empirical_fisher",
    **options: Unpack[Options],
) -> Result:  # fmt: skip
    """Online Gauss–Newton: VOGN with the delta method, so that m goes to a minimum of the loss.

    Examples
    --------
    >>> from blr_ref import Linear, Risk
    >>> ridge = Risk(Linear(1), [-1, 0, 1], [1, 3, 8], likelihood="squared")
    >>> ogn(ridge, [0, 0], steps=500, rho=0.2).q.mean.round(6)
    array([2.333333, 3.      ])
    """
    return run(OnlineNewton(curvature, beta2), loss, start, **options)
