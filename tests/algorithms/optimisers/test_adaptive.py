"""Momentum and the adaptive optimisers against PyTorch, and SAGA against the textbook."""

import numpy as np
import pytest

from blr_ref.algorithms import adagrad, adam, momentum, rmsprop, saga
from tests.algorithms.problem import DELTA, START, STEPS, N, draws, gradients, logistic, torch_terms
from tests.oracles import assert_close

each_batch_size = pytest.mark.parametrize("size", [1, 6, N])


def torch_path(name, size, **options):
    """PyTorch sees the mean loss, so these tests also check the table in docs/optimisers.md."""
    torch = pytest.importorskip("torch")
    theta, path = torch.tensor(START, requires_grad=True), [START]
    optimizer = getattr(torch.optim, name)([theta], weight_decay=DELTA / N, **options)
    for rows, _ in draws(3, size):
        optimizer.zero_grad()
        torch_terms(torch, theta, rows).mean().backward()
        optimizer.step()
        path.append(theta.detach().numpy().copy())
    return path


def our_path(algorithm, size, **options):
    result = algorithm(logistic(), START, steps=STEPS, batch_size=size, rng=3, **options)
    return result.history.means


@each_batch_size
@pytest.mark.parametrize(("ours", "beta"), [({}, 0.9), ({"beta1": 0.5}, 0.5)])
def test_momentum_matches_torch(size, ours, beta):
    expected = torch_path("SGD", size, lr=0.02, momentum=beta)
    assert_close(our_path(momentum, size, rho=0.02, precision=N, **ours), expected, 1e-10)


@each_batch_size
@pytest.mark.parametrize(
    ("ours", "theirs"),
    [({}, {"eps": 1e-8 / N}), ({"beta2": 0.8, "eps": N * 0.1}, {"alpha": 0.8, "eps": 0.1})],
)
def test_rmsprop_matches_torch(size, ours, theirs):
    expected = torch_path("RMSprop", size, lr=0.01, **theirs)
    assert_close(our_path(rmsprop, size, rho=0.01, **ours), expected, 1e-10)


@each_batch_size
@pytest.mark.parametrize(("ours", "eps"), [({}, 1e-10 / N), ({"eps": N * 0.1}, 0.1)])
def test_adagrad_matches_torch(size, ours, eps):
    expected = torch_path("Adagrad", size, lr=0.1, eps=eps)
    assert_close(our_path(adagrad, size, rho=0.1, **ours), expected, 1e-10)


@each_batch_size
@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ({}, {"eps": 1e-8 / N}),
        ({"beta1": 0.5, "beta2": 0.8, "eps": N * 0.1}, {"betas": (0.5, 0.8), "eps": 0.1}),
    ],
)
def test_adam_matches_torch(size, ours, theirs):
    expected = torch_path("Adam", size, lr=0.03, **theirs)
    assert_close(our_path(adam, size, rho=0.03, **ours), expected, 1e-10)


@each_batch_size
def test_saga_matches_the_textbook(size):
    path, table = [theta := START], np.zeros((N, 3))
    for rows, _ in draws(3, size):
        fresh = gradients(theta)[rows]
        mean = (fresh - table[rows]).mean(axis=0) + table.mean(axis=0)
        table[rows] = fresh
        path.append(theta := theta - 0.01 * (N * mean + DELTA * theta))
    assert_close(our_path(saga, size, rho=0.01), path, 1e-10)


def test_a_constant_step_takes_saga_to_the_optimum():
    m = saga(logistic(), START, steps=1000, rho=0.02, batch_size=4, rng=0).q.mean
    assert np.abs(gradients(m).sum(axis=0) + DELTA * m).max() < 1e-10
