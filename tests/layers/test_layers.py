"""Each layer against PyTorch, and what a network refuses."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import log_softmax

import blr_ref as blr
from blr_ref import layers as L
from blr_ref._base.matrices import split

CONVOLUTIONAL = [L.Conv(3, 3), L.ReLU(), L.Pool(2), L.Conv(4, 2), L.Tanh(), L.Flatten(), L.Dense(5)]


def transformer(causal=True):
    attend = L.Residual(L.LayerNorm(), L.Attention(2, causal))
    mix = L.Residual(L.LayerNorm(), L.Dense(7), L.ReLU(), L.Dense(6))
    return blr.Network([L.Embedding(9, 6), attend, mix, L.Dense(9)], input_shape=(4,))


def assert_agrees(net, X, forward):
    torch, rng = pytest.importorskip("torch"), np.random.default_rng(0)
    theta = rng.normal(0, 0.5, net.n_params)
    leaf = torch.tensor(theta, requires_grad=True)
    expected = forward(torch, split(leaf, net.matrix_shapes), torch.tensor(X)).flatten(1)
    slopes = rng.normal(size=expected.shape)
    expected.backward(torch.tensor(slopes))
    f, tape = net.forward(theta, net.inputs(X))
    assert_allclose(f, expected.detach(), atol=1e-11)
    assert_allclose(net.backward(theta, tape, slopes), leaf.grad, atol=1e-10)


def test_a_convolutional_network_is_pytorchs():
    def forward(torch, W, x):
        F = torch.nn.functional

        def conv(x, W, k):
            return F.conv2d(x, W[:-1].reshape(k, k, x.shape[1], -1).permute(3, 2, 0, 1), W[-1])

        x = conv(F.avg_pool2d(conv(x, W[0], 3).relu(), 2), W[1], 2).tanh()
        return x.flatten(1) @ W[2][:-1] + W[2][-1]

    X = np.random.default_rng(1).normal(size=(3, 2, 8, 10))
    assert_agrees(blr.Network(CONVOLUTIONAL, input_shape=(2, 8, 10)), X, forward)


@pytest.mark.parametrize("causal", [True, False])
def test_a_transformer_is_pytorchs(causal):
    def forward(torch, W, tokens):
        F = torch.nn.functional

        def dense(x, W):
            return x @ W[:-1] + W[-1]

        x = F.embedding(tokens, W[0][:9]) + W[0][9:]
        parts = dense(F.layer_norm(x, [6]), W[1]).chunk(3, -1)
        heads = (each.unflatten(-1, (2, 3)).transpose(1, 2) for each in parts)
        mixed = F.scaled_dot_product_attention(*heads, is_causal=causal)
        x = x + dense(mixed.transpose(1, 2).flatten(2), W[2])
        x = x + dense(dense(F.layer_norm(x, [6]), W[3]).relu(), W[4])
        return dense(x, W[5])

    assert_agrees(transformer(causal), np.random.default_rng(1).integers(9, size=(5, 4)), forward)


def test_dense_layers_are_the_plain_mlp():
    mlp, net = blr.MLP([3, 4, 1]), blr.Network([L.Dense(4), L.Tanh(), L.Dense(1)], input_shape=3)
    X, theta = np.random.default_rng(0).normal(size=(6, 3)), mlp.init(0, hidden_biases=True)
    ours, plain = (blr.Risk(model, X, X[:, 0], likelihood="squared") for model in (net, mlp))
    assert_allclose(ours.gradient(theta), plain.gradient(theta))
    assert_allclose(ours.gauss_newton(theta), plain.gauss_newton(theta), atol=1e-12)
    assert (net.is_weight == mlp.is_weight).all()
    assert_allclose(pickle.loads(pickle.dumps(net))(theta, X), mlp(theta, X))


def test_a_label_at_each_position_gives_the_sum_of_softmax_losses():
    net, tokens = transformer(), np.random.default_rng(0).integers(9, size=(6, 5))
    X, y, theta = tokens[:, :-1], tokens[:, 1:], net.init(0)
    risk = blr.Risk(net, X, y, likelihood="softmax", prior_precision=0)
    logs = log_softmax(net(theta, X).reshape(6, 4, 9), axis=2)
    assert risk.value(theta) == pytest.approx(-np.take_along_axis(logs, y[..., None], 2).sum())
    way = 1e-6 * np.random.default_rng(1).normal(size=theta.size)
    change = (risk.value(theta + way) - risk.value(theta - way)) / 2
    assert risk.gradient(theta) @ way == pytest.approx(change, rel=1e-5)
    p = blr.algorithms.adam(risk, theta, steps=3, rho=0.01).predict(X)
    assert_allclose(p.reshape(6, 4, 9).sum(axis=2), 1)
    with pytest.raises(ValueError, match=r"shape \(6, 4\).*Flatten"):
        blr.Risk(net, X, y[:, 0], likelihood="softmax")


class Gain(L.Layer):
    def __init__(self, slip=None):
        self.slip = slip

    def build(self, shape):
        self.shapes = [(1, shape[-1])]
        return shape

    def forward(self, weights, x):
        return x * weights[0], x

    def backward(self, weights, x, dy):
        dW = (dy * x).sum(axis=0, keepdims=self.slip != "shape")
        return dy * weights[0] ** (self.slip != "dx"), [dW * (1 + (self.slip == "dW"))]


@pytest.mark.parametrize(
    ("slip", "message"), [(None, None), ("dx", "gives dx"), ("dW", r"gradient of weights\[0\]")]
)
def test_check_loss_names_a_students_layer_when_it_is_wrong(slip, message):
    net = blr.Network([L.Dense(3), L.Residual(L.Tanh(), Gain(slip)), L.Dense(1)], input_shape=2)
    risk = blr.Risk(net, *blr.datasets.two_moons(20, 0.1, 0), likelihood="logistic")
    if slip is None:
        assert max(blr.check_loss(risk, net.init(0)).values()) < 1e-5
        return
    with pytest.raises(AssertionError, match=rf"layer 1 \(Gain\) inside layer 1.*{message}"):
        theta = net.init(0)
        theta[9:12] = 1  # Gains of 1 would hide a slip in dx.
        blr.check_loss(risk, theta)


@pytest.mark.parametrize(
    ("layers", "shape", "message"),
    [
        ([L.Conv(2, 3)], 196, r"layer 0, Conv.*\(196,\).*channels, height"),
        ([L.Conv(2, 3), L.Conv(2, 5)], (1, 6, 6), "layer 1, Conv.*larger than"),
        ([L.Conv(2, 2), L.Pool(2)], (1, 6, 6), "layer 1, Pool.*divide"),
        ([L.Conv(2, 3), L.Dense(2)], (1, 6, 6), "layer 1, Dense.*Flatten"),
        ([L.Conv(2, 3)], (1, 6, 6), "end in a vector"),
        ([L.Embedding(5, 6), L.Attention(4)], 3, "layer 1, Attention.*divide"),
        ([L.Residual(L.Dense(4))], 3, r"layer 0, Residual.*gives \(4,\)"),
        ([L.Dense(0)], 3, "layer 0, Dense.*units"),
        ([L.Dense(2), Gain("shape")], 3, "layer 1, Gain.*backward gives the shapes"),
        ([L.ReLU()], 3, "must have weights"),
    ],
)
def test_a_wrong_shape_is_refused_when_the_network_is_built(layers, shape, message):
    with pytest.raises(ValueError, match=message):
        blr.Network(layers, input_shape=shape)


def test_inputs_of_the_wrong_kind_are_refused():
    with pytest.raises(TypeError, match="class"):
        blr.Network([L.ReLU, L.Dense(1)], 2)
    images = blr.Network(CONVOLUTIONAL, input_shape=(2, 8, 10))
    with pytest.raises(ValueError, match="channels come first"):
        images(images.init(0), np.zeros((1, 8, 10, 2)))
    for token in 9, -1, 0.5:
        with pytest.raises(ValueError, match=f"tokens 0 to 8.*holds {token}"):
            transformer()(transformer().init(0), [[0, 1, 2, token]])


def test_kfac_goes_on_improving_a_transformer_as_q_widens():
    letters, tokens = np.unique(list(blr.datasets.alice()), return_inverse=True)
    rows = tokens[:17_000].reshape(-1, 17)
    attend = L.Residual(L.LayerNorm(), L.Attention(2))
    net = blr.Network([L.Embedding(len(letters), 16), attend, L.Dense(len(letters))], 16)
    risk = blr.Risk(net, rows[:, :-1], rows[:, 1:], likelihood="softmax")
    how = dict(steps=100, rho=0.01, batch_size=16, records=4, rng=0)
    assert (np.diff(blr.algorithms.kfac(risk, net.init(0), **how).history.losses) < 0).all()
