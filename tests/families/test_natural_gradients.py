"""Differences and pathwise derivatives, against the Fisher route and against conjugacy."""

import numpy as np
import pytest
from scipy import special

import blr_ref as blr
from tests import oracles
from tests.families.cases import CASES
from tests.oracles import MEAN, PRECISION, assert_close

MIXED = blr.Product(
    blr.DiagonalGaussian([0.3], precision=4.0),
    blr.Bernoulli([0.3], signed=True),
    oracles.gaussian("full", 2),
)


def gap(q, loss, n, **options):
    explicit = blr.natural_gradient(q, loss, expectation=blr.gauss_hermite(n), **options)
    oracle = blr.natural_gradient_via_fisher(q, blr.Loss(loss.value), n_points=n)
    return np.abs(explicit - oracle).max() / np.abs(oracle).max()


@pytest.mark.parametrize(
    "case", [c for c in CASES if not hasattr(c.q, "precision")], ids=lambda case: case.name
)
def test_the_two_routes_agree(case):
    assert gap(case.q, oracles.quartic(case.q.mean.size), 36) < 1e-8


def test_the_two_routes_agree_for_a_matrix_of_precisions():
    q = blr.NormalWishart(MEAN[:2], kappa=2.0, scale=PRECISION[:2, :2] / 200, dof=40.0)
    assert gap(q, oracles.quartic(5), 7) < 1e-5  # The grid has five axes, so it is coarse.


@pytest.mark.parametrize("curvature", ["hessian", "reparameterization"])
def test_the_two_routes_agree_for_gaussian_factors(curvature):
    assert gap(MIXED, oracles.quartic(4), 5, curvature=curvature) < 1e-10


@pytest.mark.parametrize("q", [blr.Gamma(3, 2), blr.Beta(3, 2)], ids=repr)
def test_the_cross_check_notices_a_slightly_wrong_gradient(q):
    loss = oracles.quartic(1)
    assert gap(q, blr.Loss(loss.value, lambda t: loss.gradient(t) * (1 + 1e-6)), 36) > 1e-7


@pytest.mark.parametrize("seed", range(8))
def test_one_step_is_bayes_rule_from_any_start(seed):
    start, counts = np.exp(np.random.default_rng(seed).uniform(-1, 6, size=(2, 3)))
    poisson = blr.Loss(lambda t: 2 * t - counts[0] * np.log(t), lambda t: 2 - counts[0] / t)
    multinomial = blr.Loss(lambda t: -counts @ np.log(t), lambda t: -counts / t)
    for q, loss, lam in [
        (blr.Gamma(*start[:2]), poisson, [counts[0], -2]),
        (blr.Dirichlet(start), multinomial, counts),
    ]:
        (q,) = blr.learn(q, loss, rho=1.0, steps=1, expectation=blr.gauss_hermite(50))
        assert_close(q.natural_params, lam, 1e-6)


def test_samples_give_an_unbiased_gradient():
    q = blr.Product(blr.Gamma(0.7, 2), blr.Dirichlet([0.5, 2]), blr.Bernoulli([0.3]))
    loss, draws = oracles.softplus(4), blr.monte_carlo(30, 0)
    runs = np.array([blr.natural_gradient(q, loss, expectation=draws) for _ in range(60)])
    error = runs.mean(axis=0) - blr.natural_gradient_via_fisher(q, loss)
    assert (np.abs(error) < 5 * runs.std(axis=0) / np.sqrt(60)).all()


def test_delta_is_exact_for_a_loss_linear_in_each_variable():
    q = blr.Product(blr.Bernoulli([0.3], signed=True), blr.Categorical([0.2, 0.5, 0.3]))
    c = np.array([1.0, -2.0, 0.5])
    loss = blr.Loss(lambda t: t[0] * (c @ t[1:]), lambda t: np.r_[c @ t[1:], t[0] * c])
    assert_close(blr.natural_gradient(q, loss), blr.natural_gradient_via_fisher(q, loss), 1e-12)


def test_one_step_finds_a_softmax_too_sharp_for_probabilities():
    costs = np.array([0.0, 2000.0, 5000.0])
    start, loss = blr.Categorical(logits=costs), blr.Loss(lambda t: costs @ t)
    (q,) = blr.learn(start, loss, rho=1.0, steps=1, expectation=blr.monte_carlo(1, 0))
    assert_close(q.natural_params, [5000.0, 3000.0], 1e-15)
    assert_close(q.log_pdf(np.eye(3)), special.log_softmax(-costs), 1e-15)
    assert (q.entropy(), q.kl(start)) == (0, 5000)
