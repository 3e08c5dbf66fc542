import itertools

import numpy as np
from scipy.linalg import solve_discrete_lyapunov

import blr_ref as blr

N, M, BETA = 7, 3, 0.4


def _sgd(H, gradients, rate):
    """The covariance of all batches, and SciPy's stationary state of (xₜ, xₜ₋₁)."""
    means = [gradients[list(rows)].mean(axis=0) for rows in itertools.combinations(range(N), M)]
    V, d = np.atleast_2d(np.cov(means, rowvar=False, bias=True)), len(H)
    Id, zero = np.eye(d), np.zeros((d, d))
    A = np.block([[Id - rate * H + BETA * Id, -BETA * Id], [Id, zero]])
    state = solve_discrete_lyapunov(A, np.block([[rate**2 * V, zero], [zero, zero]]))
    matrices = dict(V=V, C=state[:d, :d], D=state[:d, d:], a=A[:d, :d], H=H)
    return {name: value.squeeze()[()] for name, value in matrices.items()} | dict(
        N=N, M=M, beta=BETA, varepsilon=rate, Sigma=np.cov(gradients, rowvar=False), Id=Id,
        g=blr.noise_scale(rate, n_examples=N, batch_size=M, beta1=BETA), roughly=1e-3,
    )  # fmt: skip


def batch(rng):
    return _sgd(np.eye(2), rng.normal(size=(N, 2)), 0.3)


def line(rng):
    noisy = blr.Loss(lambda x: 1.7 * x**2 / 2 + 0.6 * x, lambda x: 1.7 * x + 0.6)
    run = blr.algorithms.momentum(noisy, [2.3], steps=2, rho=0.3, beta1=BETA)
    path = dict(zip(["x_prev", "x_t", "x_next"], run.history.means.ravel(), strict=True))
    return _sgd(np.array([[1.7]]), rng.normal(size=(N, 1)), 0.3) | path | dict(h=1.7, xi_t=0.6)


def pair(rng):
    h = np.array([0.6, 2.3])
    found = _sgd(np.diag(h), rng.normal(size=(N, 2)), 0.3)
    D = found["D"]
    return found | dict(i=1, j=2, h=h, a=np.diag(found["a"]), D=D[0, 1], E=D[1, 0])


def small(rng):
    return _sgd(np.array([[1.7, 0.5], [0.5, 0.8]]), rng.normal(size=(N, 2)), 1e-5)


def ball(rng):
    gradients = rng.normal(size=(N, 2)) * [0.6, 1.7]
    return _sgd(np.cov(gradients, rowvar=False), gradients, 1e-5)


def newton(rng):
    gradients = rng.normal(size=(N, 2)) * [0.6, 1.7]
    H = np.cov(gradients, rowvar=False)
    return _sgd(np.eye(2), gradients @ np.linalg.inv(H), 1e-5) | dict(H=H)
