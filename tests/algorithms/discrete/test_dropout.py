import numpy as np
import pytest

import blr_ref as blr
from blr_ref.algorithms import dropout_sgd
from tests.table.rows_dropout import inverted_dropout

data = np.random.default_rng(0)
X, y = data.normal(size=(12, 3)) + 0.5, data.normal(size=12)
LOSS = blr.Loss(
    lambda t: np.sum((X @ t - y) ** 2) / 2,
    lambda t: X.T @ (X @ t - y),
    per_example_gradients=lambda t: X * (X @ t - y)[:, None],
)
RISK = blr.Risk(blr.Linear(2), X[:, :2], y, likelihood="squared")


def test_dropout_matches_inverted_dropout_on_a_network():
    assert inverted_dropout() < 1e-12


@pytest.mark.parametrize("batch_size", [None, 4])
def test_the_expected_step_vanishes_at_a_ridge_solution(batch_size):
    K, pi = X.T @ X, np.array([0.5, 0.7, 0.9])
    best = pi * np.linalg.solve(K * pi + np.diag((1 - pi) * np.diag(K)), X.T @ y)
    options = {"steps": 1, "rho": 1.0, "keep": pi, "batch_size": batch_size, "n_samples": 10}
    moves = np.array([dropout_sgd(LOSS, best, rng=s, **options).q.mean - best for s in range(300)])
    assert (abs(moves.mean(axis=0)) < 4 * moves.std(axis=0) / np.sqrt(300)).all()


def test_keeping_every_unit_is_gradient_descent():
    theta = np.ones(3)
    q = dropout_sgd(RISK, theta, steps=9, rho=lambda t: 0.1 / (t + 1), keep=1, precision=2).q
    for t in range(9):
        theta = theta - 0.05 / (t + 1) * RISK.gradient(theta)
    np.testing.assert_allclose(q.mean, theta, atol=1e-13)


def test_minibatches_are_scaled_to_the_whole_loss():
    risk = blr.Risk(blr.Linear(1), [1] * 6, [1] * 6, likelihood="squared")
    rows = blr.Loss(sum, per_example_gradients=lambda t: -np.ones((6, 2)))
    for loss in (risk, rows):
        q = dropout_sgd(loss, [0, 0], steps=1, rho=1, keep=1, batch_size=2, rng=0).q
        np.testing.assert_allclose(q.mean, 6)


def test_a_units_outgoing_weights_drop_together_and_biases_never():
    risk = blr.Risk(blr.Linear(3, 2), X, y > 0, likelihood="softmax")
    thetas = dropout_sgd(risk, np.ones(8), steps=0, rho=1, keep=0.25).q.thinned(4000, 0)
    weights = thetas.reshape(-1, 4, 2)
    assert (weights[..., 0] == weights[..., 1]).all() and (weights[:, 3] == 1).all()
    assert abs(thetas.mean(axis=0) - 1).max() < 4 * np.sqrt(3 / 4000)


@pytest.mark.parametrize(
    "bad",
    [{"keep": k} for k in (0, 1.1, -1, np.nan, [0.5, 0.5])]
    + [{"n_samples": 0}, {"batch_size": 13}, {"rho": 0}, {"steps": -1}],
)
@pytest.mark.parametrize("loss", [LOSS, RISK])
def test_bad_input_is_named(loss, bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        dropout_sgd(loss, np.zeros(3), **{"steps": 1, "rho": 0.1, "keep": 0.5} | bad)


def test_divergence_is_reported_with_the_last_good_q():
    with pytest.raises(blr.DomainError, match="Lower rho") as error:
        dropout_sgd(LOSS, np.zeros(3), steps=100, rho=5.0, keep=0.5, rng=0)
    assert error.value.step > 1 and np.isfinite(error.value.last.mean).all()
