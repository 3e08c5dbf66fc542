"""Symbols of lesson 55. Every gradient is a central difference."""

import numpy as np
from scipy.special import softmax

from blr_ref.layers import Attention, Conv


def _bar(f, x, y_bar):
    """The gradient in x of a loss whose gradient in f(x) is y_bar."""
    steps = 1e-5 * np.eye(x.size).reshape(-1, *x.shape)
    return np.reshape([np.sum(y_bar * (f(x + e) - f(x - e))) / 2e-5 for e in steps], x.shape)


def line(rng):
    x, (w, y_bar) = rng.normal(size=3), rng.normal(size=(2, 2))
    w_bar = _bar(lambda w: np.correlate(x, w), w, y_bar)
    x_bar = _bar(lambda x: np.correlate(x, w), x, y_bar)
    return dict(x=x, w=w, y=np.correlate(x, w), y_bar=y_bar, w_bar=w_bar, x_bar=x_bar)


def patches(rng):
    x, W, Y_bar = rng.normal(size=(1, 1, 3, 4)), rng.normal(size=(4, 2)), rng.normal(size=(6, 2))
    C = np.array([x[0, 0, i : i + 2, j : j + 2].ravel() for i, j in np.ndindex(2, 3)])

    def conv(W):
        return Conv(2, 2).forward([np.vstack([W, [0, 0]])], x)[0].reshape(2, 6).T

    bars = dict(W_bar=_bar(conv, W, Y_bar), C_bar=_bar(lambda C: C @ W, C, Y_bar), Y_bar=Y_bar)
    return dict(C=C, W=W, Y=conv(W)) | bars


def shares(rng):
    z, v = rng.normal(size=(2, 4))
    p = softmax(z)
    p_bar, z_bar = _bar(lambda p: p @ v, p, 0.7), _bar(lambda z: softmax(z) @ v, z, 0.7)
    y = np.average(v, weights=np.exp(z))
    return dict(z=z, v=v, p=p, y=y, p_bar=p_bar, z_bar=z_bar, j=2, range_k=4)


def attention(rng):
    layer, (Q, K, V, Y_bar) = Attention(1, causal=False), rng.normal(size=(4, 4, 3))
    layer.build((4, 3))
    x = rng.normal(size=(1, 4, 3))

    def run(Q=Q, K=K, V=V):
        """The library's layer, with the weights that give these queries, keys and values."""
        W = np.linalg.solve(np.column_stack([x[0], np.ones(4)]), np.hstack([Q, K, V]))
        y, tape = layer.forward([W, np.eye(4, 3)], x)
        return y[0], tape[4][0, 0]

    (Y, P), rows = run(), lambda Z: softmax(Z, axis=1)
    given = dict(Q=Q, K=K, V=V)
    bars = {f"{n}_bar": _bar(lambda a, n=n: run(**{n: a})[0], given[n], Y_bar) for n in given}
    bars["P_bar"] = _bar(lambda P: P @ V, P, Y_bar)
    bars["Z_bar"] = _bar(lambda Z: rows(Z) @ V, np.log(P), Y_bar)
    return given | bars | dict(P=P, Y=Y, Y_bar=Y_bar, softmax=rows, d=3, i=2, j=3, range_k=4)
