"""The twins of `rl.agents`: a draw of the noisy weights, their derivatives, and an update.

An optimiser's state is a matrix with the rows M, S, U, V. `draw` has the rows EPSILON, NORMALS and
STD, and `sums` a row each for the gradients and the curvatures.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from .._base.types import Array, Derivatives, Function, Indices
from ..algorithms.optimisers.adam import AdamState
from ..algorithms.optimisers.ivon import IVON, IVONState
from ..rl.agents import IndependentNoisyNet, NaturalNoisyNet, VadamNoisyNet
from .cache import jitable
from .formulas import method
from .noise import draw_normal

M, S, U, V = range(4)  # mean, precision, momentum and squares
EPSILON, NORMALS, STD = range(3)
_TINY = 1e-150


class Constants(NamedTuple):
    """The `self` of an optimiser's `update`."""

    beta1: float
    beta2: float
    eps: float
    n_examples: float


_normals = jitable(draw_normal, inline=False)


@jitable
def _factorised(position: np.uint64, layers: Indices, spare: Array, epsilon: Array) -> np.uint64:
    for k in range(1, len(layers)):
        n, m, start = layers[k, 0], layers[k, 1], layers[k, 2] - layers[1, 2]
        f = spare[: n + m + (n + m) % 2]
        position = _normals(position, f)
        for i in range(len(f)):
            f[i] = np.copysign(np.sqrt(abs(f[i])), f[i])
        outgoing = f[n : n + m]
        for i in range(n + 1):
            row, incoming = epsilon[start + i * m :], f[i] if i < n else 1.0
            for j in range(m):
                row[j] = incoming * outgoing[j]
    return position


def drawing(agent: type) -> Function:
    """`noise` and `weights`, into w, whose length (width + 1)(width + 2) is even."""
    independent = issubclass(agent, IndependentNoisyNet)
    natural, shaken = agent is NaturalNoisyNet, agent is VadamNoisyNet

    def draw_weights(
        position: np.uint64, layers: Indices, state: Array, shake: float, draw: Array, w: Array
    ) -> np.uint64:
        n, epsilon, z, std = len(w), draw[EPSILON], draw[NORMALS], draw[STD]
        mu, sigma = state[M], std if natural else state[M, n:]
        if independent:
            position = _normals(position, epsilon[:n])
        else:
            position = _factorised(position, layers, z, epsilon)
        if shaken:
            position, m = _normals(position, z), state[M]
            for i in range(len(z)):
                z[i] = m[i] + shake * z[i] * std[i]
            mu, sigma = z, z[n:]
        for i in range(n):
            w[i] = mu[i] + sigma[i] * epsilon[i]
        return position

    return jitable(draw_weights, inline=False)


@partial(jitable, inline=False)
def add_with_squares(g: Array, sums: Array) -> None:
    first, second = sums[0], sums[1]
    for i in range(len(g)):
        first[i] += g[i]
        second[i] += g[i] * g[i]


def adding(agent: type) -> Function:
    """`derivatives`, added to `sums`."""
    natural, entropy = agent is NaturalNoisyNet, agent is IndependentNoisyNet

    def add_derivatives(state: Array, draw: Array, g: Array, sums: Array) -> None:
        n, epsilon, first, second = len(g), draw[EPSILON], sums[0], sums[1]
        if natural:
            s, std = state[S], draw[STD]
            for i in range(n):
                first[i] += g[i]
                second[i] += s[i] * std[i] * epsilon[i] * g[i]
        else:
            add_with_squares(g, sums)
            sigma, first, second = state[M, n:], first[n:], second[n:]
            for i in range(n):
                slope = epsilon[i] * g[i] - 1.0 / sigma[i] if entropy else epsilon[i] * g[i]
                first[i] += slope
                second[i] += slope * slope

    return jitable(add_derivatives)


def updating(optimiser: type) -> Function:
    """The optimiser's own `update`, from one state into another. It empties `sums`."""
    body = method(optimiser, "update", ("arcp",))

    def of_ivon(c: Constants, t: float, old: tuple, rest: tuple) -> tuple:
        new = body(c, IVONState(t, old[M], old[S], old[U]), *rest)  # type: ignore[arg-type]
        return new.mean, new.precision, new.momentum, 0.0

    def of_adam(c: Constants, t: float, old: tuple, rest: tuple) -> tuple:
        new = body(c, AdamState(t, old[M], old[S], old[U], old[V]), *rest)  # type: ignore[arg-type]
        return new.mean, new.precision, new.momentum, new.squares

    one = jitable(of_ivon if optimiser is IVON else of_adam)

    def update(
        c: Constants, numbers: tuple[float, ...], old: Array, sums: Array, new: Array
    ) -> bool:
        t, rho, delta, share = numbers
        valid = True
        for i in range(old.shape[1]):
            data = Derivatives(share * sums[0, i], share * sums[1, i])
            prior = Derivatives(delta * old[M, i], delta)  # type: ignore[arg-type]
            m, s, u, v = one(c, t, (old[M, i], old[S, i], old[U, i], old[V, i]), (data, prior, rho))
            # A dead unit's state decays for ever, and subnormal products are a hundredfold slower.
            new[M, i], new[S, i] = 0.0 if abs(m) < _TINY else m, s
            new[U, i], new[V, i] = 0.0 if abs(u) < _TINY else u, 0.0 if v < _TINY * _TINY else v
            valid &= (abs(m) < np.inf) & (s > 0.0) & (s < np.inf)
        flat = sums.reshape(sums.size)
        for i in range(len(flat)):
            flat[i] = 0.0
        return valid

    return jitable(update, inline=False)
