"""The risk of a linear model under each likelihood, weights, the prior and minibatches."""

import collections
import itertools

import numpy as np
import pytest
from scipy import special, stats

import blr_ref as blr
from tests.oracles import LIKELIHOODS, assert_close, derivative, examples, random_risk

each_likelihood = pytest.mark.parametrize("likelihood", LIKELIHOODS)
METHODS = ["value", "gradient", "hessian", "gauss_newton", "empirical_fisher"]
TEXTBOOK = {
    "squared": lambda f, y: (f - y) ** 2 / 2,
    "logistic": lambda f, y: -stats.bernoulli.logpmf(y > 0, special.expit(f)),
    "smoothed_hinge": lambda f, y: special.huber(1.0, np.maximum(0, 1 - y * f)),
    "softmax": lambda f, y: -np.log(special.softmax(f, axis=1)[range(len(y)), y]),
    "poisson": lambda f, y: -stats.poisson.logpmf(y, np.exp(f)),
}


def problem(likelihood, hidden=(), n=30):
    k = 3 if likelihood == "softmax" else 1
    model = blr.MLP([2, *hidden, k]) if hidden else blr.Linear(2, k)
    theta = np.random.default_rng(1).normal(size=model.n_params)
    return model, *examples(likelihood, n, 2, k), theta


@each_likelihood
@pytest.mark.parametrize("n", [1, 30])
def test_risk_is_a_weighted_sum_plus_the_prior(likelihood, n):
    model, X, y, theta = problem(likelihood, n=n)
    w, delta = np.linspace(0.5, 2, n), np.linspace(0, 3, len(theta))
    risk = blr.Risk(model, X, y, likelihood=likelihood, weight=w, prior_precision=delta)
    W = theta.reshape(3, -1) if likelihood == "softmax" else theta
    expected = w @ TEXTBOOK[likelihood](X @ W[:2] + W[2], y) + delta @ theta**2 / 2
    assert_close(risk.value(theta), expected, 1e-13)


@each_likelihood
def test_linear_derivatives_match_finite_differences(likelihood):
    model, X, y, theta = problem(likelihood)
    w, delta = np.linspace(0, 2, 30), np.linspace(0, 3, len(theta))
    risk = blr.Risk(model, X, y, likelihood=likelihood, weight=w, prior_precision=delta)
    assert_close(risk.gradient(theta), derivative(risk.value, theta, 1e-5), 1e-8)
    assert_close(risk.hessian(theta), derivative(risk.gradient, theta, 1e-5), 1e-8)
    assert_close(risk.gauss_newton(theta), risk.hessian(theta), 1e-13)
    total = risk.per_example_gradients(theta).sum(axis=0) + delta * theta
    assert_close(total, risk.gradient(theta), 1e-13)


@each_likelihood
@pytest.mark.parametrize("hidden", [(), (3, 2)])
def test_weights_equal_repeats(likelihood, hidden):
    (model, X, y, theta), counts = problem(likelihood, hidden, n=5), [1, 0, 1, 50, 3]
    weighted = blr.Risk(model, X, y, likelihood=likelihood, weight=counts)
    repeated = blr.Risk(model, X.repeat(counts, 0), y.repeat(counts), likelihood=likelihood)
    for method in METHODS:
        assert_close(getattr(weighted, method)(theta), getattr(repeated, method)(theta), 1e-12)


@pytest.mark.parametrize("likelihood", ["logistic", "smoothed_hinge"])
def test_both_codings_of_binary_labels_give_one_risk(likelihood):
    model, X, y, theta = problem(likelihood)
    signs, bits, truths = (
        blr.Risk(model, X, labels, likelihood=likelihood).gradient(theta).tolist()
        for labels in (y, (y + 1) / 2, y > 0)
    )
    assert signs == bits == truths


@pytest.mark.parametrize(
    "model, likelihood, theta, gradient",
    [
        (blr.Linear(1), "logistic", [1e4, 0], [1, 1]),
        (blr.Linear(1, 2), "softmax", [0, 1e4, 0, 0], [-1, 1, -1, 1]),
    ],
)
def test_huge_logits_do_not_overflow(model, likelihood, theta, gradient):
    risk = blr.Risk(model, [[1], [1]], [0, 1], likelihood=likelihood, prior_precision=0)
    assert risk.value(theta) == 1e4
    assert_close(risk.gradient(theta), gradient, 1e-15)
    assert_close(risk.hessian(theta), np.zeros((len(theta),) * 2), 1e-15)


def test_minibatches_are_uniform_subsets_with_the_data_scaled_and_the_prior_not():
    """With one feature for each example, the gradient shows which were drawn."""
    w, theta = np.arange(1.0, 6.0), np.array([1.0, 1, 1, 1, 1, 0])
    risk = blr.Risk(blr.Linear(5), np.eye(5), np.zeros(5), likelihood="squared", weight=w)
    counts = collections.Counter()
    for batch in itertools.islice(blr.minibatches(risk, 2, 0), 1000):
        data_term = (batch.gradient(theta) - theta)[:5]
        (rows,) = np.nonzero(data_term)
        np.testing.assert_array_equal(data_term[rows], 5 / 2 * w[rows])
        counts[tuple(rows)] += 1
    assert set(counts) == set(itertools.combinations(range(5), 2))
    assert stats.chisquare(list(counts.values())).pvalue > 1e-4


@pytest.mark.parametrize("method", METHODS)
def test_the_average_over_all_minibatches_is_the_risk(method):
    risk, theta = random_risk(blr.Linear(2), "logistic", n=4), [0.3, -1.0, 0.5]
    drawn = itertools.islice(blr.minibatches(risk, 2, 0), 100)
    distinct = {round(batch.value(theta), 9): batch for batch in drawn}
    assert len(distinct) == 6
    average = np.mean([getattr(batch, method)(theta) for batch in distinct.values()], axis=0)
    assert_close(average, getattr(risk, method)(theta), 1e-13)
