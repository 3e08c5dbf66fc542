"""What the printed operations mean on numbers, vectors and matrices."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg, special

from .limits import limit

Value = Any  # whatever a user binds: a number, an array, a function or a family


class Row(NamedTuple):
    """A transposed vector."""

    vector: np.ndarray


def transposed(a: Value) -> Value:
    return a.vector if isinstance(a, Row) else Row(a) if np.ndim(a) == 1 else np.transpose(a)


def times(a: Value, b: Value) -> Value:
    """Juxtaposition: the matrix product, but elementwise between two vectors."""
    if isinstance(a, Row):
        if isinstance(b, Row):
            raise TypeError("two transposed vectors have no product")
        product = a.vector @ b if np.ndim(b) else a.vector * b
        return product if np.ndim(b) == 1 else Row(product)
    if isinstance(b, Row):
        limit("entries in a computed array", np.size(a) * b.vector.size)
        return np.outer(a, b.vector) if np.ndim(a) == 1 else Row(scalar(a) * b.vector)
    if (np.ndim(a), np.ndim(b)) == (1, 2):
        raise TypeError("a vector before a matrix must be transposed, or joined by \\circ")
    return a @ b if np.ndim(a) == 2 and np.ndim(b) else a * b


def scalar(a: Value) -> Value:
    if np.ndim(a):
        raise TypeError(f"expected a number, not shape {np.shape(a)}")
    return a


def plus(a: Value, b: Value, sign: float) -> Value:
    if isinstance(a, Row) and isinstance(b, Row):
        return Row(a.vector + sign * b.vector)
    if isinstance(a, Row) or isinstance(b, Row):
        raise TypeError("a transposed vector can be added only to another")
    if np.ndim(a) != np.ndim(b) and 2 in (np.ndim(a), np.ndim(b)):
        raise TypeError("a matrix can be added only to a matrix")
    return a + sign * b


def power(a: Value, p: Value) -> Value:
    if isinstance(a, Row):
        return Row(power(a.vector, p))
    if np.ndim(a) < 2:
        return np.power(np.asarray(a, float), p)
    if p == round(p):
        return np.linalg.matrix_power(a, round(p))
    return linalg.fractional_matrix_power(a, p).real


def bars(a: Value) -> Value:
    """|a|: the determinant of a matrix, and otherwise the absolute value."""
    return np.linalg.det(a) if np.ndim(a) == 2 else np.abs(a)


def norm(a: Value, kind: Value = None) -> Value:
    """‖a‖ of a given order, or weighted by a matrix. By default, the root of the sum of squares."""
    a = np.atleast_1d(a.vector if isinstance(a, Row) else a)
    return np.sqrt(a @ kind @ a) if np.ndim(kind) == 2 else np.linalg.norm(a, kind)


def differences(f: Callable[[Value], Value], x: Value, h: float) -> Value:
    """∂f/∂x to sixth order: the axes of x come after those of f. A symmetric x stays so."""
    x = np.asarray(x, float)
    symmetric = x.ndim == 2 and x.shape == x.T.shape and np.allclose(x, x.T)
    columns = []
    for e in np.eye(x.size).reshape(-1, *x.shape):
        e = h * ((e + e.T) / 2 if symmetric else e)
        near, middle, far = (np.subtract(f(x + k * e), f(x - k * e)) for k in (1, 2, 3))
        columns.append((45 * near - 9 * middle + far) / (60 * h))
    return np.stack(columns, axis=-1).reshape(np.shape(columns[0]) + x.shape)[()]


def _normal(x: Value, mean: Value, covariance: Value) -> Value:
    covariance = covariance * np.eye(np.size(x)) if np.ndim(covariance) < 2 else covariance
    r = np.atleast_1d(x - mean)
    squared = r @ np.linalg.solve(covariance, r)
    return np.exp(-squared / 2) / np.sqrt(np.linalg.det(2 * np.pi * covariance))


# Those that take the next item as their argument, with or without brackets.
OPERATORS: dict[str, Callable[..., Value]] = {
    "log": np.log, "exp": np.exp, "sin": np.sin, "cos": np.cos, "tanh": np.tanh, "cosh": np.cosh,
    "artanh": np.arctanh, "det": np.linalg.det, "tr": np.trace, "diag": np.diag,
    "sign": lambda x: np.where(x >= 0, 1.0, -1.0), "relu": lambda x: np.maximum(x, 0),
    "sigmoid": special.expit, "sym": lambda a: (a + a.T) / 2, "tan": np.tan, "sinh": np.sinh,
    "max": lambda *x: np.max(np.broadcast_arrays(*x) if x[1:] else x[0], axis=0),
    "min": lambda *x: np.min(np.broadcast_arrays(*x) if x[1:] else x[0], axis=0),
    "arctan": np.arctan, "arcsin": np.arcsin, "arccos": np.arccos, "erf": special.erf,
    "logit": special.logit, "softmax": special.softmax, "softplus": lambda x: np.logaddexp(0, x),
    "logdet": lambda a: np.log(np.linalg.det(a)),
}  # fmt: skip

DEFAULTS: dict[str, Value] = {
    "pi": np.pi, "e": np.e, "infty": np.inf, "N_pdf": _normal,
    "Gamma": lambda x: special.gamma(x), "psi": lambda x: special.digamma(x),
    "KL": lambda q, p: q.kl(p), "D_KL": lambda q, p: q.kl(p),
    "step": 2e-3, "tolerance": 1e-6, "roughly": 1e-2,
}  # fmt: skip
