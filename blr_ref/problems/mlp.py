"""The multilayer perceptron, and backpropagation (Rumelhart, Hinton & Williams 1986).

Examples are rows. Layer k turns its inputs A[k] into Z[k], and D[k] is ∂ℓ/∂Z[k].

    forward     Z[k] = A[k] W + b,    A[k + 1] = σ(Z[k]),    f = the last Z
    backward    D[k − 1] = (D[k] Wᵀ) ∘ σ′(Z[k − 1]),    ∂ℓ/∂W = A[k]ᵀ D[k],    ∂ℓ/∂b = Σ D[k]
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._base import checks
from .._base.levels import model_inputs
from .._base.types import Array, Seed
from .activations import ACTIVATIONS, Activation
from .curvature import blocks, sandwich
from .model import Model, Tape
from .shapes import trial


class MLP(Model):
    """A fully connected network with a linear last layer.

    θ holds the layers in order: for each, its (inputs × units) weights row by row, then its biases.

    Parameters
    ----------
    sizes : sequence of int
        The widths, from the inputs to the outputs.
    activation : "tanh", "relu", or your own
        Your own is any object with the methods value(z) and slope(z, a), where a = value(z).

    Examples
    --------
    >>> model = MLP([2, 16, 1])
    >>> model.n_params, model(model.init(0), np.ones((5, 2))).shape
    (65, (5,))
    """

    _sizes: tuple[int, ...] = ()  # for a subclass that sets up its own parameters
    _activation: str | Activation = "tanh"

    def __init__(self, sizes: Sequence[int], *, activation: str | Activation = "tanh") -> None:
        if np.ndim(sizes) != 1 or len(sizes) < 2:
            raise ValueError(
                f"sizes must list the inputs, any hidden layers and the outputs, as in [2, 16, 1], "
                f"not {sizes!r}."
            )
        self._sizes = tuple(checks.count("each of sizes", size) for size in sizes)
        self._activation, self.sigma = activation, _as_activation(activation)
        self.n_params = sum((n + 1) * m for n, m in pairwise(self._sizes))
        self.has_kinks = len(sizes) > 2 and getattr(self.sigma, "has_kinks", False)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({list(self.sizes)}, activation={self.activation!r})"

    def layers(self, theta: Array) -> list[tuple[Array, Array]]:
        """The weights W and biases b of each layer, as views of θ."""
        layers, start = [], 0
        for n, m in pairwise(self._sizes):
            block = theta[start : (start := start + (n + 1) * m)].reshape(n + 1, m)
            layers.append((block[:n], block[n]))
        return layers

    def forward(self, theta: Array, X: Array) -> tuple[Array, Tape]:
        *hidden, last = layers = self.layers(theta)
        Z, A = [], [X]
        for W, b in hidden:
            Z.append(A[-1] @ W + b)
            A.append(self.sigma.value(Z[-1]))
        f = A[-1] @ last[0] + last[1]
        return f[:, 0] if self._sizes[-1] == 1 else f, (layers, Z, A)

    def backpropagate(self, tape: Tape, slopes: Array) -> list[Array]:
        """D for every layer, from the last one's."""
        layers, Z, A = tape
        D = [slopes]
        for k in range(len(layers) - 1, 0, -1):
            W, _ = layers[k]
            D.insert(0, D[0].dot(W.T) * self.sigma.slope(Z[k - 1], A[k]))
        return D

    def backward(self, theta: Array, tape: Tape, slopes: Array) -> Array:
        _, _, A = tape
        gradient = []
        for a, D in zip(A, self.backpropagate(tape, slopes.reshape(len(slopes), -1)), strict=True):
            gradient += [(a.T @ D).ravel(), D.sum(axis=0)]  # ∂ℓ/∂W and ∂ℓ/∂b
        return np.concatenate(gradient)

    # The next two give what `Model` would derive from the two passes, but sooner.

    def jacobian(self, theta: Array, X: Array) -> Array:
        """Backpropagate a slope of 1 from each output at once, and do not sum over examples."""
        (_, tape), n, K = self.forward(theta, X), len(X), self._sizes[-1]
        ones, parts = np.broadcast_to(np.eye(K)[:, None], (K, n, K)), []
        for a, D in zip(tape[2], self.backpropagate(tape, ones), strict=True):
            parts += [np.einsum("ni,knj->nkij", a, D).reshape(n, K, -1), D.swapaxes(0, 1)]
        return np.concatenate(parts, axis=2)

    def bending(self, theta: Array, X: Array, slopes: Array, ndim: int) -> Array:
        """f bends twice at a hidden unit: by σ″, and as a multiplies its outgoing weights."""
        if not hasattr(self.sigma, "bend"):
            return super().bending(theta, X, slopes, ndim)
        _, tape = self.forward(theta, X)
        (layers, Z, A), D = tape, self.backpropagate(tape, slopes.reshape(len(X), -1))
        G = np.zeros(theta.shape * ndim)
        for k in range(1, len(layers)):
            W, below = layers[k][0], MLP(self._sizes[: k + 1], activation=self.sigma)
            before, outgoing = slice(below.n_params), slice(below.n_params, below.n_params + W.size)
            for rows in blocks(len(X), len(W) * below.n_params):
                z, a, d = Z[k - 1][rows], A[k][rows], D[k][rows]
                dz = below.jacobian(theta[before], X[rows])
                G[(before,) * ndim] += sandwich(dz, (d @ W.T) * self.sigma.bend(z, a), ndim)
                if ndim == 2:  # The products reach no diagonal entry.
                    da = np.asarray(self.sigma.slope(z, a))[..., None] * dz
                    mixed = np.tensordot(d, da, (0, 0)).swapaxes(0, 1).reshape(W.size, -1)
                    G[outgoing, before] += mixed
                    G[before, outgoing] += mixed.T
        return G

    @property
    def sizes(self) -> tuple[int, ...]:
        return self._sizes

    @property
    def activation(self) -> str | Activation:
        return self._activation

    @property
    def is_weight(self) -> NDArray[np.bool_]:
        """Which entries of θ are weights, not biases. Times δ, it is weight decay as a prior."""
        return np.concatenate([np.arange((n + 1) * m) < n * m for n, m in pairwise(self._sizes)])

    def init(self, rng: Seed, *, scale: float = 1.0, hidden_biases: bool = False) -> Array:
        """Draw a starting θ with weights of variance scale² · 2/(inputs + units) (Glorot).

        Biases are zero, unless `hidden_biases` draws those of hidden units like their weights.
        """
        if not self._sizes:
            return super().init(rng)
        rng, theta = checks.generator(rng), np.zeros(self.n_params)
        scale, layers = checks.positive("scale", scale), self.layers(theta)
        for k, (W, b) in enumerate(layers, 1):
            std = scale * np.sqrt(2 / sum(W.shape))
            W[:] = rng.normal(0, std, W.shape)
            if hidden_biases and k < len(layers):
                b[:] = rng.normal(0, std, b.shape)
        return theta

    def inputs(self, X: ArrayLike) -> Array:
        if not self._sizes:
            return super().inputs(X)
        (X, coding), n = model_inputs(X, alone=True), self._sizes[0]
        if X.ndim == 1 and n == 1:
            X = X[:, None]
        if X.ndim != 2 or X.shape[1] != n or len(X) == 0:
            raise ValueError(
                f"X must have one row for each example and {n} columns, to match the model's "
                f"inputs, but has shape {X.shape}.{coding.described() if coding else ''}"
            )
        return X


def has_hidden_units(model: Model) -> bool:
    return isinstance(model, MLP) and len(model.sizes) > 2


def _as_activation(activation: str | Activation) -> Activation:
    if isinstance(activation, str):
        return ACTIVATIONS[checks.choice("activation", activation, ACTIVATIONS)]
    checks.not_a_class("activation", activation)
    wanted = "'tanh', 'relu', or an object with the methods value(z) and slope(z, a)"
    checks.instance("activation", activation, Activation, wanted)
    z = np.linspace(-1.0, 1.0, 6).reshape(2, 3)
    a = trial(activation, "value", [z.shape], z=z)
    for name in ("slope", "bend") if hasattr(activation, "bend") else ("slope",):
        trial(activation, name, [z.shape, ()], z=z, a=a)
    return activation
