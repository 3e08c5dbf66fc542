"""Classical optimisers as the rule (the report, §2.1 and §3.1).

A Gaussian of fixed precision s gives m ← m − (ρ/s) ĝ, and the estimate ĝ of E[∇ℓ] decides which
algorithm that is. Learning the whole precision matrix gives Newton's method.
"""

from typing import Any

from numpy.typing import ArrayLike

from .. import _checks
from .._kernels.jit import formula
from .._types import Schedule, Seed
from ..expectations import delta, monte_carlo
from ..families.fixed import FixedGaussian
from ..families.full import Gaussian
from ..learning import learn
from ..losses import Loss
from ..risk import minibatches
from ..rule import _mean_step
from ._driver import run, starting_mean, starting_point
from ._loop import Method, Rates, models_curvature
from .result import Result, _recorded_steps, _result


@formula
def _fixed_precision(m: Any, s: Any, u: Any, v: Any, g: Any, h: Any, prior: Any, c: Rates) -> Any:
    return _mean_step(m, s, g + prior * m, c.rho), s, u, v


@formula
def _heavy_ball(m: Any, s: Any, u: Any, v: Any, g: Any, h: Any, prior: Any, c: Rates) -> Any:
    new = _mean_step(m, s, g + prior * m, c.rho) + c.beta1 * u  # departure: repeat the last move
    return new, s, new - m, v


_DESCENT = Method(_fixed_precision, models_curvature)
_MOMENTUM = Method(_heavy_ball, models_curvature)


def gradient_descent(
    loss: Loss,
    start: ArrayLike,
    *,
    steps: int,
    rho: Schedule,
    batch_size: int | None = None,
    precision: ArrayLike = 1.0,
    n_samples: int = 0,
    rng: Seed = None,
    records: int = 100,
) -> Result:
    """Gradient descent: a fixed precision s and the delta method give m ← m − (ρ/s) ∇ℓ(m).

    The arguments are those of every optimiser; see `blr_ref.algorithms`.

    Examples
    --------
    >>> bowl = Loss(lambda t: (t - 3) ** 2 / 2, lambda t: t - 3)
    >>> gradient_descent(bowl, [0.0], steps=3, rho=0.5).history.means.ravel()
    array([0.   , 1.5  , 2.25 , 2.625])
    """
    q = starting_point(loss, start, precision)
    return run(_DESCENT, FixedGaussian, loss, q, steps, rho, batch_size, n_samples, rng, records)


def sgd(
    loss: Loss,
    start: ArrayLike,
    *,
    steps: int,
    rho: Schedule,
    batch_size: int | None = 1,
    precision: ArrayLike = 1.0,
    n_samples: int = 0,
    rng: Seed = None,
    records: int = 100,
) -> Result:
    """Stochastic gradient descent: ĝ = (N/M) Σ_B ∇ℓᵢ + δm, over a minibatch B of M examples.

    Examples
    --------
    >>> from blr_ref import Linear, Risk
    >>> line = Risk(Linear(1), [0, 1, 2], [1, 3, 5], likelihood="squared", prior_precision=0)
    >>> sgd(line, [0, 0], steps=2000, rho=0.05, rng=0).q.mean.round(6)
    array([2., 1.])
    """
    q = starting_point(loss, start, precision)
    return run(_DESCENT, FixedGaussian, loss, q, steps, rho, batch_size, n_samples, rng, records)


def sag(
    loss: Loss,
    start: ArrayLike,
    *,
    steps: int,
    rho: Schedule,
    batch_size: int | None = 1,
    precision: ArrayLike = 1.0,
    n_samples: int = 0,
    rng: Seed = None,
    records: int = 100,
) -> Result:
    """Stochastic average gradient (the report, eq. 5): ĝ = Σᵢ aᵢ + δm.

    aᵢ is example i's gradient at its own last visit, and zero before the first. This is a biased
    estimate whose noise vanishes at the optimum; the rule accepts it but does not derive it.
    Stale gradients need short steps: start from ρ/s = 1/(the loss's largest curvature).

    Examples
    --------
    >>> from blr_ref import Linear, Risk
    >>> ridge = Risk(Linear(1), [-1, 0, 1], [1, 3, 8], likelihood="squared")
    >>> sag(ridge, [0, 0], steps=2000, rho=0.05, rng=0).q.mean.round(6)
    array([2.333333, 3.      ])
    """
    q, common = starting_point(loss, start, precision), (batch_size, n_samples, rng, records)
    return run(_DESCENT, FixedGaussian, loss, q, steps, rho, *common, memory="biased")


def saga(
    loss: Loss,
    start: ArrayLike,
    *,
    steps: int,
    rho: Schedule,
    batch_size: int | None = 1,
    precision: ArrayLike = 1.0,
    n_samples: int = 0,
    rng: Seed = None,
    records: int = 100,
) -> Result:
    """SAG without its bias: ĝ = Σᵢ aᵢ + (N/M) Σ_B (∇ℓᵢ − aᵢ) + δm.

    The stored gradients are now a control variate for SGD's estimate.

    Examples
    --------
    >>> from blr_ref import Linear, Risk
    >>> ridge = Risk(Linear(1), [-1, 0, 1], [1, 3, 8], likelihood="squared")
    >>> saga(ridge, [0, 0], steps=2000, rho=0.05, rng=0).q.mean.round(6)
    array([2.333333, 3.      ])
    """
    q, common = starting_point(loss, start, precision), (batch_size, n_samples, rng, records)
    return run(_DESCENT, FixedGaussian, loss, q, steps, rho, *common, memory="unbiased")


def momentum(
    loss: Loss,
    start: ArrayLike,
    *,
    steps: int,
    rho: Schedule,
    batch_size: int | None = None,
    precision: ArrayLike = 1.0,
    n_samples: int = 0,
    rng: Seed = None,
    records: int = 100,
    beta1: float = 0.9,
) -> Result:
    """The heavy ball: the rule's step, plus β₁ times the last move λₜ − λₜ₋₁.

    At a constant ρ this is `torch.optim.SGD` with momentum β₁ and learning rate ρ/s.

    Examples
    --------
    >>> bowl = Loss(lambda t: 2 * (t - 3) ** 2, lambda t: 4 * (t - 3), lambda t: 4.0)
    >>> momentum(bowl, [0.0], steps=2, rho=0.125, beta1=0.5).history.means.ravel()
    array([0. , 1.5, 3. ])
    """
    q, common = starting_point(loss, start, precision), (batch_size, n_samples, rng, records)
    constants = (_checks.decay("beta1", beta1), 0.0, 0.0)
    return run(_MOMENTUM, FixedGaussian, loss, q, steps, rho, *common, constants=constants)


def newton(
    loss: Loss,
    start: ArrayLike,
    *,
    steps: int,
    rho: Schedule = 1.0,
    batch_size: int | None = None,
    precision: ArrayLike = 1.0,
    n_samples: int = 0,
    rng: Seed = None,
    records: int = 100,
    curvature: str = "hessian",
) -> Result:
    """Newton's method: a full Gaussian, the delta method and ρ = 1 give m ← m − (∇²ℓ)⁻¹∇ℓ.

    A smaller ρ averages the Hessians of successive steps, which is not damped Newton. Minibatches
    need a `Risk`. Each step is a Cholesky factorisation, so this runs `learn` itself.

    Examples
    --------
    >>> bowl = Loss(lambda t: 2 * (t - 3) ** 2, lambda t: 4 * (t - 3), lambda t: 4.0)
    >>> newton(bowl, [0.0], steps=1).q
    Gaussian(array([3.]), precision=array([[4.]]))
    """
    q, rng = Gaussian(starting_mean(loss, start), precision=precision), _checks.generator(rng)
    losses = loss if batch_size is None else minibatches(loss, batch_size, rng)  # type: ignore[arg-type]
    expectation = monte_carlo(n_samples, rng) if _checks.count("n_samples", n_samples, 0) else delta
    recorded = _recorded_steps(steps, records)
    path = learn(q, losses, rho=rho, steps=steps, expectation=expectation, curvature=curvature)
    return _result(q, path, recorded, loss)
