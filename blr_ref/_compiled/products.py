"""Products of small matrices, on which BLAS spends as long in copying as in multiplying.

Each inner loop runs along several rows at once, so that it is vectorised and loads little. Indices
are unsigned, as a signed one may count from the end and would need a branch.
"""

from functools import partial

from numpy import uint64 as u

from .._base.types import Array
from .cache import jitable


@partial(jitable, inline=False)
def combine_rows(w: Array, down: int, across: int, B: Array, C: Array) -> None:
    """C[:-1] ← W B, where Wᵢₖ = w[i·down + k·across]. Rows come in pairs, so C[-1] is spare."""
    m, n, width = len(C) - 1, len(B), B.shape[1]
    for i in range(0, m, 2):
        x, y, upper, lower = u(i), u(i + 1), i * down, min(i + 1, m - 1) * down
        for j in range(width):
            C[x, j] = C[y, j] = 0.0
        for k in range(n & 3):
            a, e = w[u(upper + k * across)], w[u(lower + k * across)]
            for j in range(width):
                C[x, j], C[y, j] = C[x, j] + a * B[u(k), j], C[y, j] + e * B[u(k), j]
        for k in range(n & 3, n, 4):
            a, b, c, d = _weights(w, upper + k * across, across)
            e, f, g, h = _weights(w, lower + k * across, across)
            for j in range(width):
                P, Q, R, S = B[u(k), j], B[u(k + 1), j], B[u(k + 2), j], B[u(k + 3), j]
                C[x, j] = C[x, j] + a * P + b * Q + c * R + d * S
                C[y, j] = C[y, j] + e * P + f * Q + g * R + h * S


@jitable
def _weights(w: Array, at: int, step: int) -> tuple[float, ...]:
    return w[u(at)], w[u(at + step)], w[u(at + 2 * step)], w[u(at + 3 * step)]


@partial(jitable, inline=False, fastmath=("reassoc",))
def dot_rows(A: Array, B: Array, C: Array) -> None:
    """C ← A Bᵀ, for rows whose length is a multiple of 8."""
    last = len(A) - 1
    for i in range(0, len(A), 4):
        p, q, r, s = u(i), u(min(i + 1, last)), u(min(i + 2, last)), u(min(i + 3, last))
        for k in range(len(B)):
            a = b = c = d = 0.0
            for j in range(A.shape[1] & -8):
                a, b = a + A[p, j] * B[k, j], b + A[q, j] * B[k, j]
                c, d = c + A[r, j] * B[k, j], d + A[s, j] * B[k, j]
            C[p, k], C[q, k], C[r, k], C[s, k] = a, b, c, d
