"""SVRG (Johnson & Zhang 2013) as posterior correction (Daheim, Möllenhoff, Ang & Khan 2025).

With n(q) = ∇_μ E_q[ℓ], its minibatch estimate n_B, and a snapshot q̄ of an earlier q, the rule takes

    n(q̄) + n_B(q) − n_B(q̄)

It is unbiased, and its noise vanishes as q and q̄ meet. A corrected curvature can be indefinite,
so the step is `positive_step`, which for a fixed Gaussian is the plain one.
"""

from __future__ import annotations

import functools
import itertools

import numpy as np
from numpy.typing import ArrayLike

from ..._base import checks
from ..._base.noise import Batches
from ..._base.twins import speed_up
from ..._base.types import Schedule, Seed
from ...families.diagonal import DiagonalGaussian
from ...families.fixed import FixedGaussian
from ...families.full import Gaussian
from ...families.gaussian import GaussianFamily
from ...problems.data_term import DataTerm
from ...problems.loss import Loss
from ...problems.prior import Prior
from ...rule.entries import check_choices
from ...rule.expectations import Expectation, delta
from ...rule.gradients import natural_gradient
from ...rule.monitor import Monitor, warn_if_worse
from ...rule.positive import positive_step
from ..repeat import repeat
from ..result import Callback, Result
from .starting import cautious_precision, starting_mean


class Part(Loss):
    """Some of a loss's examples, with its prior or with none."""

    def __init__(self, term: DataTerm, prior: Prior = Loss.prior) -> None:
        self._term, self.prior = term, prior


def svrg(
    loss: Loss,
    start: ArrayLike,
    *,
    steps: int,
    rho: Schedule,
    batch_size: int | None = 1,
    precision: ArrayLike | None = None,
    family: type[GaussianFamily] = FixedGaussian,
    expectation: Expectation = delta,
    curvature: str = "hessian",
    snapshot_every: int | None = None,
    rng: Seed = None,
    records: int = 100,
    callback: Callback | None = None,
) -> Result:
    """Stochastic variance-reduced gradient: minibatch steps that come to rest at a constant ρ.

    The defaults give the textbook's SVRG. A family that learns its precision gives variational
    inference, whose curvature is corrected too. The other arguments are those of every optimiser,
    but a run cannot be resumed.

    Parameters
    ----------
    precision : number, vector or matrix
        By default 1 if it is fixed, and N + δ at first if it is learned.
    family : FixedGaussian, DiagonalGaussian or Gaussian
    expectation, curvature
        As in `natural_gradient`. The noise of `monte_carlo` is drawn once and serves the whole
        run, so its error does not average out: take hundreds of antithetic samples.
    snapshot_every : int
        The steps between snapshots, each of which reads all the data. By default N/M, rounded up.

    Examples
    --------
    >>> from blr_ref import Linear, Risk
    >>> ridge = Risk(Linear(1), [-1, 0, 1], [1, 3, 8], likelihood="squared")
    >>> svrg(ridge, [0, 0], steps=200, rho=0.05, rng=0).q.mean.round(6)
    array([2.333333, 3.      ])
    """
    mean = starting_mean(loss, start)
    if family not in (FixedGaussian, DiagonalGaussian, Gaussian):
        raise TypeError(
            f"family must be the class FixedGaussian, DiagonalGaussian or Gaussian, not {family!r}."
        )
    if precision is None:
        precision = cautious_precision(loss, mean, None) if family.curvature_ndim else 1.0
    q: GaussianFamily = family(mean, precision=precision)
    check_choices(q, loss, expectation, curvature)
    loss = speed_up(loss, checks.count("steps", steps, 0))
    size, N = loss.split(mean, batch_size)
    every = -(-N // size) if snapshot_every is None else snapshot_every
    every = checks.count("snapshot_every", every)
    clock, batches = itertools.count(), iter(Batches(checks.generator(rng), N, size))
    n = functools.partial(natural_gradient, expectation=_pin(expectation, q), curvature=curvature)
    snapshot, whole = q, 0 * q.natural_params

    def advance(q: GaussianFamily, rho: float) -> GaussianFamily:
        nonlocal snapshot, whole
        if next(clock) % every == 0:
            snapshot, whole = q, n(q, loss)
        batch = Part(loss.minibatch(next(batches)), loss.prior) if size < N else loss
        correction = whole - n(snapshot, batch)  # of mean zero
        return positive_step(q, n(q, batch) + correction, rho)  # the rule

    result = repeat(advance, loss, q, steps, rho, records, callback, remedy=Monitor.remedy)
    warn_if_worse(loss, mean, result.q.mean)
    return result


def _pin(expectation: Expectation, q: GaussianFamily) -> Expectation:
    """The expectation with its noise ε held fixed, so that θ = m + Σ^½ ε moves smoothly with q."""
    if expectation is delta:
        return delta
    blocks = list(expectation(DiagonalGaussian(np.zeros(q.mean.size), precision=1.0)))
    return lambda q: ((q.mean + q.factorised.color(noise), weights) for noise, weights in blocks)
