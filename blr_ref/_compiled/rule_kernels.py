"""`natural_gradient` and `step` for a Gaussian, each as one kernel. `rule` calls them.

A dense precision is S = UᵀU. Each kernel returns whether its results are valid.
"""

import numpy as np

from .._base.types import Array, Function
from ..rule.steps import descend
from .arrays import borrowed
from .cache import jitable
from .linear import linear_average

_descend: Function = jitable(descend)


def gradient(likelihood: type, fisher: bool, ndim: int, dense: bool) -> Function:
    add_data = jitable(linear_average(likelihood, fisher, ndim, True), inline=False)
    color = _color_by_root if dense else _color_by_precision

    def fill(
        tiles: Array, m0: Array, s0: Array, m: Array, U: Array, thetas: Array, out: Array
    ) -> bool:
        """`thetas` arrives as noise. The prior's mean and precision have one entry, or d."""
        n, d = thetas.shape
        color(U, thetas)
        g, weights, G = out[:d], np.empty(n), np.empty(d * d if ndim == 2 else d)
        for j in range(d):
            g[j] = 0.0
        for j in range(len(G)):
            G[j] = 0.0
        for k in range(n):
            weights[k] = 1 / n
            for j in range(d):
                thetas[k, j] += m[j]
                g[j] += thetas[k, j]
        for j in range(d):
            s = s0[min(j, len(s0) - 1)]
            g[j], G[j * (d + 1) if ndim == 2 else j] = s * (g[j] / n - m0[min(j, len(m0) - 1)]), s
        if ndim == 2:
            add_data(tiles, thetas, weights, g, G.reshape(d, d))
        else:
            add_data(tiles, thetas, weights, g, G)
        at = d
        for i in range(d if ndim else 0):  # the chain rule
            for j in range(i if ndim == 2 else 0):
                out[at] = G[i * d + j]
                g[i] -= out[at] * m[j]
                g[j] -= out[at] * m[i]
                at += 1
            out[at] = G[i * (d + 1) if ndim == 2 else i] / 2
            g[i] -= 2 * out[at] * m[i]
            at += 1
        return _is_finite(out)

    return fill


def diagonal_step() -> Function:
    def fill(m: Array, s: Array, n: Array, rho: float, tau: float, mean: Array, new: Array) -> bool:
        positive = True
        for i in range(len(m)):
            new[i] = -2 * _descend(-s[i] / 2, n[len(m) + i], tau * s[i] / 2, rho)
            mean[i] = _descend(s[i] * m[i], n[i], -tau * (s[i] * m[i]), rho) / new[i]
            positive &= 0 < new[i] < np.inf
        return positive and _is_finite(mean)

    return fill


def full_step() -> Function:
    def fill(
        m: Array, S: Array, n: Array, rho: float, tau: float, mean: Array, new: Array, U: Array
    ) -> bool:
        U, d, at = borrowed(U), len(m), len(m)
        for i in range(d):
            lam = 0.0
            for j in range(d):
                lam += S[i, j] * m[j]
            mean[i] = _descend(lam, n[i], -tau * lam, rho)
            for j in range(i + 1):
                share = -0.5 if i == j else -1.0
                lam = share * S[i, j]
                U[i, j] = 0.0
                U[j, i] = new[i, j] = new[j, i] = _descend(lam, n[at], -tau * lam, rho) / share
                at += 1
        for i in range(d):  # Cholesky's factorisation, and with it the solve by Uᵀ
            if not 0 < U[i, i] < np.inf:
                return False
            row, scale = U[i], 1 / np.sqrt(U[i, i])
            mean[i] *= scale
            for j in range(i, d):
                row[j] *= scale
            for k in range(i + 1, d):
                mean[k] -= row[k] * mean[i]
                _subtract(row[k], row[k:], U[k][k:])
        for i in range(d - 1, -1, -1):
            total = mean[i]
            for j in range(d - 1, i, -1):
                total -= U[i, j] * mean[j]
            mean[i] = total / U[i, i]
        return _is_finite(mean)

    return fill


@jitable
def _color_by_precision(s: Array, noise: Array) -> None:
    for j in range(len(s)):
        std = 1 / np.sqrt(s[j])
        for k in range(len(noise)):
            noise[k, j] *= std


@jitable
def _color_by_root(U: Array, noise: Array) -> None:
    """Solve Ux = ε for every sample at once."""
    n, d = noise.shape
    x = np.empty((d, n))
    for i in range(d - 1, -1, -1):
        row, scale = x[i], 1 / U[i, i]
        for k in range(n):
            row[k] = noise[k, i]
        for j in range(i + 1, d):
            u = U[i, j]
            for k in range(n):
                row[k] -= u * x[j, k]
        for k in range(n):
            noise[k, i] = row[k] = row[k] * scale


@jitable
def _subtract(times: float, x: Array, out: Array) -> None:
    for i in range(len(x)):
        out[i] -= times * x[i]


@jitable
def _is_finite(values: Array) -> bool:
    finite = True
    for i in range(len(values)):
        finite &= abs(values[i]) < np.inf
    return finite
