"""The global minimum of MSE/2 + λ Σ|a||w| over ReLU networks of any width, on a line.

Kinks at the data suffice, so this is a lasso. Its dual asks for the shortest vector of fitted
values that meets linear inequalities, which non-negative least squares finds exactly.
"""

import numpy as np
from scipy.optimize import nnls

from blr_ref import MLP
from blr_ref._base.types import Array


def best_network(x: Array, y: Array, decay: float) -> tuple[MLP, Array]:
    """A minimiser, with every unit balanced so that its weight norm is its Barron norm."""
    knots = np.unique(x)
    w, b = np.repeat([1.0, -1.0], len(knots)), np.concatenate([-knots, knots])
    units = np.maximum(np.outer(x, w) + b, 0)
    centred = (units - units.mean(axis=0)) / np.sqrt(len(x))  # The output's bias is free.
    signed = np.hstack([centred, -centred])
    excess = signed.T @ y / np.sqrt(len(x)) - decay
    u, _ = nnls(np.vstack([signed, excess]), np.append(np.zeros(len(x)), 1.0), maxiter=100 * len(w))
    a = np.subtract(*u.reshape(2, -1)) / (1 - excess @ u)
    used = np.flatnonzero(a) if a.any() else [0]
    root = np.sqrt(np.abs(a))
    layers = [(part * root)[used] for part in (w, b, np.sign(a))]
    model = MLP([1, len(used), 1], activation="relu")
    return model, np.concatenate([*layers, [np.mean(y - units @ a)]])
