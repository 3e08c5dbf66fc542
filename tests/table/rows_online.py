import numpy as np
from scipy.special import expit

import blr_ref as blr
from blr_ref._base.noise import Batches
from tests.table.row import Row


def textbook_svrg():
    """Johnson & Zhang's two loops, on the mean loss and the same minibatches."""
    X, y = blr.datasets.two_moons(20, 0.3, 0)
    risk = blr.Risk(blr.Linear(2), X, y, likelihood="logistic", prior_precision=0.6)
    options = dict(steps=35, rho=0.4, precision=20, batch_size=3, snapshot_every=5, rng=1)
    q = blr.algorithms.svrg(risk, np.ones(3), **options).q

    A, w, batches = (
        np.c_[X, np.ones(20)],
        np.ones(3),
        iter(Batches(np.random.default_rng(1), 20, 3)),
    )

    def gradient(w, B):
        return A[B].T @ (expit(A[B] @ w) - y[B]) / len(B) + 0.03 * w

    for _ in range(7):
        old, full = w, gradient(w, np.arange(20))
        for _ in range(5):
            B = next(batches)
            w = w - 0.4 * (gradient(w, B) - gradient(old, B) + full)
    return abs(q.mean - w).max()


def gain_form():
    """A covariance and a gain, with the network's Jacobian by complex steps."""
    rng, model = np.random.default_rng(0), blr.MLP([1, 4, 1])
    X, m = rng.uniform(-2, 2, 30), model.init(rng)
    y = np.sin(2 * X) + 0.2 * rng.normal(size=30)
    risk = blr.Risk(model, X, y, likelihood="squared", weight=25.0, prior_precision=2.0)
    q, P = blr.algorithms.extended_kalman_filter(risk, m).q, np.eye(13) / 2

    def f(t, x):
        return np.tanh(x * t[:4] + t[4:8]) @ t[8:12] + t[12]

    for x, target in zip(X, y, strict=True):
        J = np.array([f(m + 1e-30j * e, x).imag for e in np.eye(13)]) / 1e-30
        K = P @ J / (J @ P @ J + 1 / 25)
        m, P = m + K * (target - f(m, x)), P - np.outer(K, J @ P)
    return max(abs(q.mean - m).max(), abs(q.covariance - P).max())


ROWS = [
    Row(
        "SVRG",
        "fixed Gaussian",
        "delta method, a snapshot's correction",
        "approximation",
        "algorithms.svrg",
        "45-svrg.md",
        "the textbook's two loops",
        textbook_svrg,
    ),
    Row(
        "Extended Kalman filter",
        "full Gaussian",
        "one step an example, delta method, Gauss–Newton",
        "approximation",
        "algorithms.extended_kalman_filter",
        "46-online.md",
        "the gain form, on a network",
        gain_form,
    ),
]
