"""Backpropagation and the curvatures, against finite differences and PyTorch's autograd."""

import itertools
from types import SimpleNamespace

import numpy as np
import pytest

import blr_ref as blr
from tests.oracles import LIKELIHOODS, assert_close, derivative, examples

DELTA = 0.3


def forward(sizes, activation, theta, X):
    """The documented layout of θ, for NumPy arrays and PyTorch tensors alike."""
    for layer, (n, m) in enumerate(itertools.pairwise(sizes)):
        X = (activation(X) if layer else X) @ theta[: n * m].reshape(n, m) + theta[n * m :][:m]
        theta = theta[(n + 1) * m :]
    return X


@pytest.fixture(
    params=itertools.product(LIKELIHOODS, ["tanh", "relu"], [[3, 4, 1], [2, 4, 2, 3, 3]]),
    ids=lambda p: f"{p[0]}-{p[1]}-{len(p[2]) - 2}_hidden",
)
def net(request):
    likelihood, activation, sizes = request.param
    sizes = [*sizes[:-1], max(sizes[-1], 2)] if likelihood == "softmax" else sizes
    model, w = blr.MLP(sizes, activation=activation), np.linspace(0.5, 2, 7)
    X, y = examples(likelihood, 7, sizes[0], sizes[-1])
    risk = blr.Risk(model, X, y, likelihood=likelihood, weight=w, prior_precision=DELTA)
    theta = np.random.default_rng(1).normal(0.2, 0.6, model.n_params)
    return SimpleNamespace(model=model, risk=risk, X=X, y=y, w=w, theta=theta)


def test_outputs_follow_the_documented_layout(net):
    activation = {"tanh": np.tanh, "relu": lambda z: np.maximum(z, 0)}[net.model.activation]
    thetas = np.array([net.theta, -net.theta])
    expected = np.array([forward(net.model.sizes, activation, t, net.X) for t in thetas]).squeeze()
    assert_close(net.model(net.theta, net.X), expected[0], 1e-13)
    assert_close(net.model(thetas, net.X), expected, 1e-13)


def test_backpropagation_matches_finite_differences(net):
    assert_close(net.risk.gradient(net.theta), derivative(net.risk.value, net.theta, 1e-5), 1e-8)


def test_hessian_matches_finite_differences(net):
    assert_close(net.risk.hessian(net.theta), derivative(net.risk.gradient, net.theta, 1e-5), 1e-8)


def test_gauss_newton_never_curves_less_than_the_prior(net):
    assert np.linalg.eigvalsh(net.risk.gauss_newton(net.theta)).min() > DELTA - 1e-10


def test_every_derivative_matches_autograd(net):
    torch = pytest.importorskip("torch")
    autograd, functional = torch.autograd.functional, torch.nn.functional
    X, y, w, theta = map(torch.tensor, (net.X, net.y, net.w, net.theta))
    prior = DELTA * np.eye(len(theta))

    def outputs(t):
        return forward(net.model.sizes, getattr(torch, net.model.activation), t, X)

    def losses(f):
        if net.risk.likelihood == "softmax":
            return functional.cross_entropy(f, y, reduction="none")
        Y = y.reshape(f.shape).double()
        return {
            "squared": lambda: (f - Y) ** 2 / 2,
            "logistic": lambda: functional.softplus(-Y * f),
            "smoothed_hinge": lambda: functional.huber_loss(
                torch.relu(1 - Y * f), torch.zeros_like(f), reduction="none"
            ),
            "poisson": lambda: -torch.distributions.Poisson(f.exp()).log_prob(Y),
        }[net.risk.likelihood]().sum(dim=1)

    def total(t):
        return w @ losses(outputs(t)) + DELTA * t @ t / 2

    rows = autograd.jacobian(lambda t: losses(outputs(t)), theta).numpy()
    J = autograd.jacobian(outputs, theta).numpy()
    bends = autograd.hessian(lambda f: w @ losses(f), outputs(theta)).numpy()
    expected = {
        "value": total(theta).item(),
        "gradient": autograd.jacobian(total, theta).numpy(),
        "hessian": autograd.hessian(total, theta).numpy(),
        "per_example_gradients": net.w[:, None] * rows,
        "gauss_newton": np.einsum("iap,iajb,jbq->pq", J, bends, J, optimize=True) + prior,
        "empirical_fisher": (rows.T * net.w) @ rows + prior,
    }
    for method, value in expected.items():
        assert_close(getattr(net.risk, method)(net.theta), value, 1e-12)


def test_a_large_stack_of_parameters_gives_the_outputs_of_each():
    model, rng = blr.MLP([2, 4, 3]), np.random.default_rng(0)
    thetas, X = rng.normal(size=(40, model.n_params)), rng.normal(size=(9000, 2))
    assert_close(model(thetas, X), [forward(model.sizes, np.tanh, t, X) for t in thetas], 1e-13)


def test_init_draws_glorot_weights_and_zero_biases():
    weights, biases = np.split(blr.MLP([100, 60]).init(0), [6000])
    assert weights.var() == pytest.approx(2 / 160, rel=4 * np.sqrt(2 / 6000))
    assert biases.tolist() == [0] * 60


def test_is_weight_marks_each_layers_matrix_and_not_its_biases():
    assert blr.MLP([2, 3, 1]).is_weight.tolist() == [1] * 6 + [0] * 3 + [1] * 3 + [0]
    assert blr.Linear(2).is_weight.tolist() == [True, True, False]


@pytest.mark.parametrize("hidden_biases", [False, True])
def test_scale_multiplies_the_start(hidden_biases):
    model = blr.MLP([2, 5, 4, 3])
    plain = model.init(0, hidden_biases=hidden_biases)
    assert_close(model.init(0, scale=3, hidden_biases=hidden_biases), 3 * plain, 1e-14)
    assert np.count_nonzero(plain[~model.is_weight]) == (9 if hidden_biases else 0)
    assert not plain[-3:].any()


def test_hidden_biases_are_drawn_like_their_weights():
    biases = blr.MLP([1, 5000, 1]).init(0, scale=2, hidden_biases=True)[5000:10_000]
    assert np.mean(biases**2) == pytest.approx(4 * 2 / 5001, rel=4 * np.sqrt(2 / 5000))


@pytest.mark.parametrize("scale", [0, -1, np.nan])
def test_a_scale_must_be_positive_and_finite(scale):
    with pytest.raises(ValueError, match="scale must be"):
        blr.MLP([1, 2, 1]).init(0, scale=scale)


@pytest.mark.parametrize("K", [1, 3])
def test_a_network_without_hidden_layers_is_the_linear_model(K):
    rng, model = np.random.default_rng(0), blr.MLP([4, K])
    thetas, X = rng.normal(size=(5, model.n_params)), rng.normal(size=(6, 4))
    assert model.is_linear and model.has_coefficients and not model.has_hidden_units
    expected = np.c_[X, np.ones(6)] @ thetas.reshape(5, 5, K)
    np.testing.assert_allclose(model(thetas, X).reshape(5, 6, K), expected)
    np.testing.assert_allclose(model.jacobian(thetas[0], X) @ thetas[1], expected[1])


def test_a_model_answers_for_its_own_passes_only():
    class Squashed(blr.Linear):
        def forward(self, theta, X):
            return np.tanh(X @ theta[:-1] + theta[-1]), X

    class Renamed(blr.Linear):
        pass

    patched = blr.MLP([2, 1])
    assert patched.is_linear and Renamed(2).has_coefficients
    patched.forward = Squashed(2).forward
    for model in Squashed(2), patched, blr.MLP([2, 2, 1]):
        assert not (model.is_linear or model.has_coefficients)
