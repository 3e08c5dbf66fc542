"""The score-function estimator against the explicit natural gradient."""

import numpy as np
import pytest

import blr_ref as blr
from blr_ref.algorithms import natural_evolution_strategies, score_function_gradient
from tests import oracles
from tests.oracles import assert_close

Q, B = np.array([[2.0, 0.6], [0.6, 1.0]]), np.array([1.0, -1.0])
BOWL = blr.Loss(lambda t: t @ Q @ t / 2 - B @ t)
every_gaussian = pytest.mark.parametrize(
    "q",
    [
        blr.FixedGaussian([0.5, -1], precision=Q),
        blr.DiagonalGaussian([0.5, -1], precision=[2, 3]),
        blr.Gaussian([0.5, -1], precision=Q),
    ],
    ids=lambda q: type(q).__name__,
)


@every_gaussian
def test_the_score_function_equals_the_natural_gradient_in_expectation(q):
    loss, exact = oracles.quartic(2), blr.gauss_hermite(6)
    estimate = score_function_gradient(q, blr.Loss(loss.value), expectation=exact)
    assert_close(estimate, blr.natural_gradient(q, loss, expectation=exact), 1e-11)


@every_gaussian
def test_even_one_mirrored_pair_is_unbiased(q):
    pair = blr.monte_carlo(2, 0, antithetic=True)
    draws = np.array([score_function_gradient(q, BOWL, expectation=pair) for _ in range(2000)])
    error = draws.mean(axis=0) - blr.natural_gradient(q, oracles.quadratic(Q, B))
    assert (abs(error) < 4 * draws.std(axis=0) / np.sqrt(len(draws))).all()


def test_a_step_is_the_textbook_update_in_whitened_noise():
    start, points = np.array([0.5, -1.0]), []
    loss = blr.Loss(lambda t: points.append(t) or BOWL.value(t))
    q = natural_evolution_strategies(loss, start, steps=1, rho=0.01, rng=0, rule=blr.step).q
    z = np.array(points[1:51]) - start
    values = np.array([BOWL.value(start + each) for each in z]) - BOWL.value(start)
    U = np.mean([(np.outer(e, e) - np.eye(2)) * v for e, v in zip(z, values, strict=True)], axis=0)
    assert_close(q.precision, np.eye(2) + 0.01 * U, 1e-12)
    assert_close(q.mean, start - 0.01 * np.linalg.solve(q.precision, values @ z / 50), 1e-12)


def test_at_temperature_one_q_becomes_the_posterior():
    q = natural_evolution_strategies(
        BOWL, [0, 0], steps=200, rho=lambda t: 2 / (t + 10), rng=0, temperature=1
    ).q
    assert q.kl(blr.Gaussian(np.linalg.solve(Q, B), precision=Q)) < 0.02


@pytest.mark.parametrize("family", ["full", "diagonal"])
def test_a_staircase_with_no_useful_gradient_is_descended(family):
    stairs = blr.Loss(lambda t: abs(np.round(t - [3, -2])).sum())
    result = natural_evolution_strategies(
        stairs, [0, 0], steps=100, rho=0.3, rng=0, family=family, records=2
    )
    assert result.history.losses.tolist() == [5, 0, 0]


@pytest.mark.parametrize(
    "bad", [{"n_samples": 0}, {"n_samples": 3}, {"temperature": -1}, {"family": "dense"}]
)
def test_bad_input_is_named(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        natural_evolution_strategies(BOWL, [0, 0], steps=1, rho=0.1, **bad)


def test_the_delta_method_is_refused():
    with pytest.raises(ValueError, match="delta would give zero"):
        score_function_gradient(blr.Gaussian(B, precision=1), BOWL, expectation=blr.delta)


def test_a_loss_that_is_not_finite_names_the_step():
    wall = blr.Loss(lambda t: np.inf if t[0] > 0.1 else 0.0)
    with pytest.raises(blr.DomainError, match="at step 1, .* not finite"):
        natural_evolution_strategies(wall, [0], steps=5, rho=0.1, rng=0)
