"""The uniform distribution, by the Lie-group rule."""

import numpy as np

import blr_ref as blr
from tests.table.row import Row


def optimum_error():
    """For ℓ = (θ − a)²/2, L = b²/6 − ab/2 − log b + constant, so 2b² − 3ab − 6 = 0."""
    a = np.array([-2.0, 0.0, 1.5])
    loss = blr.Loss(lambda t: (t - a) @ (t - a) / 2, lambda t: t - a)
    result = blr.algorithms.learn_uniform(
        loss, blr.Uniform(np.ones(3)), steps=150, rho=0.2, expectation=blr.gauss_hermite(2)
    )
    return np.abs(result.q.upper - (3 * a + np.sqrt(9 * a**2 + 48)) / 4).max()


ROWS = [
    Row(
        "Lie-group rule",
        "Uniform on [0, b]",
        "Quadrature; steps in log b",
        "another rule",
        "algorithms.learn_uniform",
        "36-lie-groups.md",
        "The closed-form optimum",
        optimum_error,
    )
]
