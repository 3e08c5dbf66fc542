"""The matrix optimisers beside other people's code, exact posteriors and automatic derivatives."""

import numpy as np
import pytest
from scipy.linalg import block_diag

import blr_ref as blr
from blr_ref import algorithms, layers
from tests.oracles import assert_close
from tests.table import rows_matrix as table
from tests.table.rows_matrix import RATE, START, gradient, path


@pytest.mark.parametrize("run, tolerance", [("unmodified", 2e-6), ("float64_axes", 1e-12)])
def test_evon_follows_its_authors_trace(run, tolerance):
    assert table.evon_error(run) < tolerance


def test_evon_closes_95_percent_of_the_gap_from_the_best_diagonal_gaussian_to_the_best_full_one():
    X, y = blr.datasets.breast_cancer()[:2]
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    best = blr.fit(X, y, likelihood="logistic", prior_precision=1.0, standardize=False).q
    S = best.precision  # No diagonal Gaussian is nearer than the one with this diagonal.
    gap = (np.log(np.diag(S)).sum() - np.linalg.slogdet(S)[1]) / 2
    risk = blr.Risk(blr.Linear(30), X, y, likelihood="logistic")
    q = algorithms.evon(
        risk, np.zeros(31), steps=2000, rho=lambda t: 0.03 * (1 - t / 2000), rng=0
    ).q
    dense = blr.Gaussian(q.mean, precision=np.linalg.inv(q.solve(np.eye(31))))
    assert dense.kl(best) < 0.05 * gap


@pytest.mark.parametrize("scale", [1, 1000])
def test_kfac_finds_the_exact_posterior_of_a_weighted_regression_with_four_outputs(scale):
    A, Y, w = table.A, scale * table.Y, np.linspace(0, 3, 30)
    risk = blr.Risk(blr.Linear(2, n_outputs=4), table.X, Y, likelihood="squared", weight=w)
    q = algorithms.kfac(risk, START.ravel(), steps=500, rho=0.2, beta2=0.9, n_samples=0).q
    covariance = np.linalg.inv(np.kron(A.T * w @ A, np.eye(4)) + np.eye(12))
    assert_close(q.solve(np.eye(12)), covariance, 1e-10)
    assert_close(q.mean, covariance @ (A.T * w @ Y).ravel(), 1e-9)


@pytest.mark.parametrize(
    "model",
    [
        blr.MLP([2, 4, 3], activation="tanh"),
        blr.Network([layers.Dense(4), layers.ReLU(), layers.Dense(3)], 2),
    ],
    ids=["MLP", "Network"],
)
def test_kfacs_factors_are_those_of_autograd_on_weighted_examples(model):
    torch = pytest.importorskip("torch")
    y, w, theta = np.arange(30) % 3, np.linspace(0, 3, 30), np.random.default_rng(1).normal(size=27)
    W1, W2 = torch.tensor(theta[:12]).reshape(3, 4), torch.tensor(theta[12:]).reshape(5, 3)
    activation = torch.tanh if isinstance(model, blr.MLP) else torch.relu
    Z = torch.tensor(table.A) @ W1
    H = np.column_stack([activation(Z).numpy(), np.ones(30)])

    def outputs(z):
        return activation(z) @ W2[:-1] + W2[-1]

    B1, B2, autograd = 0, 0, torch.autograd.functional
    for z, weight in zip(Z, w, strict=True):
        bend = autograd.hessian(lambda f: f.logsumexp(0), outputs(z)).numpy()
        J = autograd.jacobian(outputs, z).numpy()
        B1, B2 = B1 + weight * J.T @ bend @ J, B2 + weight * bend
    blocks = [np.kron(a.T * w @ a / w.sum(), B) for a, B in ((table.A, B1), (H, B2))]

    risk = blr.Risk(model, table.X, y, likelihood="softmax", weight=w)
    q = algorithms.kfac(risk, theta, steps=1, rho=0.1, beta2=0, n_samples=0).q
    assert_close(np.linalg.inv(q.solve(np.eye(27))), block_diag(*blocks) + np.eye(27), 1e-10)


@pytest.mark.parametrize(
    "name, options, tolerance",
    [("Shampoo", {"matrix_eps": 1e-4}, 1e-9), ("SOAP", {"weight_decay": 0}, 1e-5)],  # a float32 QR
)
def test_shampoo_and_soap_follow_pytorch_optimizer(name, options, tolerance):
    torch, package = pytest.importorskip("torch"), pytest.importorskip("pytorch_optimizer")
    W = torch.tensor(START, requires_grad=True)
    theirs = getattr(package, name)([W], lr=RATE, **options)
    for ours in path(name.lower()):
        W.grad = torch.tensor(gradient(W.detach().numpy()))
        theirs.step()
        assert_close(ours, W.detach().numpy(), tolerance)


def test_muon_follows_optax():
    jax, optax = pytest.importorskip("jax"), pytest.importorskip("optax")
    with jax.enable_x64():
        theirs, W = optax.contrib.muon(RATE), jax.numpy.array(START)
        state, update = theirs.init(W), jax.jit(theirs.update)
        for ours in path("muon"):
            step, state = update(gradient(np.array(W)), state, W)
            assert_close(ours, np.array(W := W + step), 1e-10)
