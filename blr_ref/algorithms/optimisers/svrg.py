"""SVRG (Johnson & Zhang 2013) as posterior correction (Daheim, Möllenhoff, Ang & Khan 2025).

With n(q) = ∇_μ E_q[ℓ], its minibatch estimate n_B, and a snapshot q̄ of an earlier q, the rule takes

    n(q̄) + n_B(q) − n_B(q̄)

It is unbiased, and its noise vanishes as q and q̄ meet. A corrected curvature can be indefinite,
so the step is `positive_step`, which for a fixed Gaussian is the plain one.
"""

from __future__ import annotations

import functools
from dataclasses import dataclass
from typing import NamedTuple, cast

from numpy.typing import ArrayLike

from ..._base.types import Array, Indices, Schedule, Seed
from ...families.diagonal import DiagonalGaussian
from ...families.fixed import FixedGaussian
from ...families.gaussian import GaussianFamily
from ...families.named import Family, as_family
from ...problems.loss import Loss
from ...rule.entries import check_choices
from ...rule.expectations import Blocks, Expectation, delta
from ...rule.gradients import natural_gradient
from ...rule.positive import positive_step
from ..result import Callback, Result
from .base import Estimate, Optimiser
from .estimates import Sample
from .run import Start, run
from .starting import first_mean, resumable


class SVRGState(NamedTuple):
    t: int
    q: GaussianFamily
    snapshot: GaussianFamily  # q̄
    whole: Array  # n(q̄)


@dataclass(frozen=True)
class SVRG(Optimiser[SVRGState]):
    gaussian: type[GaussianFamily]
    expectation: Expectation
    kind: str  # of curvature
    every: int

    def init(self, mean: Array, precision: Array) -> SVRGState:
        q = self.gaussian(mean, precision=precision)
        return SVRGState(0, q, q, 0 * q.natural_params)

    def update(self, state: SVRGState, data: Sample, prior: Estimate, rho: float) -> SVRGState:  # type: ignore[override]
        t, q, snapshot, whole = state
        n = functools.partial(natural_gradient, expectation=self.expectation, curvature=self.kind)
        if t % self.every == 0:
            snapshot, whole = q, n(q, data.loss)
        batch = Loss.of(data.batch, data.loss.prior)
        correction = whole - n(snapshot, batch)  # of mean zero
        q = positive_step(q, n(q, batch) + correction, rho) if rho else q  # the rule
        return SVRGState(t + 1, q, snapshot, whole)

    def share_kept(self, t: Indices, rho: Array) -> Array | float:
        return 1 - rho if self.gaussian.curvature_ndim else 0.0


@resumable
def svrg(
    loss: Loss,
    start: Start,
    *,
    steps: int,
    rho: Schedule,
    batch_size: int | None = 1,
    precision: ArrayLike | None = None,
    family: Family = FixedGaussian,
    expectation: Expectation = delta,
    curvature: str = "hessian",
    snapshot_every: int | None = None,
    rng: Seed = None,
    records: int = 100,
    callback: Callback | None = None,
) -> Result:
    """Stochastic variance-reduced gradient: minibatch steps that come to rest at a constant ρ.

    The defaults give the textbook's SVRG. A family that learns its precision gives variational
    inference, whose curvature is corrected too. The other arguments are those of every optimiser.
    A resumed run keeps its `family` and `expectation`.

    Parameters
    ----------
    precision : number, vector or matrix
        By default 1 if it is fixed, and N + δ at first if it is learned.
    family : FixedGaussian, DiagonalGaussian or Gaussian, or "fixed", "diagonal" or "full"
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
    mean, gaussian = first_mean(loss, start), as_family(family, fixed=True)
    if isinstance(start, Result) and (earlier := start.progress):
        gaussian, expectation = type(start.q), cast(SVRG, earlier.optimiser).expectation
    check_choices(gaussian(mean, precision=1.0), loss, expectation, curvature)
    if expectation is not delta and not isinstance(start, Result):  # Draw ε once.
        noise = list(expectation(DiagonalGaussian(0 * mean, precision=1.0)))
        expectation = functools.partial(_pinned, noise)
    if precision is None and not gaussian.curvature_ndim:
        precision = 1.0
    size, N = loss.split(mean, batch_size)
    return run(
        SVRG(gaussian, expectation, curvature, snapshot_every or -(-N // size)), loss, start,
        steps=steps, rho=rho, batch_size=batch_size, precision=precision, rng=rng, records=records,
        callback=callback,
    )  # fmt: skip


def _pinned(blocks: list[tuple[Array, Array]], q: GaussianFamily) -> Blocks:
    """An expectation whose noise ε is held fixed, so that θ = m + Σ^½ ε moves smoothly with q."""
    return ((q.mean + q.factorised.color(noise), weights) for noise, weights in blocks)
