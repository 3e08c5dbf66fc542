"""q in the data's units: wᵀ(x − c)/s + b, multiplied out. Other models' θ stays as it is."""

import numpy as np

from .._base import checks
from .._base.types import Array, Indices
from ..algorithms.predict import t_quantile
from .fitted import Fitted


def names(p: Fitted) -> tuple[str, ...]:
    if not p.model.has_coefficients:
        return tuple(f"theta[{j}]" for j in range(p.model.n_params))
    columns = *p.units.column_names, "intercept"
    if p.n_outputs == 1:
        return columns
    labels = range(p.n_outputs) if p.units.classes is None else p.units.classes
    return tuple(f"{label}: {name}" for name in columns for label in labels)


def by_class(p: Fitted) -> Indices:
    """The order in which to list the names: a softmax's go class by class."""
    return np.arange(p.model.n_params).reshape(mean(p).shape).ravel(order="F")


def is_centred(p: Fitted) -> bool:
    """A softmax cannot see a shift of all classes, so under the default prior that is left out."""
    return p.facts.prior_kind == "default" and p.likelihood.name == "softmax"


def mean(p: Fitted) -> Array:
    result = _scaled(p, p.q.mean)
    result[-1] += p.units.y_center * p.model.has_coefficients
    return result


def root(p: Fitted) -> Array:
    """R, where the covariance is RᵀR."""
    return _scaled(p, p.q.factorised.spread)


def std(p: Fitted) -> Array:
    if not p.model.has_coefficients:
        return p.q.std
    if p.q.curvature_ndim == 2:
        return np.hypot.reduce(root(p), axis=0)
    # Independent terms add in squares, and a wide model has no room for a matrix.
    table = p.units.y_scale * p.q.std.reshape(-1, K := p.n_outputs)
    if is_centred(p):
        table = np.sqrt((1 - 2 / K) * table**2 + (table**2).sum(axis=1, keepdims=True) / K**2)
    table[:-1] /= p.units.x_scale[:, None]
    table[-1] = np.hypot.reduce(np.append(p.units.x_center, 1.0)[:, None] * table, axis=0)
    return table[:, 0] if p.n_outputs == 1 else table


def intervals(p: Fitted, level: float) -> tuple[Array, Array]:
    reach = t_quantile(checks.tails("level", level)[1], p.facts.dof) * std(p)
    return mean(p) - reach, mean(p) + reach


def sample(p: Fitted, n: int, rng: np.random.Generator) -> Array:
    shifts = p.q.sample(n, rng) - p.q.mean
    if np.isfinite(dof := p.facts.dof) and not p.model.has_hidden_units:  # Student's t
        shifts *= np.sqrt(dof / rng.chisquare(dof, (n, 1)))
    return mean(p) + _scaled(p, shifts)


def _scaled(p: Fitted, thetas: Array) -> Array:
    """The linear part of the map from θ, or from each of a stack."""
    if not p.model.has_coefficients:
        return thetas.copy()
    units, shape = p.units, (*thetas.shape[:-1], len(p.units.x_scale) + 1, p.n_outputs)
    table = units.y_scale * thetas.reshape(shape)
    if is_centred(p):
        table -= table.mean(axis=-1, keepdims=True)
    table[..., :-1, :] /= units.x_scale[:, None]
    table[..., -1, :] -= units.x_center @ table[..., :-1, :]
    return table[..., 0] if p.n_outputs == 1 else table
