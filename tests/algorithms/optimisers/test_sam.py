import numpy as np
import pytest
from scipy.optimize import minimize_scalar

import blr_ref as blr
from blr_ref.algorithms import gradient_descent, sam
from tests.algorithms.problem import START, logistic
from tests.oracles import assert_close


def test_no_radius_is_gradient_descent():
    options = dict(steps=10, rho=0.05, batch_size=5, precision=[1.0, 2.0, 3.0], rng=0)
    expected = gradient_descent(logistic(), START, **options).history.means
    assert_close(sam(logistic(), START, radius=0, **options).history.means, expected, 1e-12)


@pytest.mark.parametrize("kappa", [0.1, 0.5])
def test_in_one_dimension_it_rests_where_the_bound_does_at_the_matching_radius(kappa):
    def value(t):
        return np.logaddexp(0, 2 - t)

    def worst(c):
        return minimize_scalar(lambda e: e**2 / (2 * kappa) - value(c + e))

    decay = 0.8 / (1 + 0.8 * kappa)
    c = minimize_scalar(lambda c: decay * c**2 / 2 - worst(c).fun).x
    loss = blr.Loss(value, lambda t: -1 / (1 + np.exp(t - 2)), prior_precision=decay)
    assert_close(sam(loss, [0.0], steps=60, rho=0.5, radius=abs(worst(c).x)).q.mean, [c], 1e-6)


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_the_step_uphill_ignores_the_scale_of_the_loss(scale):
    bowl = blr.Loss(lambda t: scale * t @ t / 2, lambda t: scale * t)
    q = sam(bowl, [-3.0, 4.0], steps=1, rho=0.5, radius=5.0, precision=scale).q
    assert_close(q.mean, [0.0, 0.0], 1e-12)


def test_a_level_loss_leaves_only_the_prior():
    level = blr.Loss(lambda t: 0.0, np.zeros_like, prior_precision=1.0)
    assert sam(level, [2.0], steps=1, rho=0.25, radius=1.0).q.mean == 1.5


@pytest.mark.parametrize("radius", [-0.1, np.nan, np.inf])
def test_a_radius_must_be_a_length(radius):
    with pytest.raises(ValueError, match="radius"):
        sam(logistic(), START, steps=1, rho=0.1, radius=radius)


def test_a_step_uphill_out_of_the_domain_is_reported():
    barrier = blr.Loss(lambda t: -np.sqrt(t), lambda t: -0.5 / np.sqrt(t))
    with pytest.raises(blr.DomainError, match="gradient is not finite"):
        sam(barrier, [0.5], steps=1, rho=0.1, radius=1.0)
