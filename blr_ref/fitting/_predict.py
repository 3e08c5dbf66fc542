"""The predictive distribution p(y | x) = ∫ p(y | f) q(f) df, where f is the model's output at x.

For a linear model with one output, q(f) is a Gaussian on a line, and the integral is a closed form
or a quadrature. Otherwise it is an average over draws of θ, the same for every row and call.
"""

from collections.abc import Callable, Iterator

import numpy as np

from .._base.checks import DomainError
from .._base.types import Array, Indices
from ..families.gaussian import LOG_2PI, GaussianFamily
from ..problems.likelihoods import LIKELIHOODS
from ..problems.marginals import expected_sigmoid
from ..problems.mlp import MLP

_DRAWS = 2048
_BLOCK = 2**19  # numbers in one working array
_MOST_KEPT = 2**24  # numbers; larger draws are made anew for each block of rows
_Z_EDGES = np.array([-9.0, -4.5, 0.0, 4.5, 9.0])
_MARGIN_EDGES = np.array([-30.0, -12.0, -4.0, -1.0, 0.0, 1.0, 4.0, 12.0, 30.0])
_LOG_GAMMA_EDGES = np.array([-25.0, -8.0, -3.0, 0.0, 1.5, 3.5, 8.0])
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(12)
_MANY = 1e15  # Beyond this rate, a count is its rate to seven digits.


class _Normal:
    """q(f) = N(mean, std²) for each row."""

    def __init__(self, mean: Array, std: Array) -> None:
        self.mean, self.std = mean, std

    def __getitem__(self, rows: Indices) -> "_Normal":
        return _Normal(self.mean[rows], self.std[rows])

    def average(self, function: Callable[[Array], Array], edges: Array) -> Array:
        """E[function(f)], by Gauss–Legendre on panels that split wherever either factor bends."""
        m, s = self.mean[:, None], self.std[:, None]
        fixed = np.tile(_Z_EDGES, (len(m), 1))
        ends = np.sort(np.hstack([fixed, np.clip((edges - m) / s, *_Z_EDGES[[0, -1]])]))
        half = np.diff(ends)[..., None] / 2
        z = (ends[:, :-1, None] + half * (1 + _NODES)).reshape(len(m), -1)
        mass = (half * _WEIGHTS).reshape(z.shape) * np.exp(-(z**2 + LOG_2PI) / 2)
        return (mass * function(m + s * z)).sum(axis=1) / mass.sum(axis=1)

    def quantile(self, p: float) -> Array:
        from scipy.special import ndtri

        return self.mean + ndtri(p) * self.std

    def noisy_quantile(self, p: float, noise: float) -> Array:
        return _Normal(self.mean, np.hypot(self.std, noise)).quantile(p)


class _Draws:
    """q(f) as equally likely values, along the last axis."""

    def __init__(self, values: Array) -> None:
        self.values = values

    def __getitem__(self, rows: Indices) -> "_Draws":
        return _Draws(self.values[rows])

    def average(self, function: Callable[[Array], Array], edges: Array | None = None) -> Array:
        return function(self.values).mean(axis=-1)

    def quantile(self, p: float) -> Array:
        return np.quantile(self.values, p, axis=-1)

    def noisy_quantile(self, p: float, noise: float) -> Array:
        """The quantile of f plus Gaussian noise, a mixture, by bisection."""
        from scipy.special import ndtr, ndtri

        low = self.values.min(axis=-1) + ndtri(p) * noise
        width = np.ptp(self.values, axis=-1)
        for _ in range(30):
            width = width / 2
            below = ndtr(((low + width)[:, None] - self.values) / noise).mean(axis=-1) < p
            low = low + below * width
        return low + width / 2


_Output = _Normal | _Draws


def predict(
    q: GaussianFamily, model: MLP, likelihood: str, noise: float, X: Array, tails: tuple[float, ...]
) -> Array:
    """The predictive mean and the quantile at each of `tails`, stacked, in standardised units."""
    classes = model.sizes[-1:] if likelihood == "softmax" else ()
    result = np.empty((1 + len(tails), len(X), *classes))
    with np.errstate(all="ignore"):
        for rows, output in _outputs(q, model, X):
            result[0, rows] = _mean(output, likelihood)
            _check_finite(result[0, rows], rows.start)
            for k, p in enumerate(tails, 1):
                result[k, rows] = _quantile(output, likelihood, noise, p)
                _check_finite(result[k, rows], rows.start)
    return result


def _outputs(q: GaussianFamily, model: MLP, X: Array) -> Iterator[tuple[slice, _Output]]:
    """q(f) for one block of rows after another, so that memory stays bounded."""
    exact = model.sizes[1:] == (1,)
    if exact:
        root = q.factorised.spread if q.precision.ndim == 2 else None
    else:
        kept = list(_draws(q)) if _DRAWS * model.n_params <= _MOST_KEPT else None
    size = max(1, _BLOCK // max(X.shape[1], 256 if exact else _DRAWS * model.sizes[-1]))
    for start in range(0, len(X), size):
        rows = slice(start, start + size)
        design = np.column_stack([X[rows], np.ones(len(X[rows]))])
        if exact:
            std = np.linalg.norm(design * q.std if root is None else design @ root.T, axis=1)
            _check_finite(std, start)
            yield rows, _Normal(design @ q.mean, std)
        else:
            F = np.vstack([model.outputs(thetas, X[rows]) for thetas in kept or _draws(q)])
            yield rows, _Draws(np.moveaxis(F, 0, -1).copy())


def _draws(q: GaussianFamily) -> Iterator[Array]:
    """Always the same draws of θ, a few at a time. Pairs m ± ε cancel the odd terms of an error."""
    rng, pairs = np.random.default_rng(0), 32
    for _ in range(_DRAWS // (2 * pairs)):
        offsets = q.factorised.color(rng.standard_normal((pairs, q.mean.size)))
        yield q.mean + np.vstack([offsets, -offsets])


def _check_finite(values: Array, start: int) -> None:
    if not (finite := np.isfinite(values)).all():
        raise DomainError(
            f"the prediction for row {start + np.argwhere(~finite)[0, 0]} of X overflows: the row "
            "lies far outside the fitted data. Check its units, or raise prior_precision."
        )


def _probability(likelihood: str, f: Array) -> Array:
    """P(class | f) ∝ exp(−ℓ): of each class for a softmax, and otherwise of the second."""
    from scipy.special import expit, softmax

    if likelihood == "softmax":
        return softmax(f, axis=1)
    loss = LIKELIHOODS[likelihood].value
    return expit(loss(f, -np.ones(1)) - loss(f, np.ones(1)))


def _mean(output: _Output, likelihood: str) -> Array:
    if isinstance(output, _Normal):
        m, v = output.mean, output.std**2
        if likelihood == "squared":
            return m
        if likelihood == "poisson":
            return np.exp(m + v / 2)
        if likelihood == "logistic":
            return expected_sigmoid(m, v)
    elif likelihood in ("squared", "poisson"):
        return output.average(np.exp if likelihood == "poisson" else np.asarray)
    return output.average(lambda f: _probability(likelihood, f), _MARGIN_EDGES)


def _quantile(output: _Output, likelihood: str, noise: float, p: float) -> Array:
    if likelihood == "squared":
        return output.noisy_quantile(p, noise)
    if likelihood == "poisson":
        return _count_quantile(output, p)
    if isinstance(output, _Draws):
        return _Draws(_probability(likelihood, output.values)).quantile(p)
    return _probability(likelihood, output.quantile(p))  # A rising function keeps quantiles.


def _count_quantile(output: _Output, p: float) -> Array:
    """The least k with P(y ≤ k) ≥ p, by strides that double until they pass it, then bisection."""
    from scipy.special import pdtr

    rate = np.exp(output.quantile(p))
    k, stride = np.floor(rate), np.ceil(np.sqrt(1 + rate))
    low, high = np.full(len(k), -np.inf), np.full(len(k), np.inf)  # P(y ≤ low) < p ≤ P(y ≤ high)
    while (rows := np.flatnonzero((high - low > 1) & (rate < _MANY))).size:
        at = k[rows, None]
        edges = np.log1p(at) + _LOG_GAMMA_EDGES / np.sqrt(1 + at)  # where P(y ≤ k | f) falls
        cdf = output[rows].average(lambda f, at=at: pdtr(at, np.exp(f)), edges)  # type: ignore[misc]
        enough = (cdf >= p) | (k[rows] > 2 * _MANY)
        high[rows[enough]], low[rows[~enough]] = k[rows[enough]], k[rows[~enough]]
        low[high == 0] = -1.0
        k = np.where(np.isinf(low), np.maximum(high - stride, 0.0), np.floor((low + high) / 2))
        k, stride = np.where(np.isinf(high), low + stride, k), 2 * stride
    return np.where(rate < _MANY, high, np.floor(rate))
