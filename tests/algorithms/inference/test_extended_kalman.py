import numpy as np
import pytest

import blr_ref as blr
from blr_ref.algorithms import extended_kalman_filter

X, Y = np.array([0.5, 1.0, 1.5, 2.0]), np.array([2.0, 0.4, 3.0, 5.0])


class Slope(blr.Model):
    n_params = 1

    def forward(self, theta, X):
        return theta[0] * X, X

    def backward(self, theta, tape, slopes):
        return np.array([slopes @ tape])


class Waiting(blr.Likelihood):
    def value(self, f, y):
        return f + y * np.exp(-f)

    def slope(self, f, y):
        return 1 - y * np.exp(-f)

    def bend(self, f, y):
        return y * np.exp(-f)


def line(rows=slice(None), **options):
    return blr.Risk(blr.Linear(1), X[rows], Y[rows], likelihood="squared", **options)


@pytest.mark.parametrize(("expectation", "spread"), [(blr.delta, 0), (blr.gauss_hermite(30), 1)])
def test_a_users_model_and_likelihood_follow_the_closed_form(expectation, spread):
    m, s = 0.0, 2.0
    for x, y in zip(X, Y, strict=True):
        h = y * np.exp(-m * x + spread * x * x / (2 * s))  # a log-normal's mean
        s += h * x * x
        m -= (1 - h) * x / s
    risk = blr.Risk(Slope(), X, Y, likelihood=Waiting(), prior_precision=2.0)
    q = extended_kalman_filter(risk, expectation=expectation).q
    assert np.allclose([q.mean[0], q.precision[0, 0]], [m, s], rtol=1e-10)


def test_weighted_regression_is_exact_when_stopped_and_taken_up_again():
    A, w = np.c_[X, np.ones(4)], np.array([2.0, 0.0, 3.0, 0.5])
    first = extended_kalman_filter(line(weight=w), callback=lambda t, q: t == 2)
    q = extended_kalman_filter(line(slice(2, 4), weight=w[2:], prior=first.q)).q
    S = (A.T * w) @ A + np.eye(2)
    assert np.allclose(q.precision, S) and np.allclose(S @ q.mean, A.T @ (w * Y))


def test_what_cannot_be_filtered_is_refused():
    with pytest.raises(TypeError, match="risk must be a Risk"):
        extended_kalman_filter(blr.Loss(np.sum))
    with pytest.raises(ValueError, match="prior_precision must be positive"):
        extended_kalman_filter(line(prior_precision=0))
    with pytest.raises(ValueError, match="start has 3"):
        extended_kalman_filter(line(), np.zeros(3))
    network = blr.Risk(blr.MLP([1, 2, 1]), X, 50 * Y, likelihood="squared")
    with pytest.warns(UserWarning, match="all zeros"):
        extended_kalman_filter(network)
    with pytest.raises(blr.DomainError, match="gauss_newton") as failure:
        extended_kalman_filter(network, network.model.init(0), curvature="hessian")
    assert failure.value.step == 1


def test_a_filters_prediction_has_the_spread_of_its_posterior():
    from blr_ref import Linear, Risk, algorithms

    ridge = Risk(Linear(1), [1, 2, 3], [1, 3, 8], likelihood="squared")
    exact = algorithms.newton(ridge, [0, 0], steps=2, rho=1.0).predict([5], interval=0.9)
    found = algorithms.extended_kalman_filter(ridge, [0, 0]).predict([5], interval=0.9)
    np.testing.assert_allclose(found, exact, rtol=1e-8)
