"""`learn` is the natural gradient and the rule, repeated."""

import numpy as np
import pytest

import blr_ref as blr
from tests import oracles
from tests.oracles import GAUSSIANS, assert_close, gaussian, quadratic

ORIGIN, BOWL = blr.FixedGaussian([0.0], precision=1.0), quadratic([[1]], [3])


def means(path):
    return [q.mean.item() for q in path]


@pytest.mark.parametrize("family", GAUSSIANS)
@pytest.mark.parametrize("rule", [blr.step, blr.positive_step])
@pytest.mark.parametrize("curvature", ["hessian", "reparameterization"])
def test_learn_yields_q_after_each_step_of_the_rule(family, rule, curvature):
    q, loss, sampler = gaussian(family), oracles.softplus(3), blr.monte_carlo(3, 0)
    choices = dict(expectation=blr.monte_carlo(3, 0), curvature=curvature, rule=rule)
    path = list(blr.learn(q, loss, rho=0.1, steps=5, **choices))
    assert len(path) == 5
    for learned in path:
        q = rule(q, blr.natural_gradient(q, loss, expectation=sampler, curvature=curvature), 0.1)
        np.testing.assert_array_equal(learned.natural_params, q.natural_params)


def test_a_schedule_of_one_over_t_averages_a_stream_of_losses():
    losses = (quadratic([[1]], [b]) for b in (2, 4, 9))
    path = blr.learn(ORIGIN, losses, rho=lambda t: 1 / (t + 1), steps=3)
    assert_close(means(path), [2, 3, 5], 1e-15)


@pytest.mark.parametrize("steps", [0, 2])
def test_learn_takes_no_more_losses_than_steps(steps):
    losses = iter([BOWL] * 5)
    assert len(list(blr.learn(ORIGIN, losses, rho=0.5, steps=steps))) == steps
    assert len(list(losses)) == 5 - steps


def test_learn_is_lazy():
    assert next(blr.learn(ORIGIN, BOWL, rho=0.5, steps=10**15)).mean.item() == 1.5


def test_running_out_of_losses_is_an_error():
    with pytest.raises(ValueError, match="ran out after 2 of 3"):
        list(blr.learn(ORIGIN, [BOWL, BOWL], rho=0.5, steps=3))


def test_a_failed_run_hands_back_its_last_good_q():
    q, cap = blr.Gaussian([0.0], precision=1.0), quadratic([[-1]], [0])
    with pytest.raises(blr.DomainError, match="at step 3") as caught:
        list(blr.learn(q, cap, rho=0.25, steps=10))  # s = 1, 1/2, 1/8, −5/32
    assert caught.value.step == 3
    assert caught.value.last.precision.item() == 0.125


def test_a_distant_optimum_is_not_taken_for_divergence():
    path = blr.learn(ORIGIN, quadratic([[1]], [1e15]), rho=0.5, steps=60)
    assert_close(means(path)[-1], 1e15, 1e-14)


def test_the_delta_method_settles_on_laplaces_approximation():
    loss = oracles.softplus(3)
    *_, q = blr.learn(gaussian("full"), loss, rho=0.5, steps=80)
    assert_close(loss.gradient(q.mean), np.zeros(3), 1e-12)
    assert_close(q.precision, loss.hessian(q.mean), 1e-12)


def test_a_diagonal_gaussian_finds_the_mean_and_the_diagonal_of_a_quadratic():
    Q, b = oracles.PRECISION, np.array([1.0, 2.0, 3.0])
    *_, q = blr.learn(
        blr.DiagonalGaussian([0, 0, 0], precision=1), quadratic(Q, b), rho=0.5, steps=150
    )
    assert_close(q.mean, np.linalg.solve(Q, b), 1e-12)
    assert_close(q.precision, np.diag(Q), 1e-12)
