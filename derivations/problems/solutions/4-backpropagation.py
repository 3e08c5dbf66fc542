"""A solution to problem set 4."""

import numpy as np
from scipy.special import expit

import blr_ref as blr

EPS = 0.01


def normalise(Z):
    """Given: each row over its root mean square."""
    return Z / np.sqrt((Z**2).mean(axis=1, keepdims=True) + EPS)


def normalise_backward(Z, D):
    """C1. ∂ℓ/∂Z, from D = ∂ℓ/∂normalise(Z)."""
    N, r = normalise(Z), np.sqrt((Z**2).mean(axis=1, keepdims=True) + EPS)
    return (D - N * (D * N).mean(axis=1, keepdims=True)) / r


def gate(N, V):
    """Given: each unit is scaled by a gate that reads all the units."""
    return N * expit(N @ V)


def gate_backward(N, V, D):
    """C2. The pair ∂ℓ/∂N and ∂ℓ/∂V, from D = ∂ℓ/∂gate(N, V)."""
    G = expit(N @ V)
    E = D * N * G * (1 - G)
    return D * G + E @ V.T, N.T @ E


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
        (X, Z, N, H), (_, _, V, w) = tape, self.unpack(theta)
        dN, dV = gate_backward(N, V, np.outer(slopes, w))
        dZ = normalise_backward(Z, dN)
        return np.concatenate([(X.T @ dZ).ravel(), dZ.sum(axis=0), dV.ravel(), slopes @ H])
