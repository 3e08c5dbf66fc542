"""The step that keeps a precision positive."""

import numpy as np

import blr_ref as blr
from tests.table.row import Row


def update_error():
    S, G = np.array([[2.0, 0.5], [0.5, 1.0]]), np.array([[-6.0, 1.0], [1.0, 3.0]])
    m, rho = np.array([1.0, -2.0]), 0.9
    q = blr.Gaussian(m, precision=S)
    saddle = blr.Loss(lambda t: t @ G @ t / 2, lambda t: G @ t, lambda t: G)
    new = blr.positive_step(q, blr.natural_gradient(q, saddle), rho)
    D, covariance = S - G, np.linalg.inv(S)
    return max(
        np.abs(new.precision - (S - rho * D + rho**2 / 2 * D @ covariance @ D)).max(),
        np.abs(new.mean - (m - rho * covariance @ G @ m)).max(),
    )


ROWS = [
    Row(
        "Positive-definite rule",
        "Gaussian",
        "An added term of order ρ²",
        "another rule",
        "positive_step",
        "34-positive-step.md",
        "Lin, Schmidt and Khan's update, at a saddle",
        update_error,
    )
]
