"""Variational optimisers that need only gradients: Vprop, Vadam and IVON.

Their papers use the mean loss with N and δ/N; with our summed loss the steps are the same.
Unless `beta2` is given, 1 − β₂ = 10/steps (at most 0.1), so that the precision has time to
forget its start. A run too short for that warns.
"""

import numpy as np
from numpy.typing import ArrayLike

from .. import _checks
from .._types import Array, Schedule, Seed
from .._warnings import warn
from ..families.diagonal import DiagonalGaussian
from ..losses import Loss
from . import _updates
from ._driver import cautious_start, run
from .result import Result


def vprop(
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
) -> Result:
    """Vprop (Khan et al. 2018): RMSprop at θ ~ q, where q has precision v/N + δ.

    v averages the squared minibatch gradient, so q is too wide, the more so the larger the batch.
    N counts the rows, whatever their weights.
    The precision starts at δ unless given, or at N where there is no prior.

    Examples
    --------
    >>> bowl = Loss(lambda t: 2 * (t - 3) ** 2, lambda t: 4 * (t - 3), lambda t: 4.0)
    >>> vprop(bowl, [0.0], steps=2000, rho=0.005, rng=0).q.mean.round()
    array([3.])
    """
    q, v = _start_at_prior(loss, start, precision, n_samples)
    common, c = (steps, rho, batch_size, n_samples, rng, records), (0.0, _memory(beta2, steps), 0.0)
    return run(_updates.VPROP, DiagonalGaussian, loss, q, *common, constants=c, v=v)


def vadam(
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
    beta1: float = 0.9,
    beta2: float | None = None,
) -> Result:
    """Vadam (Khan et al. 2018; the report, Algorithm 1): Vprop with Adam's momentum.

    With several samples, g and g² are averaged over them before one update.

    Examples
    --------
    >>> bowl = Loss(lambda t: 2 * (t - 3) ** 2, lambda t: 4 * (t - 3), lambda t: 4.0)
    >>> vadam(bowl, [0.0], steps=2000, rho=0.005, rng=0).q.mean.round()
    array([3.])
    """
    q, v = _start_at_prior(loss, start, precision, n_samples)
    c = (_checks.decay("beta1", beta1), _memory(beta2, steps), 0.0)
    common = (steps, rho, batch_size, n_samples, rng, records)
    return run(_updates.VADAM, DiagonalGaussian, loss, q, *common, constants=c, v=v)


def ivon(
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
    beta1: float = 0.9,
    beta2: float | None = None,
) -> Result:
    """Improved variational online Newton (Shen et al. 2024).

    The curvature comes from Stein's identity and the precision takes a `positive_step`, so it
    aims at the best diagonal Gaussian. Its departures are momentum and two rates. The precision
    starts at N + δ unless given; in `ivon-opt`'s terms it is ess · (hess + weight_decay), and ρ is
    the learning rate with ``rescale_lr=False``.

    Examples
    --------
    >>> bowl = Loss(lambda t: 2 * (t - 3) ** 2, lambda t: 4 * (t - 3), lambda t: 4.0)
    >>> q = ivon(bowl, [0.0], steps=2000, rho=0.01, rng=0).q
    >>> q.mean.round(), q.std.round(1)
    (array([3.]), array([0.5]))
    """
    q = cautious_start(loss, start, precision)
    if n_samples == 0:
        raise ValueError(
            "n_samples must be at least 1: IVON learns the curvature from its samples."
        )
    c = (_checks.decay("beta1", beta1), _memory(beta2, steps), 0.0)
    common = (steps, rho, batch_size, n_samples, rng, records)
    return run(_updates.IVON, DiagonalGaussian, loss, q, *common, constants=c)


def _start_at_prior(
    loss: Loss, start: ArrayLike, precision: ArrayLike | None, n_samples: int
) -> tuple[DiagonalGaussian, Array]:
    """The first q, and the average v of squared gradients that gives its precision."""
    q, prior = cautious_start(loss, start, precision), loss.prior_precision
    if precision is None and n_samples == 0:  # Nothing is sampled, so q may be as wide as it likes.
        return q, np.zeros(q.mean.size)
    if precision is None:
        q = DiagonalGaussian(q.mean, precision=np.where(prior > 0, prior, q.precision))
    if (q.precision < prior).any():
        raise ValueError(
            f"precision must be at least the loss's prior_precision (up to {prior.max():g}), "
            "since the data only adds to it. Raise it, or leave it out."
        )
    return q, loss._count_examples(q.mean) * (q.precision - prior)


def _memory(beta2: float | None, steps: int) -> float:
    steps = _checks.count("steps", steps, 0)
    beta2 = 1 - 10 / max(steps, 100) if beta2 is None else _checks.decay("beta2", beta2)
    if steps and beta2**steps > 0.1:
        warn(
            f"after {steps} steps with beta2={beta2:g}, the starting precision still has weight "
            f"{beta2**steps:.2f} in q. Take more steps or lower beta2 before trusting its spread."
        )
    return beta2
