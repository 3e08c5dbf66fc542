"""Problem set 4. Replace each `raise`, then run `python check.py`."""

import numpy as np
from scipy.special import expit

import blr_ref as blr

EPS = 0.01


def normalise(Z):
    """Given: each row over its root mean square."""
    return Z / np.sqrt((Z**2).mean(axis=1, keepdims=True) + EPS)


def normalise_backward(Z, D):
    """C1. ∂ℓ/∂Z, from D = ∂ℓ/∂normalise(Z)."""
    raise NotImplementedError("normalise_backward")


def gate(N, V):
    """Given: each unit is scaled by a gate that reads all the units."""
    return N * expit(N @ V)


def gate_backward(N, V, D):
    """C2. The pair ∂ℓ/∂N and ∂ℓ/∂V, from D = ∂ℓ/∂gate(N, V)."""
    raise NotImplementedError("gate_backward")


class Gated(blr.Model):
    """f = gate(normalise(XW + b), V) w. θ holds W, b, V and w in turn, each row by row."""

    def __init__(self, n_features, width):
        self.shapes = [(n_features, width), (width,), (width, width), (width,)]
        self.n_params = (n_features + width + 2) * width

    def unpack(self, theta):
        pieces = np.split(theta, np.cumsum([np.prod(shape) for shape in self.shapes[:-1]]))
        return [piece.reshape(shape) for piece, shape in zip(pieces, self.shapes, strict=True)]

    def forward(self, theta, X):
        W, b, V, w = self.unpack(theta)
        Z = X @ W + b
        N = normalise(Z)
        H = gate(N, V)
        return H @ w, (X, Z, N, H)

    def backward(self, theta, tape, slopes):
        """C3. ∂ℓ/∂θ, a flat vector, from slopes = ∂ℓ/∂f of shape (n,)."""
        raise NotImplementedError("backward")
