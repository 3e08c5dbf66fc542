"""Array operations that write in place: a NumPy line for Python, and its loop for kernels.

All arrays are contiguous, and two of them are either the same or disjoint. Going through these, a
formula allocates nothing when compiled and still runs at NumPy's speed when it is not.
"""

from typing import Any

import numpy as np

from .._types import Array, Function, Indices
from .jit import compiled_as, formula


def _transform(out: Array, f: Function, a: Array) -> None:
    for i in range(out.size):
        out.flat[i] = f(a.flat[i])


@compiled_as(_transform)
def transform(out: Array, f: Function, a: Array) -> None:
    """out ← f(a), element by element."""
    out[...] = f(a)


def _fill(out: Array, f: Function, a: Array, b: Array) -> None:
    for i in range(out.size):
        out.flat[i] = f(a.flat[i], b.flat[i])


@compiled_as(_fill)
def fill(out: Array, f: Function, a: Array, b: Array) -> None:
    """out ← f(a, b), element by element."""
    out[...] = f(a, b)


@formula
def apply(f: Function, a: Array) -> None:
    """a ← f(a)."""
    transform(a, f, a)


@formula
def combine(f: Function, a: Array, b: Array) -> None:
    """a ← f(a, b)."""
    fill(a, f, a, b)


@formula
def copy(out: Array, a: Array) -> None:
    transform(out, identity, a)


def _set_all(out: Array, value: float) -> None:
    for i in range(out.size):
        out.flat[i] = value


@compiled_as(_set_all)
def set_all(out: Array, value: float) -> None:
    out[...] = value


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


def _gather_columns(out: Array, a: Array, rows: Indices) -> None:
    for j in range(len(rows)):
        for i in range(a.shape[1]):
            out[i, j] = a[np.uintp(rows[j]), i]


@compiled_as(_gather_columns)
def gather_columns(out: Array, a: Array, rows: Indices) -> None:
    """Copy the chosen rows of `a` into the columns of `out`."""
    out[: a.shape[1]] = a[rows].T


@formula
def _four_rows(rows: Any, j: int, n: int) -> tuple[Any, Any, Any, Any]:
    """Rows j to j + 3 of the n chosen, or of all for None, the last repeated to fill up.

    A row is so short that a loop's overhead rivals its arithmetic, so a loop takes four.
    """
    p, q, r, s = j, min(j + 1, n - 1), min(j + 2, n - 1), min(j + 3, n - 1)
    if rows is not None:
        p, q, r, s = rows[p], rows[np.uintp(q)], rows[np.uintp(r)], rows[np.uintp(s)]
    return np.uintp(p), np.uintp(q), np.uintp(r), np.uintp(s)


def _row_products(out: Array, f: Function, a: Array, rows: Any, x: Array) -> None:
    for j in range(0, len(out), 4):
        p, q, r, s = _four_rows(rows, j, len(out))
        first = second = third = fourth = 0.0
        for i in range(len(x)):
            first += f(a[p, i]) * x[i]
            second += f(a[q, i]) * x[i]
            third += f(a[r, i]) * x[i]
            fourth += f(a[s, i]) * x[i]
        p, q, r, s = _four_rows(None, j, len(out))
        out[p], out[q], out[r], out[s] = first, second, third, fourth


@compiled_as(_row_products, reorder=True)
def row_products(out: Array, f: Function, a: Array, rows: Any, x: Array) -> None:
    """out ← f(row) · x for the chosen rows of `a`, or for all for None."""
    out[:] = f(a if rows is None else a[rows]) @ x


def _sum_rows(out: Array, f: Function, scales: Array, a: Array, rows: Indices) -> None:
    set_all(out, 0.0)
    for j in range(len(rows)):
        scale, row = scales[j], np.uintp(rows[j])
        if scale != 0.0:  # Most of an SVM's examples have no slope.
            for i in range(len(out)):
                out[i] += scale * f(a[row, i])


@compiled_as(_sum_rows)
def sum_rows(out: Array, f: Function, scales: Array, a: Array, rows: Indices) -> None:
    """out ← a weighted sum of f(row) over the chosen rows of `a`."""
    out[:] = scales @ f(a[rows])


@formula
def exchange(table: Array, rows: Indices, fresh: Array) -> None:
    """Store column j of `fresh` as row rows[j] of `table`, and leave the change in its place."""
    for j in range(len(rows)):
        row = np.uintp(rows[j])
        for i in range(table.shape[1]):
            stored = table[row, i]
            table[row, i] = fresh[i, j]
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
