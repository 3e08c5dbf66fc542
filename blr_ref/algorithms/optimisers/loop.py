"""The optimisers' loop: draw a minibatch, draw θ from q, estimate the derivatives, update."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from ..._base import checks
from ..._base.noise import Batches, Stream
from ..._base.types import Array, Derivatives, Indices
from ...families.diagonal import DiagonalGaussian
from ...families.full import Gaussian
from ...families.gaussian import GaussianFamily
from ...problems.data_term import DataTerm
from ...problems.loss import Loss
from ...rule.monitor import Monitor
from ..result import Log
from .base import Estimate, Optimiser, PlainState, State

NOT_FINITE = (
    "the loss's gradient or curvature is not finite. If the run is diverging, lower rho; "
    "otherwise check the loss."
)


@dataclass
class Progress:
    """All that a run needs in order to go on."""

    optimiser: Optimiser
    state: State
    batches: Batches
    noise: Stream
    n_samples: int
    curvature: str
    t: int = 0
    monitor: Monitor = field(default_factory=Monitor)

    @property
    def q(self) -> GaussianFamily:
        m, s = self.state.mean, self.state.precision
        family = getattr(self.optimiser, "family", None)
        return (family or (Gaussian if np.ndim(s) == 2 else DiagonalGaussian))(m, precision=s)


def advance(run: Progress, loss: Loss, rhos: Array, log: Log) -> None:
    """Take a step for each of `rhos`. After a failure, `run` holds the last good state."""
    whole, n, d = loss.data_term, len(run.batches.order), len(run.state.mean)
    noise, ndim = run.noise.normals(d), max(np.ndim(run.state.precision), 1)
    prior_curvature = checks.frozen(loss.prior.curvature(d, ndim))
    for rho, rows in zip(rhos.tolist(), run.batches, strict=False):
        batch = whole if len(rows) == n else loss.minibatch(rows)
        old = PlainState(run.state.mean.copy(), np.array(run.state.precision))  # safe from update
        offsets = _offsets(old, noise, run.n_samples)
        samples = (Sample(batch, rows, old, offset, run.curvature) for offset in offsets)
        data = next(samples) if run.n_samples <= 1 else _average(samples, run.n_samples)
        prior = Derivatives(loss.prior.gradient(old.mean), prior_curvature)
        try:
            state = run.optimiser.update(run.state, data, prior, rho)
            check_shapes("update", state, d, ndim)
            check_state(state, data, run.monitor)
            if ndim == 2 and not getattr(run.optimiser, "family", None):
                Gaussian(state.mean, precision=state.precision)  # It must be positive definite.
        except checks.DomainError:
            if not all(map(np.array_equal, old, (run.state.mean, run.state.precision))):
                run.state = old  # The update worked in place.
            raise
        run.state, run.t = state, run.t + 1
        log.note(run.t, state.mean, state.precision)


def _offsets(state: State, noise: Iterator[Array], n_samples: int) -> Iterator[Array | float]:
    """θ − m for each sample of q, or else zero for the delta method."""
    if n_samples == 0:
        return iter([0.0])
    if np.ndim(state.precision) == 2:
        S = Gaussian(state.mean, precision=state.precision).factorised
        return (S.color(next(noise)) for _ in range(n_samples))
    std = 1 / np.sqrt(state.precision)
    return (std * next(noise) for _ in range(n_samples))


@dataclass
class Sample:
    """The data term's derivatives at θ = m + offset, on one minibatch, as far as they are read."""

    batch: DataTerm
    rows: Indices
    state: State
    offset: Array | float
    kind: str

    @functools.cached_property
    def gradient(self) -> Array:
        return checks.frozen(self.batch.gradient(self.state.mean + self.offset))

    @functools.cached_property
    def curvature(self) -> Array:
        m, s, offset = self.state.mean, self.state.precision, self.offset
        if self.kind == "squared_gradient":  # of the whole minibatch, which is no sum of squares
            return self.gradient**2
        if self.kind != "reparameterization":
            return self.batch.curvature(self.kind, m + offset, max(np.ndim(s), 1))
        if np.ndim(s) < 2:
            return s * offset * self.gradient  # Stein's identity
        # A whole matrix is too noisy unless we subtract the gradient at the mean.
        G = np.outer(s @ offset, self.gradient - self.batch.gradient(m))
        return (G + G.T) / 2

    @functools.cached_property
    def per_example_gradients(self) -> Array:
        """(N/M) ∇ℓᵢ for each of `rows`. They sum to `gradient`."""
        return self.batch.per_example_gradients(self.state.mean + self.offset)


def _average(samples: Iterator[Sample], n: int) -> Estimate:
    g = h = np.zeros(())
    for sample in samples:
        g, h = g + sample.gradient, h + sample.curvature
    return Derivatives(g / n, h / n)


def check_shapes(method: str, state: object, d: int, ndim: int) -> None:
    m, s = getattr(state, "mean", None), getattr(state, "precision", None)
    shapes = [(d, d)] if ndim == 2 else [(d,), ()]
    if not isinstance(m, np.ndarray) or not isinstance(s, np.ndarray | float | int):
        raise TypeError(
            f"the optimiser's {method} must return a state whose attributes mean and precision are "
            f"arrays, such as a named tuple, but returned {state!r:.200}."
        )
    if m.shape != (d,) or np.shape(s) not in shapes:
        raise TypeError(
            f"the optimiser's {method} must return a mean of shape ({d},) and a precision of shape "
            f"{shapes[0]}, not {m.shape} and {np.shape(s)}."
        )


def check_state(state: State, data: Estimate, monitor: Monitor) -> None:
    """Raise, with the cause, unless the state is a Gaussian of a sane size."""
    m, s = state.mean, np.atleast_1d(state.precision)
    s = s.diagonal() if s.ndim == 2 else s
    if abs(m).max() < monitor.limit and 0 < s.min() and s.max() < np.inf:
        return
    if not np.isfinite(data.gradient).all():
        cause = NOT_FINITE
    elif (s <= 0).any():
        j = int(np.nanargmin(s))
        cause = (
            f"the precision of parameter {j} fell to {s[j]:.3g}: the loss is flat "
            "or curves downward there, or a large gradient has swamped the curvature's estimate. "
            "Give the loss a prior_precision, start from a minimum, or average more slowly."
        )
    elif not (np.isfinite(m).all() and np.isfinite(s).all()):
        cause = (
            "the update overflowed, or its curvature is not finite. Lower rho, or standardise "
            "the features."
        )
    else:
        return monitor.check_size(m, m)
    raise checks.DomainError(cause)
