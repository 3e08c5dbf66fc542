"""The Uniform family, and the Lie-group rule for it."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, stats

import blr_ref as blr
from blr_ref.algorithms import learn_uniform, uniform_step

GRID = blr.gauss_hermite(12)


def power(c, p):
    return blr.Loss(lambda t: c * np.sum(t**p), lambda t: c * p * t ** (p - 1))


def test_the_family_agrees_with_scipy():
    q, peer = blr.Uniform([0.5, 3.0]), stats.uniform(0, [0.5, 3.0])
    points = np.array([[0.2, 1.0], [0.6, 1.0], [0.2, -0.1]])
    assert_allclose(q.log_pdf(points), peer.logpdf(points).sum(axis=1))
    assert q.entropy() == pytest.approx(peer.entropy().sum())
    assert stats.kstest(peer.cdf(q.sample(2000, 0)).ravel(), "uniform").pvalue > 1e-3


@pytest.mark.parametrize(("c", "p", "tau"), [(0.5, 2, 1), (3, 1, 1), (0.01, 4, 1), (2, 3, 0.1)])
def test_a_power_loss_reaches_its_closed_form_optimum(c, p, tau):
    options = dict(steps=100, rho=0.5 / (p * tau), expectation=GRID, temperature=tau)
    q = learn_uniform(power(c, p), blr.Uniform(0.1), **options).q
    assert_allclose(q.upper, (tau * (p + 1) / (c * p)) ** (1 / p), rtol=1e-12)


@pytest.mark.parametrize("b", [0.1, 1.0, 4.0])
def test_a_step_is_gradient_descent_in_log_b(b):
    def objective(u):
        return integrate.quad(np.cos, 0, np.exp(u))[0] / np.exp(u) - u

    slope = (objective(np.log(b) + 1e-5) - objective(np.log(b) - 1e-5)) / 2e-5
    new = uniform_step(
        blr.Uniform(b), blr.Loss(np.cos, lambda t: -np.sin(t)), 0.3, expectation=GRID
    )
    assert_allclose(np.log(new.upper / b), -0.3 * slope, atol=1e-8)


def test_sampled_steps_are_unbiased_in_log_b():
    sampled = blr.monte_carlo(5, 0)
    logs = [
        uniform_step(blr.Uniform(2.0), power(0.5, 2), 1.0, expectation=sampled).entropy()
        for _ in range(400)
    ]
    assert abs(np.mean(logs) - (np.log(2) - 1 / 3)) < 4 * stats.sem(logs)


def test_the_path_does_not_depend_on_the_units():
    def path(unit):
        loss, start = power(unit**-2, 2), blr.Uniform(0.2 * unit)
        return learn_uniform(loss, start, steps=8, rho=0.3, expectation=GRID).history.means / unit

    assert_allclose(path(1e6), path(1.0), rtol=1e-12)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: blr.Uniform([1.0, 0.0]), "upper must be positive"),
        (lambda: blr.Uniform(np.inf), "upper must be finite"),
        (lambda: uniform_step([1.0], power(1, 2), 0.1, expectation=GRID), "q must be a Uniform"),
        (lambda: uniform_step(blr.Uniform(1e3), power(1, 2), 1, expectation=GRID), "Lower rho"),
        (
            lambda: learn_uniform(power(0, 1), blr.Uniform(1), steps=99, rho=1, expectation=GRID),
            "diverging.*finite integral",
        ),
    ],
)
def test_bad_input_is_explained(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()
