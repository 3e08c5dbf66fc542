"""What the printed operations mean on numbers, vectors and matrices."""

from typing import NamedTuple

import numpy as np
from scipy import linalg, special


class Row(NamedTuple):
    """A transposed vector."""

    vector: np.ndarray


def transposed(a):
    return a.vector if isinstance(a, Row) else Row(a) if np.ndim(a) == 1 else np.transpose(a)


def times(a, b):
    """Juxtaposition: the matrix product, but elementwise between two vectors."""
    if isinstance(a, Row):
        if isinstance(b, Row):
            raise TypeError("two transposed vectors have no product")
        product = a.vector @ b if np.ndim(b) else a.vector * b
        return product if np.ndim(b) == 1 else Row(product)
    if isinstance(b, Row):
        return np.outer(a, b.vector) if np.ndim(a) == 1 else Row(scalar(a) * b.vector)
    if (np.ndim(a), np.ndim(b)) == (1, 2):
        raise TypeError("a vector before a matrix must be transposed, or joined by \\circ")
    return a @ b if np.ndim(a) == 2 and np.ndim(b) else a * b


def scalar(a):
    if np.ndim(a):
        raise TypeError(f"expected a number, not shape {np.shape(a)}")
    return a


def plus(a, b, sign):
    if isinstance(a, Row) and isinstance(b, Row):
        return Row(a.vector + sign * b.vector)
    if np.ndim(a) != np.ndim(b) and 2 in (np.ndim(a), np.ndim(b)):
        raise TypeError("a matrix can be added only to a matrix")
    return a + sign * b


def power(a, p):
    if np.ndim(a) < 2:
        return np.power(np.asarray(a, float), p)
    if p == round(p):
        return np.linalg.matrix_power(a, round(p))
    return linalg.fractional_matrix_power(a, p).real


def differences(f, x, h):
    """∂f/∂x to sixth order: the axes of x come after those of f. A symmetric x stays so."""
    x = np.asarray(x, float)
    symmetric = x.ndim == 2 and x.shape == x.T.shape and np.allclose(x, x.T)
    columns = []
    for e in np.eye(x.size).reshape(-1, *x.shape):
        e = h * ((e + e.T) / 2 if symmetric else e)
        near, middle, far = (np.subtract(f(x + k * e), f(x - k * e)) for k in (1, 2, 3))
        columns.append((45 * near - 9 * middle + far) / (60 * h))
    return np.stack(columns, axis=-1).reshape(np.shape(columns[0]) + x.shape)[()]


def _normal(x, mean, covariance):
    covariance = covariance * np.eye(np.size(x)) if np.ndim(covariance) < 2 else covariance
    r = np.atleast_1d(x - mean)
    squared = r @ np.linalg.solve(covariance, r)
    return np.exp(-squared / 2) / np.sqrt(np.linalg.det(2 * np.pi * covariance))


# Those that take the next item as their argument, with or without brackets.
OPERATORS = {
    "log": np.log, "exp": np.exp, "sin": np.sin, "cos": np.cos, "tanh": np.tanh, "cosh": np.cosh,
    "artanh": np.arctanh, "det": np.linalg.det, "tr": np.trace, "diag": np.diag,
    "sign": lambda x: np.where(x >= 0, 1.0, -1.0), "relu": lambda x: np.maximum(x, 0),
    "sigmoid": special.expit, "sym": lambda a: (a + a.T) / 2, "max": np.maximum, "min": np.minimum,
}  # fmt: skip

DEFAULTS = {
    "pi": np.pi, "e": np.e, "infty": np.inf, "N_pdf": _normal,
    "Gamma": lambda x: special.gamma(x), "psi": lambda x: special.digamma(x),
}  # fmt: skip
