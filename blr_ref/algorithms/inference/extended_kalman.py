"""One step of the rule for each observation (Ollivier 2018; Jones, Chang & Murphy 2024).

The last q is the prior of observation t. A step of ρ = 1 from it, on ℓₜ − log q, is

    λ ← λ − ∇_μ E_q[ℓₜ]

With the delta method and the Gauss–Newton matrix, that is the extended Kalman filter.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from ..._base import checks
from ..._base.sizes import check_square
from ..._base.twins import speed_up
from ...families.full import Gaussian
from ...problems.loss import Loss
from ...problems.risk import Risk
from ...rule.entries import check_choices
from ...rule.expectations import Expectation, delta
from ...rule.gradients import natural_gradient
from ...rule.steps import step
from ..optimisers.starting import starting_mean, warn_if_all_zeros
from ..repeat import repeat
from ..result import Callback, Result


def extended_kalman_filter(
    risk: Risk,
    start: ArrayLike | None = None,
    *,
    expectation: Expectation = delta,
    curvature: str = "gauss_newton",
    records: int = 100,
    callback: Callback | None = None,
) -> Result:
    """Learn a full Gaussian in one pass, reading each example once and in order.

    It is exact for linear regression, and otherwise depends on the order. To go on with more
    data, give their `Risk` this result's q as its `prior`. An example costs a d × d factorisation.

    Parameters
    ----------
    risk : Risk
        Its prior is the first q. With the "squared" likelihood, `weight` is the noise's precision.
    start : vector, optional
        Replaces the prior's mean, and so is never forgotten. A network needs `model.init(rng)`.
    expectation, curvature
        As in `natural_gradient`.
    records, callback
        As for an optimiser. Step t has seen t examples.

    Examples
    --------
    >>> from blr_ref import Linear
    >>> ridge = Risk(Linear(1), [-1, 0, 1], [1, 3, 8], likelihood="squared")
    >>> extended_kalman_filter(ridge).q.mean.round(6)
    array([2.333333, 3.      ])
    """
    checks.instance("risk", risk, Risk, "a Risk, which has a model and its examples")
    N, d = risk.n_examples, risk.model.n_params
    mean = starting_mean(risk, np.full(d, risk.prior.mean) if start is None else start)
    check_square("the filter's precision", d)
    if not risk.prior.curvature(d, 1).all():
        raise ValueError("the filter starts from the prior, so prior_precision must be positive.")
    q = Gaussian(mean, precision=risk.prior.curvature(d, 2))
    check_choices(q, risk, expectation, curvature)
    if expectation is delta:
        warn_if_all_zeros(risk, mean)
    rows = map(speed_up(risk, N).minibatch, np.arange(N)[:, None])
    examples = map(Loss.of, rows)  # each is N ℓₜ

    def advance(q: Gaussian, example: Loss, rho: float) -> Gaussian:
        n = natural_gradient(q, example, expectation=expectation, curvature=curvature)
        try:
            return step(q, n / N - q.natural_params, rho)  # −λ is the share of −log q
        except checks.DomainError:
            raise checks.DomainError(
                "this example's curvature is negative, or too large, and leaves no valid "
                "precision. Raise prior_precision, standardise the features, or use "
                'curvature="gauss_newton" ("empirical_fisher" if the likelihood is not convex).'
            ) from None

    remedy = "which here means raising prior_precision"
    result = repeat(advance, risk, q, N, 1.0, records, callback, losses=examples, remedy=remedy)
    return replace(result, algorithm="extended_kalman_filter")
