"""Laplace's approximation: its fixed point, its step sizes and what it reports."""

import numpy as np
import pytest
from scipy import optimize, stats

import blr_ref as blr
from blr_ref.algorithms import laplace_approximation
from tests import oracles
from tests.oracles import assert_close

SADDLE = blr.Loss(
    lambda t: t[0] ** 2 - t[1] ** 2 + t[1] ** 4,
    lambda t: [2 * t[0], 4 * t[1] ** 3 - 2 * t[1]],
    lambda t: np.diag([2, 12 * t[1] ** 2 - 2]),
)
ROSENBROCK = blr.Loss(optimize.rosen, optimize.rosen_der, optimize.rosen_hess)


def test_laplace_is_a_fixed_point_of_the_rule():
    risk = oracles.random_risk(blr.Linear(2), "logistic")
    q = laplace_approximation(risk, np.full(3, 30.0)).q
    assert_close(q.mean, optimize.root(risk.gradient, np.zeros(3), tol=1e-12).x, 1e-7)
    for rho in (0.1, 1.0):
        after = blr.step(q, blr.natural_gradient(q, risk), rho)
        assert_close(after.natural_params, q.natural_params, 1e-7)


def test_laplace_is_exact_for_a_gaussian():
    target = stats.multivariate_normal([1.0, -2.0], [[2.0, 0.9], [0.9, 1.0]])
    S = np.linalg.inv(target.cov)
    loss = blr.Loss(lambda t: 7 - target.logpdf(t), lambda t: S @ (t - target.mean), lambda t: S)
    result = laplace_approximation(loss, [0, 0])
    assert result.converged and result.history.steps.tolist() == [0, 1]
    assert_close(result.q.covariance, target.cov, 1e-12)
    assert result.log_evidence == pytest.approx(-7, abs=1e-12)


def test_the_loss_never_rises_on_the_way_through_a_non_convex_valley():
    for start in np.random.default_rng(0).normal(0, 3, (10, 2)):
        result = laplace_approximation(ROSENBROCK, start)
        assert result.converged and (np.diff(result.history.losses) < 1e-11).all()
        assert_close(result.q.precision, [[802, -400], [-400, 200]], 1e-4)


@pytest.mark.parametrize("unit", [1e-6, 1.0, 1e6])
@pytest.mark.parametrize("start", [1.0, 50.0])
def test_rho_backs_off_where_newton_cycles_or_diverges(start, unit):
    loss = blr.Loss(
        lambda t: np.hypot(1, t / unit),
        lambda t: t / unit**2 / np.hypot(1, t / unit),
        lambda t: np.hypot(1, t / unit) ** -3 / unit**2,
    )
    q = laplace_approximation(loss, [start * unit]).q
    assert_close(np.r_[q.mean, q.std] / unit, [0, 1], 1e-8)


def test_a_step_out_of_the_losss_domain_is_shortened():
    loss = blr.Loss(lambda t: t - np.log(t), lambda t: 1 - 1 / t, lambda t: t**-2)
    assert_close(laplace_approximation(loss, [10.0]).q.mean, [1], 1e-8)


@pytest.mark.parametrize("start", [[0, 0], [1, 0]])
def test_a_saddle_is_reported(start):
    with pytest.raises(blr.DomainError, match="saddle.*eigenvalue -2"):
        laplace_approximation(SADDLE, start)


def test_a_start_beside_the_saddle_finds_the_minimum():
    assert_close(laplace_approximation(SADDLE, [1, 1e-3]).q.mean, [0, 0.5**0.5], 1e-8)


@pytest.mark.parametrize(("diagonal", "place"), [([1.0, 0.0], "flat"), ([-1.0, -1.0], "maximum")])
def test_other_stationary_points_are_named(diagonal, place):
    with pytest.raises(blr.DomainError, match=place):
        laplace_approximation(oracles.quadratic(np.diag(diagonal), np.zeros(2)), [0, 0])


@pytest.mark.parametrize(
    "loss",
    [
        blr.Loss(lambda t: t**4, lambda t: 4 * t**3, lambda t: 12 * t**2),
        blr.Loss(np.exp, np.exp, np.exp),
    ],
)
def test_a_vanishing_gradient_without_a_curved_minimum_is_not_convergence(loss):
    with pytest.warns(UserWarning, match=r"not converged in \d+ steps"):
        assert not laplace_approximation(loss, [1.0], steps=200).converged
    with pytest.raises(blr.DomainError, match="no curved minimum"):
        laplace_approximation(loss, [1.0])


@pytest.mark.parametrize("bad", [{"steps": 0}, {"tolerance": 0}, {"start": [np.nan, 0]}])
def test_bad_input_is_named(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        laplace_approximation(SADDLE, **{"start": [1, 1]} | bad)
