"""The predictive distribution p(y | x) = ∫ p(y | f) q(f) df, where f is the model's output at x.

For a linear model with one output, q(f) is a Gaussian on a line, and the integral is a closed form
or a quadrature. Otherwise it is an average over draws of θ, the same for every row and call.
Laplace's q predicts through a `Linearised` model, so that q(f) = N(f(m), JΣJᵀ).
The likelihood says what to average. An interval is of a new target if the likelihood has a `cdf`,
and otherwise of its `prediction`.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import logsumexp, ndtri, stdtrit

from .._base.checks import DomainError
from .._base.twins import speed_up
from .._base.types import Array, Indices
from ..families.gaussian import GaussianFamily
from ..problems.curvature import blocks
from ..problems.likelihoods import Likelihood
from ..problems.marginals import average
from ..problems.model import Model, Tape

_DRAWS = 2048
_BLOCK = 2**19  # numbers in one working array
_MOST_KEPT = 2**24  # numbers; larger draws are made anew for each block of rows
_MANY = 1e15  # Beyond this, floats cannot tell one count from the next.


def t_quantile(p: float, dof: float) -> float:
    """Of Student's t, which is the standard normal if dof is infinite."""
    return float(ndtri(p) if np.isinf(dof) else stdtrit(dof, p))


class Linearised(Model):
    """A model's tangent at m: f(m) + J(θ − m), where J = ∂f/∂θ at m."""

    is_linear = True

    def __init__(self, model: Model, m: Array) -> None:
        self.model, self.m, self.n_params = model, m, model.n_params

    def __repr__(self) -> str:
        return f"Linearised({self.model!r})"

    def outputs(self, thetas: Array, X: Array) -> Array:
        f = self.model.forward(self.m, X)[0]
        pieces = blocks(len(X), f[0].size * self.n_params)
        changes = [np.inner(thetas - self.m, self.jacobian(self.m, X[rows])) for rows in pieces]
        return f + np.concatenate(changes, axis=1).reshape(len(thetas), *f.shape)

    def forward(self, theta: Array, X: Array) -> tuple[Array, Tape]:
        return self.outputs(theta[None], X)[0], self.model.forward(self.m, X)[1]

    def backward(self, theta: Array, tape: Tape, slopes: Array) -> Array:
        return self.model.backward(self.m, tape, slopes)

    def jacobian(self, theta: Array, X: Array) -> Array:
        return self.model.jacobian(self.m, X)

    def inputs(self, X: ArrayLike) -> Array:
        return self.model.inputs(X)


class _Normal:
    """q(f) = N(m, v) for each row."""

    def __init__(self, likelihood: Likelihood, m: Array, v: Array) -> None:
        self.likelihood, self.m, self.v = likelihood, m, v

    def mean(self) -> Array:
        return self.likelihood.expected_prediction(self.m, self.v)

    def quantile(self, p: float) -> Array:
        """Of the prediction. A monotone function keeps quantiles; any other needs a fine grid."""
        steps = np.diff(self._at(np.linspace(-5, 5, 41)))
        rising, falling = (steps >= -1e-15).all(axis=1), (steps <= 1e-15).all(axis=1)
        forward, backward = self._at(ndtri(p) * np.array([1.0, -1.0])).T
        result = np.where(rising, forward, backward)
        if (rows := np.flatnonzero(~rising & ~falling)).size:
            grid = ndtri((np.arange(_DRAWS) + 0.5) / _DRAWS)
            result[rows] = np.quantile(self._at(grid, rows), p, axis=1, method="hazen")
        return result

    def _at(self, z: Array, rows: Indices | slice = slice(None)) -> Array:
        f = self.m[rows, None] + np.sqrt(self.v[rows, None]) * z
        return self.likelihood.prediction(f.ravel()).reshape(f.shape)

    def cdf(self, rows: Indices, y: Array) -> Array:
        m, v = self.m[rows], self.v[rows]
        return average(lambda f, y: self.likelihood.cdf(f, y)[None], m, v, y)[0]


class _Draws:
    """q(f) as equally likely values, of shape (rows, draws) or (rows, draws, K)."""

    def __init__(self, likelihood: Likelihood, F: Array) -> None:
        self.likelihood, self.F = likelihood, F
        predictions = likelihood.prediction(F.reshape(-1, *F.shape[2:]))
        self.predictions = predictions.reshape(F.shape[:2] + predictions.shape[1:])

    def mean(self) -> Array:
        return self.predictions.mean(axis=1)

    def quantile(self, p: float) -> Array:
        return np.quantile(self.predictions, p, axis=1)

    def cdf(self, entries: Indices, y: Array) -> Array:
        F = np.moveaxis(self.F, 1, -1).reshape(-1, n := self.F.shape[1])[entries]
        return self.likelihood.cdf(F.ravel(), np.repeat(y, n)).reshape(F.shape).mean(axis=1)


_Output = _Normal | _Draws


def predict(
    q: Any,
    model: Model,
    likelihood: Likelihood,
    X: Array,
    offset: Array | None,
    tails: tuple[float, ...],
    dof: float,
    draws: int = _DRAWS,
) -> Array:
    """The predictive mean and the quantile at each of `tails`, stacked, in standardised units.

    q is a Gaussian, anything else with a `mean` and ``sample(n, rng)``, or one vector θ.
    `dof` is the degrees of freedom behind a learned noise level, and infinite for a given one.
    """
    parts = []
    with np.errstate(all="ignore"):
        for start, output in _outputs(q, model, likelihood, X, offset, draws):
            mean = _finite(output.mean(), start)
            parts.append([mean, *(_finite(_quantile(output, mean, p, dof), start) for p in tails)])
    return np.concatenate(parts, axis=1)


def log_losses(
    q: Any, model: Model, likelihood: Likelihood, X: Array, y: Array, shift: Array | None, n: int
) -> Array:
    """−log E_q[p(y | f)] for each row, from n draws of θ. `shift` is the offset."""
    F = (model.outputs(thetas, X) + (0.0 if shift is None else shift) for thetas in _draws(q, n))
    losses = np.vstack([likelihood.on_stack("value", f, y) for f in F])
    return -logsumexp(-losses.reshape(len(losses), len(X), -1).sum(axis=2), 0, 1 / len(losses))


def _outputs(
    q: Any, model: Model, likelihood: Likelihood, X: Array, offset: Array | None, draws: int
) -> Iterator[tuple[int, _Output]]:
    """q(f) for one block of rows after another, so that memory stays bounded."""
    theta, draws = (q, 1) if isinstance(q, np.ndarray) else (q.mean, draws)
    shape = model.forward(theta, X[:1])[0].shape[1:]
    exact = model.is_linear and not shape and isinstance(q, GaussianFamily)
    if exact:
        root = q.factorised.spread if q.precision.ndim == 2 else None
    else:
        kept = list(_draws(q, draws)) if draws * model.n_params <= _MOST_KEPT else None
    width = max(256, model.n_params) if exact else draws * int(np.prod(shape))
    size = max(1, _BLOCK // max(X[0].size, width))
    for start in range(0, len(X), size):
        x = X[start : start + size]
        shift = 0.0 if offset is None else offset[start : start + size]
        if exact:
            J = (
                np.c_[x, np.ones(len(x))]
                if model.has_coefficients
                else model.jacobian(q.mean, x)[:, 0]
            )
            v = ((J * q.std if root is None else J @ root.T) ** 2).sum(axis=1)
            yield start, _Normal(likelihood, model.forward(q.mean, x)[0] + shift, _finite(v, start))
        else:
            outputs = speed_up(model).outputs
            F = np.vstack([outputs(thetas, x) for thetas in kept or _draws(q, draws)]) + shift
            yield start, _Draws(likelihood, F.swapaxes(0, 1).copy())


def _draws(q: Any, n: int) -> Iterator[Array]:
    """Always the same draws of θ, a few at a time. Pairs m ± ε cancel the odd terms of an error."""
    if isinstance(q, np.ndarray):
        yield q[None]
        return
    rng = np.random.default_rng(0)
    for size in np.diff([*range(0, n, 64), n]).tolist():
        if isinstance(q, GaussianFamily):
            offsets = q.factorised.color(rng.standard_normal((-(-size // 2), q.mean.size)))
            yield q.mean + np.vstack([offsets, -offsets])[:size]
        else:
            yield q.sample(size, rng)


def _finite(values: Array, start: int) -> Array:
    if not (finite := np.isfinite(values)).all():
        raise DomainError(
            f"the prediction for row {start + np.argwhere(~finite)[0, 0]} of X overflows: the row "
            "lies far outside the fitted data. Check its units, or raise prior_precision."
        )
    return values


def _quantile(output: _Output, mean: Array, p: float, dof: float) -> Array:
    likelihood = output.likelihood
    if not likelihood.has_cdf:
        return output.quantile(p)
    if likelihood.is_conjugate and isinstance(output, _Normal):
        return mean + t_quantile(p, dof) * np.sqrt(output.v + 1 / likelihood.bend(mean, mean))
    guess = output.quantile(p)
    y = _invert(output.cdf, p, guess.ravel(), likelihood.is_count).reshape(guess.shape)
    if likelihood.in_units_of_y and p != 0.5:  # Widen it as an unknown scale widens a Gaussian.
        return mean + (y - mean) * t_quantile(p, dof) / ndtri(p)
    return y


def _invert(cdf: Callable[[Indices, Array], Array], p: float, guess: Array, whole: bool) -> Array:
    """The least y with cdf(y) ≥ p, by strides that double until they pass it, then bisection."""
    y, stride = (np.floor(guess), np.ceil(np.sqrt(1 + guess))) if whole else (guess.copy(), 1.0)
    low, high = np.full(len(y), -np.inf), np.full(len(y), np.inf)  # cdf(low) < p ≤ cdf(high)
    rows = np.flatnonzero(abs(guess) < _MANY)
    while rows.size:
        reached = cdf(rows, y[rows])
        enough = reached >= p
        high[rows[enough]], low[rows[~enough]] = y[rows[enough]], y[rows[~enough]]
        middle = (low + high) / 2
        middle = np.where(
            np.isinf(low), high - stride, np.where(np.isinf(high), low + stride, middle)
        )
        if whole:
            middle = np.maximum(np.floor(middle), 0.0)
        go = (
            (low < middle)[rows]
            & (middle < high)[rows]
            & (whole | (abs(reached - p) > 1e-9 * min(p, 1 - p)))
        )
        y[rows] = np.where(go, middle[rows], high[rows] if whole else y[rows])
        rows, stride = rows[go], 2 * stride
    return y
