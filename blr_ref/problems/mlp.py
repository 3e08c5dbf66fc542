"""The multilayer perceptron, and backpropagation (Rumelhart, Hinton & Williams 1986).

Examples are rows. Layer k turns its inputs A[k] into Z[k], and D[k] is ∂ℓ/∂Z[k].

    forward     Z[k] = A[k] W + b,    A[k + 1] = σ(Z[k]),    f = the last Z
    backward    D[k − 1] = (D[k] Wᵀ) ∘ σ′(Z[k − 1]),    ∂ℓ/∂W = A[k]ᵀ D[k],    ∂ℓ/∂b = Σ D[k]
"""

from itertools import pairwise

import numpy as np

from .._base import checks
from .._base.types import Array, Seed
from .layered import Layered
from .model import Tape


class MLP(Layered, keeps_shortcuts=True):
    """A fully connected network with a linear last layer.

    θ holds the layers in order: for each, its (inputs × units) weights row by row, then its biases.

    Parameters
    ----------
    sizes : sequence of int
        The widths, from the inputs to the outputs.
    activation : "tanh", "relu", or your own
        Your own is any object with the methods value(z) and slope(z, a), where a = value(z).

    Attributes
    ----------
    sizes, activation : as given
    n_params : the length of θ

    Examples
    --------
    >>> model = MLP([2, 16, 1])
    >>> model.n_params, model(model.init(0), np.ones((5, 2))).shape
    (65, (5,))
    """

    def layers(self, theta: Array) -> list[tuple[Array, Array]]:
        """The weights W and biases b of each layer, as views of θ."""
        layers, start = [], 0
        for n, m in pairwise(self.sizes):
            block = theta[start : start + (n + 1) * m].reshape(n + 1, m)
            layers.append((block[:n], block[n]))
            start += block.size
        return layers

    def forward(self, theta: Array, X: Array) -> tuple[Array, Tape]:
        layers, Z, A = self.layers(theta), [], [X]
        for W, b in layers[:-1]:
            Z.append(A[-1] @ W + b)
            A.append(self.sigma.value(Z[-1]))
        W, b = layers[-1]
        f = A[-1] @ W + b
        return f[:, 0] if self.sizes[-1] == 1 else f, (layers, Z, A)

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

    def init(self, rng: Seed, *, scale: float = 1.0, hidden_biases: bool = False) -> Array:
        """Draw a starting θ: `scale` times weights of variance 2/(inputs + units) (Glorot).

        Biases are zero, unless `hidden_biases` draws those of hidden units like their weights.
        """
        rng, theta = checks.generator(rng), np.zeros(self.n_params)
        scale, layers = checks.positive("scale", scale), self.layers(theta)
        for k, (W, b) in enumerate(layers, 1):
            std = scale * np.sqrt(2 / sum(W.shape))
            W[:] = rng.normal(0, std, W.shape)
            if hidden_biases and k < len(layers):
                b[:] = rng.normal(0, std, b.shape)
        return theta
