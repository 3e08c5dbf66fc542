import numpy as np

import blr_ref as blr
from tests.table.row import Row


def inverted_dropout():
    """Backpropagation by hand, masking activations and dividing them by the keep probability."""
    data, model = np.random.default_rng(0), blr.MLP([3, 5, 1])
    X, y, start = data.normal(size=(20, 3)), data.normal(size=20), model.init(data)
    risk = blr.Risk(model, X, y, likelihood="squared", prior_precision=0.3)
    p, r, rho = 0.8, 0.6, 0.01
    result = blr.algorithms.dropout_sgd(risk, start, steps=40, rho=rho, keep=[p, r], rng=1)

    rng = np.random.default_rng(1)
    W, b, v, c = start[:15].reshape(3, 5), start[15:20], start[20:25], start[25]
    for _ in range(40):
        u = rng.random(10)  # three inputs, a bias, five hidden units, a bias
        x, mask = X * (u[:3] < p) / p, (u[4:9] < r) / r
        h = np.tanh(x @ W + b)
        error = (h * mask) @ v + c - y
        back = np.outer(error, v * mask) * (1 - h**2)
        W = W - rho * p * (x.T @ back + 0.3 / p * W)
        b = b - rho * (back.sum(axis=0) + 0.3 * b)
        v = v - rho * r * (error @ (h * mask) + 0.3 / r * v)
        c = c - rho * (error.sum() + 0.3 * c)
    return float(np.abs(result.q.mean - np.r_[W.ravel(), b, v, c]).max())


ROWS = [
    Row(
        "Dropout",
        "spike and slab",
        "frozen spike, no overlap, delta method",
        "heuristic",
        "algorithms.dropout_sgd",
        "30-dropout.md",
        "inverted dropout, backpropagated by hand",
        inverted_dropout,
    )
]
