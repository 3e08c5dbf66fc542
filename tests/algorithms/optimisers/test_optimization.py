"""Gradient descent, SGD, SAG and Newton, against textbook versions, iterate by iterate."""

import itertools

import numpy as np
import pytest
from scipy.special import expit

import blr_ref as blr
from blr_ref.algorithms import gradient_descent, newton, sag, sgd
from tests import oracles
from tests.oracles import assert_close, loops_samples, random_risk

N, DELTA, STEPS = 20, 0.7, 60
X, Y = oracles.examples("logistic", N, 2)
A, START = np.column_stack([X, np.ones(N)]), np.array([0.5, -0.3, 0.1])
SLOPES = {
    "logistic": lambda margin: -expit(-margin),
    "smoothed_hinge": lambda margin: -np.clip(1 - margin, 0, 1),
}
each_classifier = pytest.mark.parametrize("likelihood", SLOPES)


def risk_of(likelihood):
    return blr.Risk(blr.Linear(2), X, Y, likelihood=likelihood, prior_precision=DELTA)


def gradients(likelihood, theta):
    return (Y * SLOPES[likelihood](Y * (A @ theta)))[:, None] * A


def batches(size, seed):
    """The rows that a seed selects, read off a risk with one feature for each example."""
    probe = blr.Risk(blr.Linear(N), np.eye(N), np.ones(N), likelihood="squared")
    for batch in itertools.islice(blr.minibatches(probe, size, seed), STEPS):
        yield np.flatnonzero(batch.gradient(np.zeros(N + 1))[:N])


@each_classifier
@pytest.mark.parametrize("precision", [1.0, 4.0, np.array([1.0, 2.0, 5.0])])
def test_gradient_descent_matches_the_textbook(likelihood, precision):
    path = [theta := START]
    for _ in range(STEPS):
        gradient = gradients(likelihood, theta).sum(axis=0) + DELTA * theta
        path.append(theta := theta - 0.03 / precision * gradient)
    result = gradient_descent(
        risk_of(likelihood), START, steps=STEPS, rho=0.03, precision=precision
    )
    assert_close(result.history.means, path, 1e-10)


@each_classifier
@pytest.mark.parametrize("size", [1, 6, N])
def test_sgd_matches_the_textbook(likelihood, size):
    path = [theta := START]
    for t, rows in enumerate(batches(size, 3)):
        gradient = N * gradients(likelihood, theta)[rows].mean(axis=0) + DELTA * theta
        path.append(theta := theta - 0.05 / (1 + t) * gradient)
    options = dict(steps=STEPS, rho=lambda t: 0.05 / (1 + t), batch_size=size, rng=3)
    assert_close(sgd(risk_of(likelihood), START, **options).history.means, path, 1e-10)


@each_classifier
@pytest.mark.parametrize("size", [1, 6, N])
def test_sag_matches_the_textbook(likelihood, size):
    path, table = [theta := START], np.zeros((N, 3))
    for rows in batches(size, 3):
        table[rows] = gradients(likelihood, theta)[rows]
        path.append(theta := theta - 0.02 * (table.sum(axis=0) + DELTA * theta))
    result = sag(risk_of(likelihood), START, steps=STEPS, rho=0.02, batch_size=size, rng=3)
    assert_close(result.history.means, path, 1e-10)


def test_newton_matches_the_textbook():
    path = [theta := START]
    for _ in range(6):
        hessian = (A.T * expit(A @ theta) * expit(-A @ theta)) @ A + DELTA * np.eye(3)
        gradient = gradients("logistic", theta).sum(axis=0) + DELTA * theta
        path.append(theta := theta - np.linalg.solve(hessian, gradient))
    result = newton(risk_of("logistic"), START, steps=6)
    assert_close(result.history.means, path, 1e-10)
    assert_close(result.q.precision, hessian, 1e-10)


def test_a_constant_step_takes_sag_to_the_optimum_but_not_sgd():
    risk, options = risk_of("logistic"), dict(steps=5000, rho=0.01, batch_size=4, rng=0)
    assert np.abs(risk.gradient(sag(risk, START, **options).q.mean)).max() < 1e-10
    assert np.abs(risk.gradient(sgd(risk, START, **options).q.mean)).max() > 1e-2


@pytest.mark.parametrize("model", [blr.Linear(2), blr.MLP([2, 3, 1])], ids=repr)
def test_the_loop_equals_learn(model):
    risk = random_risk(model, "logistic", weight=np.linspace(0, 2, 12))
    q = blr.FixedGaussian(model.init(0), precision=2.0)
    path = blr.learn(q, blr.minibatches(risk, 5, 0), rho=0.05, steps=STEPS)
    result = sgd(risk, q.mean, steps=STEPS, rho=0.05, batch_size=5, precision=2.0, rng=0)
    assert_close(result.history.means[1:], [p.mean for p in path], 1e-10)


def test_the_loop_equals_learn_when_it_samples():
    """Without a prior, whose gradient the loop takes exactly and `learn` samples."""
    risk, rng = random_risk(blr.Linear(2), "logistic", prior_precision=0), np.random.default_rng(0)
    q, losses = blr.FixedGaussian(START, precision=2.0), blr.minibatches(risk, 5, rng)
    path = blr.learn(q, losses, rho=0.05, steps=STEPS, expectation=loops_samples(3, rng))
    result = sgd(risk, START, steps=STEPS, rho=0.05, batch_size=5, precision=2, n_samples=3, rng=0)
    assert_close(result.history.means[1:], [p.mean for p in path], 1e-10)


@pytest.mark.parametrize("model", [blr.Linear(2), blr.MLP([2, 3, 1])], ids=repr)
@pytest.mark.parametrize("algorithm", [gradient_descent, sgd, sag])
@pytest.mark.parametrize("n_samples", [0, 1])
def test_a_risk_takes_the_path_of_its_plain_loss(model, algorithm, n_samples):
    risk = random_risk(model, "logistic", weight=np.linspace(0, 2, 12))
    options = dict(steps=30, rho=0.05, precision=3.0, n_samples=n_samples, rng=0)
    ours, plain = (
        algorithm(loss, model.init(0), **options).history.means
        for loss in (risk, oracles.as_plain_loss(risk))
    )
    assert_close(ours, plain, 1e-10)


@pytest.mark.parametrize("algorithm", [gradient_descent, sgd, sag, newton])
def test_the_history_thins_the_run_without_changing_it(algorithm):
    risk, options = risk_of("logistic"), dict(steps=STEPS, rho=0.02, rng=0)
    whole, thin = (algorithm(risk, START, records=n, **options) for n in (STEPS, 4))
    assert thin.history.steps.tolist() == [0, 15, 30, 45, 60]
    assert_close(thin.history.means, whole.history.means[::15], 1e-14)
    assert_close(thin.history.losses[[0, -1]], [risk.value(START), risk.value(whole.q.mean)], 1e-14)


@pytest.mark.parametrize("algorithm", [gradient_descent, sgd, sag, newton])
def test_no_steps_leave_the_start(algorithm):
    result = algorithm(risk_of("logistic"), START, steps=0, rho=0.1)
    assert result.history.means.tolist() == [result.q.mean.tolist()] == [START.tolist()]
