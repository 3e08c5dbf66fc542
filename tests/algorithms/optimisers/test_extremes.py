"""Scales and weights at which a careless formula would lose its answer."""

import numpy as np
import pytest

import blr_ref as blr
from blr_ref import algorithms

x, START = np.array([-1.0, 0.0, 1.0]), np.zeros(2)


def line(scale=1.0, **options):
    return blr.Risk(blr.Linear(1), scale * x, 2 * x + 1, likelihood="squared", **options)


@pytest.mark.parametrize("scale", [1e-8, 1e-9, 1e-30])
def test_a_whole_step_forgets_a_precision_far_above_the_curvature(scale):
    q = algorithms.newton(line(scale, prior_precision=0), START, steps=1).q
    np.testing.assert_allclose(q.mean, [2 / scale, 1], rtol=1e-12)
    q = algorithms.von(line(scale, prior_precision=0), START, steps=1, rho=1.0, n_samples=0).q
    np.testing.assert_allclose(q.precision, [2 * scale**2, 3], rtol=1e-12)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("model", [blr.Linear(1), blr.MLP([1, 2, 1], activation="relu")], ids=repr)
@pytest.mark.parametrize(("likelihood", "target"), [("poisson", 0), ("squared", 1e200)])
def test_an_example_of_weight_zero_is_as_good_as_absent(model, likelihood, target):
    masked = blr.Risk(model, [0, 1, 1e200], [1, 2, target], likelihood=likelihood, weight=[1, 1, 0])
    absent, theta = blr.Risk(model, [0, 1], [1, 2], likelihood=likelihood), np.ones(model.n_params)
    for name in "value", "gradient", "gauss_newton":
        np.testing.assert_allclose(getattr(masked, name)(theta), getattr(absent, name)(theta))
    ours, theirs = (
        algorithms.gradient_descent(risk, theta, steps=5, rho=1e-4) for risk in (masked, absent)
    )
    np.testing.assert_allclose(ours.q.mean, theirs.q.mean, rtol=1e-12)


def test_adam_does_not_depend_on_the_scale_of_the_loss():
    def run(scale):
        risk = line(weight=scale, prior_precision=0)
        return algorithms.adam(risk, START, steps=50, rho=0.01, eps=1e-8 * scale).q.mean

    np.testing.assert_allclose(run(1e-100), run(1.0), rtol=1e-10)


def test_an_update_that_overflows_is_named():
    with pytest.raises(blr.DomainError, match="the update overflowed"):
        algorithms.adam(line(1e160), START, steps=5, rho=0.01)


def test_a_schedule_may_not_make_the_precisions_memory_negative():
    with pytest.raises(ValueError, match=r"rho=1\.5 makes"):
        algorithms.von(line(), START, steps=3, rho=lambda t: 1.5 if t == 2 else 0.5)
