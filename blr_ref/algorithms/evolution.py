"""Natural evolution strategies: the rule from loss values alone.

For q = N(m, S⁻¹) and u = S(θ − m), differentiating the density in place of the loss gives

    g = E[∇ℓ] = E[u ℓ],    G = E[∇²ℓ] = E[(uuᵀ − S) ℓ].
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from .._base import checks
from .._base.twins import speed_up
from .._base.types import Array, Schedule, Seed
from ..families.gaussian import GaussianFamily
from ..families.named import Family, as_family
from ..problems.loss import Loss, check_fits, finite
from ..rule.entries import check_rule
from ..rule.expectations import Expectation, check_expectation, delta, monte_carlo
from ..rule.monitor import warn_if_worse
from ..rule.positive import positive_step
from .optimisers.starting import starting_mean
from .repeat import repeat
from .result import Callback, Result


def score_function_gradient(q: GaussianFamily, loss: Loss, *, expectation: Expectation) -> Array:
    """Estimate ∇_μ E_q[ℓ] without bias, as `natural_gradient` does, but from values of ℓ.

    Returns
    -------
    vector, laid out like ``q.natural_params``

    Examples
    --------
    >>> from blr_ref import Gaussian, gauss_hermite
    >>> q, bowl = Gaussian([1.0], precision=5.0), Loss(lambda t: (t - 3) ** 2)
    >>> score_function_gradient(q, bowl, expectation=gauss_hermite(3)).round(10)
    array([-6.,  1.])
    """
    checks.instance("q", q, GaussianFamily, "a FixedGaussian, DiagonalGaussian or Gaussian")
    check_fits(loss, "q", q.mean.size)
    check_expectation(expectation)
    if expectation is delta:
        raise ValueError(
            "expectation=delta would give zero: the score function compares values around the "
            "mean. Use monte_carlo or gauss_hermite."
        )
    loss = speed_up(loss)
    g, G = np.zeros(q.mean.size), np.zeros(q.mean.shape * q.curvature_ndim)
    baseline = loss.value(q.mean)  # Subtracting it removes noise but no signal: E[score] = 0.
    with np.errstate(over="ignore", invalid="ignore"):
        for thetas, weights in expectation(q):
            excess = weights * (finite("value", loss.values(thetas)) - baseline)
            u = q.factorised.times(thetas - q.mean)
            g += excess @ u
            if G.ndim:
                squares = excess @ u**2 if G.ndim == 1 else (u.T * excess) @ u
                G += squares - excess.sum() * q.precision
        return finite("estimated gradient", q.chain_rule(g, G))


def natural_evolution_strategies(
    loss: Loss,
    start: ArrayLike,
    *,
    steps: int,
    rho: Schedule,
    precision: ArrayLike = 1.0,
    n_samples: int = 50,
    rng: Seed = None,
    records: int = 100,
    temperature: float = 0.0,
    family: Family = "full",
    rule: Callable[..., GaussianFamily] = positive_step,
    callback: Callback | None = None,
) -> Result:
    """Minimise E_q[ℓ] − τH(q) by the rule, with `score_function_gradient` for the gradient.

    The loss needs no derivatives and may jump. Its values are used as they are, not ranked, so
    ρ times its spread under q should stay below about 1.

    Parameters
    ----------
    loss, start, steps, rho, precision, rng, records
        As for every optimiser; see `blr_ref.algorithms`.
    n_samples : int
        The population of each step. It is drawn in mirrored pairs, so it must be even.
    temperature : float
        τ. At 0, q shrinks onto a minimum; at 1 it approximates exp(−ℓ).
    family : "full" or "diagonal", or the class `Gaussian` or `DiagonalGaussian`
        How much of the precision to learn.
    rule : `positive_step` or `step`
        A noisy G is often indefinite even for a convex loss, which only the first survives.

    Examples
    --------
    >>> corner = Loss(lambda t: abs(t - [1, -2]).sum())
    >>> natural_evolution_strategies(corner, [0, 0], steps=300, rho=0.5, rng=0).q.mean.round(1)
    array([ 1., -2.])
    """
    q = as_family(family)(starting_mean(loss, start), precision=precision)
    temperature = checks.non_negative("temperature", temperature)
    check_rule(rule)
    population = monte_carlo(checks.count("n_samples", n_samples, 2), rng, antithetic=True)

    def advance(q: GaussianFamily, loss: Loss, rate: float) -> GaussianFamily:
        gradient = score_function_gradient(q, loss, expectation=population)
        return rule(q, gradient, rate, temperature=temperature)

    result = repeat(advance, loss, q, steps, rho, records, callback)
    warn_if_worse(loss, q.mean, result.q.mean)
    return result
