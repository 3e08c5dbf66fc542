"""RMSprop and Adam as the rule for a diagonal Gaussian, with departures (the report, §2.2).

`_updates` has the steps. The square root means that the "precision" of the resulting q is only
the divisor of the step: it says nothing of uncertainty. The averages start at zero, as in
PyTorch, so `precision` matters only to the first step's samples, if any.
"""

from numpy.typing import ArrayLike

from .. import _checks
from .._types import Schedule, Seed
from ..families.diagonal import DiagonalGaussian
from ..losses import Loss
from . import _updates
from ._driver import run, starting_point
from .result import Result


def rmsprop(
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
    beta2: float = 0.99,
    eps: float = 1e-8,
) -> Result:
    """RMSprop: v ← β₂v + (1 − β₂)ĝ², then m ← m − ρĝ/(√v + ε).

    It departs from the rule by the delta method, a squared minibatch gradient for the curvature,
    a square root, two rates and ε.

    Examples
    --------
    >>> bowl = Loss(lambda t: 2 * (t - 3) ** 2, lambda t: 4 * (t - 3), lambda t: 4.0)
    >>> rmsprop(bowl, [0.0], steps=1, rho=0.01).q.mean.round(6)
    array([0.1])
    """
    q, common = starting_point(loss, start, precision), (batch_size, n_samples, rng, records)
    c = (0.0, _checks.decay("beta2", beta2), _checks.non_negative("eps", eps))
    return run(_updates.RMSPROP, DiagonalGaussian, loss, q, steps, rho, *common, constants=c)


def adam(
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
    beta2: float = 0.999,
    eps: float = 1e-8,
) -> Result:
    """Adam (Kingma & Ba 2014): RMSprop's departures, momentum and two bias corrections.

    Examples
    --------
    >>> bowl = Loss(lambda t: 2 * (t - 3) ** 2, lambda t: 4 * (t - 3), lambda t: 4.0)
    >>> adam(bowl, [0.0], steps=500, rho=0.1).q.mean.round(6)
    array([3.])
    """
    q, common = starting_point(loss, start, precision), (batch_size, n_samples, rng, records)
    c = (
        _checks.decay("beta1", beta1),
        _checks.decay("beta2", beta2),
        _checks.non_negative("eps", eps),
    )
    return run(_updates.ADAM, DiagonalGaussian, loss, q, steps, rho, *common, constants=c)
