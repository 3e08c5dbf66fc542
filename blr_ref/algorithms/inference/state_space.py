"""The arguments of the Kalman filter and smoother, checked and turned into square roots."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..._base import checks, tables
from ..._base.types import Array
from ...families.gaussian import LOG_2PI, GaussianFamily


class StateSpace(NamedTuple):
    """xₜ₊₁ = Aₜxₜ + Bₜε with ε ~ N(0, I), and log p(y | x) = constant − Σ ‖zₜ − Wₜxₜ‖²/2."""

    A: Array
    B: Array
    W: Array
    z: Array
    constant: float


def read_model(
    y: ArrayLike, prior: GaussianFamily, A: ArrayLike, Q: ArrayLike, C: ArrayLike, R: ArrayLike
) -> StateSpace:
    checks.instance("prior", prior, GaussianFamily, "a Gaussian")
    y = _observations(y)
    (n, p), d = y.shape, prior.mean.size
    A = _matrices("transition", A, (d, d), n - 1, n)
    Q = _matrices("transition_covariance", Q, (d, d), n - 1, n)
    C = _matrices("observation", C, (p, d), n)
    R = _matrices("observation_covariance", R, (p, p), n)
    B = np.array([_root(_name("transition_covariance", Q, t), Q[t]) for t in range(len(Q))])

    for t in range(len(R)):
        name = _name("observation_covariance", R, t)
        R[t] = checks.symmetric(name, R[t])
        try:
            np.linalg.cholesky(R[t])
        except np.linalg.LinAlgError:
            raise ValueError(
                f"{name} must be positive definite. Give every observation some noise."
            ) from None
    C, R = np.broadcast_to(C, (n, p, d)), np.broadcast_to(R, (n, p, p))
    W, z, constant = np.zeros((n, p, d)), np.zeros((n, p)), 0.0
    for t, seen in enumerate(~np.isnan(y)):
        if seen.any():  # Dropping entries of a Gaussian drops rows and columns of R, not of R⁻¹.
            root = np.linalg.cholesky(R[t][seen][:, seen])
            white = np.linalg.solve(root, np.column_stack([C[t, seen], y[t, seen]]))
            W[t, seen], z[t, seen] = white[:, :-1], white[:, -1]
            constant -= len(root) * LOG_2PI / 2 + np.log(root.diagonal()).sum()
    moves = n - 1, d, d
    A, B = np.broadcast_to(A, moves), np.broadcast_to(B.reshape(Q.shape), moves)
    return StateSpace(A, B, W, z, constant)


def _observations(y: ArrayLike) -> Array:
    """A row for each time, with NaN for whatever is missing."""
    values = tables.as_array("y", y)
    if values.dtype == object and (frame := tables.as_frame(y)) is not None:  # NumPy keeps pd.NA.
        columns = frame.iter_columns() if values.ndim == 2 else [frame]
        nulls = np.column_stack([column.is_null().to_numpy() for column in columns])
        values = np.where(nulls.reshape(values.shape), np.nan, values)
    y = checks.floats("y", values)
    if y.ndim not in (1, 2) or y.size == 0:
        raise ValueError(f"y must be non-empty, with a row for each time, but has shape {y.shape}.")
    y = y.reshape(len(y), -1)
    if np.isinf(y).any():
        row = np.argwhere(np.isinf(y))[0, 0]
        raise ValueError(f"y is infinite at row {row}. Mark a missing entry with NaN.")
    return y


def _matrices(name: str, value: ArrayLike, shape: tuple[int, int], *lengths: int) -> Array:
    """A stack of one matrix for all times, or of one for each of `lengths[0]` times."""
    given = checks.array(name, value)
    if given.ndim == 0 and shape[0] == shape[1]:
        return given * np.eye(shape[0])[None]
    if np.atleast_2d(given).shape == shape:
        return given.reshape(1, *shape)
    if given.shape[1:] == shape and len(given) in lengths:
        return given[: lengths[0]]
    raise ValueError(
        f"{name} must have shape {shape} to match y and the prior, or "
        f"{' or '.join(str((n, *shape)) for n in lengths)} to vary with time, "
        f"but has shape {given.shape}."
    )


def _name(name: str, stack: Array, t: int) -> str:
    return f"{name}[{t}]" if len(stack) > 1 else name


def _root(name: str, Q: Array) -> Array:
    """B with BBᵀ = Q, by way of the correlations, so that each state keeps its own units."""
    Q = checks.symmetric(name, Q)
    if np.linalg.eigvalsh(Q + 1e-12 * np.diag(np.diag(Q)))[0] < -1e-14 * np.abs(Q).max():
        raise ValueError(f"{name} must be positive semi-definite. Check its signs.")
    # After that check, clipping removes only rounding.
    std = np.sqrt(np.diag(Q).clip(0))
    unit = np.where(std > 0, std, np.inf)
    values, vectors = np.linalg.eigh((Q / unit / unit[:, None]).clip(-1, 1))
    return std[:, None] * vectors * np.sqrt(values.clip(0))
