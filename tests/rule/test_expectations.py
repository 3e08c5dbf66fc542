"""The delta method, Monte Carlo and Gauss–Hermite as weighted points."""

import numpy as np
import pytest
from scipy import stats

import blr_ref as blr
from tests import oracles
from tests.oracles import GAUSSIANS, assert_close, gaussian

each_gaussian = pytest.mark.parametrize("family", GAUSSIANS)


def gather(expectation, q):
    points, weights = zip(*expectation(q), strict=True)
    return np.concatenate(points), np.concatenate(weights)


@each_gaussian
def test_delta_puts_all_weight_on_the_mean(family):
    points, weights = gather(blr.delta, gaussian(family))
    assert points.tolist() == [oracles.MEAN.tolist()] and weights.tolist() == [1.0]


@pytest.mark.parametrize("n", [1, 2, 3, 6])
def test_gauss_hermite_is_exact_below_degree_2n_and_no_further(n):
    points, weights = gather(blr.gauss_hermite(n), blr.Gaussian([0.5], precision=0.25))
    ratios = [weights @ points[:, 0] ** k / stats.norm(0.5, 2).moment(k) for k in range(2 * n + 1)]
    assert_close(ratios[:-1], np.ones(2 * n), 1e-12)
    assert ratios[-1] < 0.99


@each_gaussian
def test_gauss_hermite_gives_the_moment_generating_function(family):
    q, a = gaussian(family), np.array([1.0, -2.0, 0.5])
    points, weights = gather(blr.gauss_hermite(15), q)
    assert_close(weights @ np.exp(points @ a), np.exp(a @ q.mean + a @ q.covariance @ a / 2), 1e-12)


@pytest.mark.parametrize("n, antithetic", [(1, False), (2501, False), (2, True), (2502, True)])
def test_monte_carlo_gives_n_distinct_points_of_equal_weight(n, antithetic):
    points, weights = gather(blr.monte_carlo(n, 0, antithetic=antithetic), gaussian("full"))
    assert np.unique(points, axis=0).shape == (n, 3)
    assert_close(weights, np.full(n, 1 / n), 1e-15)


@each_gaussian
def test_monte_carlo_natural_gradient_is_unbiased(family):
    q, loss, sampler = gaussian(family, 2), oracles.waves(2), blr.monte_carlo(2, 0)
    draws = np.array([blr.natural_gradient(q, loss, expectation=sampler) for _ in range(500)])
    errors = draws.mean(axis=0) - blr.natural_gradient_via_fisher(q, loss)
    assert (np.abs(errors) < 4.5 * stats.sem(draws)).all()


def test_monte_carlo_draws_afresh_and_repeats_from_a_seed():
    q, first, second = gaussian("full"), blr.monte_carlo(5, 1), blr.monte_carlo(5, 1)
    points = gather(first, q)[0]
    np.testing.assert_array_equal(points, gather(second, q)[0])
    assert not np.isin(points, gather(first, q)[0]).any()


@each_gaussian
def test_antithetic_pairs_cancel_odd_terms(family):
    q = gaussian(family)
    points, weights = gather(blr.monte_carlo(2050, 0, antithetic=True), q)
    assert_close(weights @ points, q.mean, 1e-13)
    assert_close(weights @ (points - q.mean) ** 3, np.zeros(3), 1e-14)


def test_memory_does_not_grow_with_the_number_of_samples():
    points, _ = next(blr.monte_carlo(10**12, 0)(gaussian("full")))
    assert points.nbytes < 10**7
