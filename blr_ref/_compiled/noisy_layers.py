"""The twins of `rl.agents`: a draw of the noisy weights, their derivatives, and an update.

An optimiser's state is a matrix with the rows M, S, U, V. `draw` has the rows EPSILON, NORMALS and
STD, and `sums` a row each for the gradients and the curvatures.
"""

import numpy as np

from .._base.types import Array, Derivatives, Function, Indices
from ..rl.agents import IndependentNoisyNet, NaturalNoisyNet, VadamNoisyNet
from .cache import jitable
from .noise import draw_normal
from .stepping import Numbers, elementwise, is_sane

M, S, U, V = range(4)  # mean, precision, momentum and squares
EPSILON, NORMALS, STD = range(3)
CONSTANTS = "beta1", "beta2", "eps", "n_examples"  # what the agents' optimisers read from `self`
_LARGEST = np.finfo(float).max
_normals = jitable(draw_normal, inline=False)


def drawing(agent: type) -> Function:
    """`noise` and `weights`, into w, whose length (width + 1)(width + 2) is even."""
    independent = issubclass(agent, IndependentNoisyNet)
    natural, shaken = agent is NaturalNoisyNet, agent is VadamNoisyNet

    def draw_weights(
        position: np.uint64, layers: Indices, state: Array, shake: float, draw: Array, w: Array
    ) -> np.uint64:
        epsilon, z, std = draw[EPSILON], draw[NORMALS], draw[STD]
        mu, sigma = state[M], std if natural else state[M, len(w) :]
        if independent:
            position = _normals(position, epsilon[: len(w)])
        else:  # `factorised`
            for k in range(1, len(layers)):
                n, m, start = layers[k, 0], layers[k, 1], layers[k, 2] - layers[1, 2]
                f = z[: n + m + (n + m) % 2]
                position = _normals(position, f)
                for i in range(len(f)):
                    f[i] = np.copysign(np.sqrt(abs(f[i])), f[i])
                outgoing = f[n : n + m]
                for i in range(n + 1):
                    row, incoming = epsilon[start + i * m :], f[i] if i < n else 1.0
                    for j in range(m):
                        row[j] = incoming * outgoing[j]
        if shaken:
            position, m = _normals(position, z), state[M]
            for i in range(len(z)):
                z[i] = m[i] + shake * z[i] * std[i]
            mu, sigma = z, z[len(w) :]
        for i in range(len(w)):
            w[i] = mu[i] + sigma[i] * epsilon[i]
        return position

    return jitable(draw_weights, inline=False)


def adding(agent: type) -> Function:
    """`derivatives`, added to `sums`."""
    natural, entropy = agent is NaturalNoisyNet, agent is IndependentNoisyNet

    def add_derivatives(state: Array, draw: Array, g: Array, sums: Array) -> None:
        n, epsilon, first, second = np.uint64(len(g)), draw[EPSILON], sums[0], sums[1]
        for i in range(n):
            first[i] += g[i]
            second[i] += state[S, i] * draw[STD, i] * epsilon[i] * g[i] if natural else g[i] * g[i]
            if not natural:  # ∂ℓ/∂σ
                slope = epsilon[i] * g[i] - 1.0 / state[M, n + i] if entropy else epsilon[i] * g[i]
                first[n + i] += slope
                second[n + i] += slope * slope

    return jitable(add_derivatives, inline=False)


def updating(optimiser: type, State: type) -> Function:
    """The optimiser's own `update`, from one state into another. It empties `sums`."""
    coordinate = elementwise(optimiser, State, CONSTANTS, False)

    def update(c: Numbers, numbers: Numbers, old: Array, sums: Array, new: Array) -> bool:
        t, rho, delta, share = numbers
        valid = True
        for i in range(old.shape[1]):
            data = Derivatives(share * sums[0, i], share * sums[1, i])
            prior = Derivatives(delta * old[M, i], delta)  # type: ignore[arg-type]
            state = coordinate(c, t, (old[M, i], old[S, i], old[U, i], old[V, i]), data, prior, rho)
            new[M, i], new[S, i], new[U, i], new[V, i] = state
            sums[0, i] = sums[1, i] = 0.0
            valid &= is_sane(state[0], state[1], _LARGEST)
        return valid

    return jitable(update, inline=False)
