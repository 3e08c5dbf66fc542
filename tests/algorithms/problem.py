"""One logistic regression written out by hand, and the random draws that a seed stands for."""

import numpy as np
from scipy.special import expit

import blr_ref as blr
from tests import oracles

N, DELTA, STEPS = 20, 0.7, 60
X, Y = oracles.examples("logistic", N, 2)
A, START = np.column_stack([X, np.ones(N)]), np.array([0.5, -0.3, 0.1])


def gradients(theta):
    return (-Y * expit(-Y * (A @ theta)))[:, None] * A


def hessian(theta):
    return (A.T * expit(A @ theta) * expit(-A @ theta)) @ A


def logistic(delta=DELTA):
    return blr.Loss(
        lambda t: np.logaddexp(0, -Y * (A @ t)).sum(),
        lambda t: gradients(t).sum(axis=0),
        hessian,
        per_example_gradients=gradients,
        prior_precision=delta,
    )


def torch_terms(torch, theta, rows):
    """The examples' losses, for PyTorch to differentiate."""
    return -torch.nn.functional.logsigmoid(torch.tensor(Y[rows, None] * A[rows]) @ theta)


def draws(seed, batch_size, n_samples=0, steps=STEPS):
    """Yield each step's rows, and its standard normal noise, one sample a row."""
    rng, standard = np.random.default_rng(seed), blr.DiagonalGaussian(np.zeros(3), precision=1.0)
    probe = blr.Risk(blr.Linear(N), np.eye(N), np.ones(N), likelihood="squared")
    batches = blr.minibatches(probe, batch_size, rng)
    samples = oracles.loops_samples(max(n_samples, 1), rng)
    for _ in range(steps):
        rows = np.flatnonzero(next(batches).gradient(np.zeros(N + 1))[:N])
        yield rows, next(samples(standard))[0] if n_samples else np.zeros((1, 3))
