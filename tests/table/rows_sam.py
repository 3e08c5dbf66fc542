"""Sharpness-aware minimisation."""

import numpy as np

import blr_ref as blr
from tests.algorithms.problem import DELTA, START, N, draws, gradients, logistic
from tests.table.row import Row


def textbook_error():
    """On the mean loss of each minibatch, with a learning rate of 0.2 and weight decay δ/N."""
    path = [START]
    for rows, _ in draws(0, 5, steps=30):
        w = path[-1]
        g = gradients(w)[rows].mean(axis=0)
        uphill = gradients(w + 0.3 * g / np.sqrt(g @ g))[rows].mean(axis=0)
        path.append(w - 0.2 * (uphill + DELTA / N * w))
    options = dict(steps=30, rho=0.2, radius=0.3, batch_size=5, precision=N, rng=0)
    return abs(blr.algorithms.sam(logistic(), START, **options).history.means - path).max()


ROWS = [
    Row(
        "SAM",
        "Gaussian, fixed precision",
        "Worst case for the average; a radius; one step uphill",
        "heuristic",
        "algorithms.sam",
        "48-sam.md",
        "The textbook iterates",
        textbook_error,
    )
]
