"""Array operations that write in place: a NumPy line for Python, and its loop for kernels.

All arrays are contiguous. Going through these, a formula allocates nothing when compiled and
still runs at NumPy's speed when it is not.
"""

from typing import Any

import numpy as np

from .._types import Array, Function, Indices
from .jit import compiled_as, formula


def _apply(f: Function, a: Array) -> None:
    for i in range(a.size):
        a.flat[i] = f(a.flat[i])


@compiled_as(_apply)
def apply(f: Function, a: Array) -> None:
    """a ← f(a), element by element."""
    a[...] = f(a)


def _combine(f: Function, a: Array, b: Array) -> None:
    for i in range(a.size):
        a.flat[i] = f(a.flat[i], b.flat[i])


@compiled_as(_combine)
def combine(f: Function, a: Array, b: Array) -> None:
    """a ← f(a, b), element by element."""
    a[...] = f(a, b)


def _fill(out: Array, f: Function, a: Array, b: Array) -> None:
    for i in range(out.size):
        out.flat[i] = f(a.flat[i], b.flat[i])


@compiled_as(_fill)
def fill(out: Array, f: Function, a: Array, b: Array) -> None:
    """out ← f(a, b), element by element."""
    out[...] = f(a, b)


def _set_all(out: Array, value: float) -> None:
    for i in range(out.size):
        out.flat[i] = value


@compiled_as(_set_all)
def set_all(out: Array, value: float) -> None:
    out[...] = value


def _copy(out: Array, a: Array) -> None:
    for i in range(out.size):
        out.flat[i] = a.flat[i]


@compiled_as(_copy)
def copy(out: Array, a: Array) -> None:
    out[...] = a


def _add_scaled(out: Array, scale: float, a: Array) -> None:
    for i in range(out.size):
        out.flat[i] += scale * a.flat[i]


@compiled_as(_add_scaled)
def add_scaled(out: Array, scale: float, a: Array) -> None:
    """out ← out + scale · a, for arrays of one size."""
    out += scale * a.reshape(out.shape)


def _scale_columns(a: Array, scales: Array) -> None:
    for i in range(a.shape[0]):
        for j in range(a.shape[1]):
            a[i, j] *= scales[j]


@compiled_as(_scale_columns)
def scale_columns(a: Array, scales: Array) -> None:
    a *= scales


def _scale_rows(out: Array, scales: Array, a: Array) -> None:
    for i in range(a.shape[0]):
        scale = scales[i]
        for j in range(a.shape[1]):
            out[i, j] = scale * a[i, j]


@compiled_as(_scale_rows)
def scale_rows(out: Array, scales: Array, a: Array) -> None:
    out[...] = scales[:, None] * a


def _gather_columns(out: Array, a: Array, rows: Indices) -> None:
    for j in range(len(rows)):
        for i in range(a.shape[1]):
            out[i, j] = a[rows[j], i]


@compiled_as(_gather_columns)
def gather_columns(out: Array, a: Array, rows: Indices) -> None:
    """Copy the chosen rows of `a` into the columns of `out`."""
    out[: a.shape[1]] = a[rows].T


@formula
def _four_rows(rows: Any, j: int, n: int) -> tuple[Any, Any, Any, Any]:
    """Rows j to j + 3 of the n chosen, the last repeated to fill up.

    A row is so short that a loop's overhead exceeds its arithmetic, so the next two take four.
    """
    p, q, r, s = j, min(j + 1, n - 1), min(j + 2, n - 1), min(j + 3, n - 1)
    if rows is not None:
        p, q, r, s = rows[p], rows[q], rows[r], rows[s]
    return np.uint64(p), np.uint64(q), np.uint64(r), np.uint64(s)


def _row_products(out: Array, a: Array, rows: Indices, x: Array) -> None:
    n = len(rows)
    for j in range(0, n, 4):
        p, q, r, s = _four_rows(rows, j, n)
        first = second = third = fourth = 0.0
        for i in range(len(x)):
            first += a[p, i] * x[i]
            second += a[q, i] * x[i]
            third += a[r, i] * x[i]
            fourth += a[s, i] * x[i]
        p, q, r, s = _four_rows(None, j, n)
        out[p], out[q], out[r], out[s] = first, second, third, fourth


@compiled_as(_row_products, reorder=True)
def row_products(out: Array, a: Array, rows: Indices, x: Array) -> None:
    out[:] = a[rows] @ x


def _add_rows(out: Array, f: Function, scales: Array, a: Array, rows: Any) -> None:
    n = len(scales)
    for j in range(0, n, 4):
        p, q, r, s = _four_rows(None, j, n)
        w, x = scales[p], scales[q] if j + 1 < n else 0.0
        y, z = scales[r] if j + 2 < n else 0.0, scales[s] if j + 3 < n else 0.0
        if abs(w) + abs(x) + abs(y) + abs(z) != 0.0:  # Most of an SVM's examples have no slope.
            p, q, r, s = _four_rows(rows, j, n)
            for i in range(len(out)):
                out[i] += (w * f(a[p, i]) + x * f(a[q, i])) + (y * f(a[r, i]) + z * f(a[s, i]))


@compiled_as(_add_rows)
def add_rows(out: Array, f: Function, scales: Array, a: Array, rows: Any) -> None:
    """Add a weighted sum of f(row) over the chosen rows of `a`, or over all for None."""
    out += scales @ f(a if rows is None else a[rows])


@formula
def exchange(table: Array, rows: Indices, fresh: Array) -> None:
    """Store column j of `fresh` as row rows[j] of `table`, and leave the change in its place."""
    for j in range(len(rows)):
        for i in range(table.shape[1]):
            stored = table[rows[j], i]
            table[rows[j], i] = fresh[i, j]
            fresh[i, j] -= stored


@formula
def identity(a: Any) -> Any:
    return a


@formula
def square(a: Any) -> Any:
    return a * a


@formula
def plus(a: Any, b: Any) -> Any:
    return a + b


@formula
def times(a: Any, b: Any) -> Any:
    return a * b
