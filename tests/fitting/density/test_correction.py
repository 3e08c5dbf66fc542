"""Where the posterior is not Gaussian, the draws are right, or the summary says they are not."""

import math
import runpy
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import blr_ref as blr

SUITE = runpy.run_path(str(Path(__file__).parents[3] / "benchmarks" / "targets.py"))
TARGETS = SUITE["DEVELOPMENT"] | SUITE["HELD_OUT"]


def approximate(target, **options):
    how = dict(bounds=target.bounds, batched=True) | options
    return blr.approximate(target.log_density, target.start, **how)


def assert_right(result, target):
    draws, exact = result.sample(20_000, 0), target.draws(np.random.default_rng(0))
    light = np.delete(np.arange(exact.shape[1]), list(target.heavy))
    assert (abs(draws.mean(0) - exact.mean(0)) < 0.2 * exact.std(0))[light].all()
    assert_allclose(draws.std(0)[light], exact.std(0)[light], rtol=0.2)
    for low, high in np.quantile(draws, [0.05, 0.95], axis=0), result.intervals(0.9):
        assert_allclose(((low <= exact) & (exact <= high)).mean(0), 0.9, atol=0.05)
    assert result.reliable and result.summary().split()[:2] == ["Verdict", "reliable"]


@pytest.mark.parametrize(
    "name",
    """two modes; two narrow modes; banana; Gamma(0.1); funnel, d = 5; eight schools; period;
    truncated normal; Cauchy; two relabelled means; an undeclared edge; order statistics;
    eight schools, centred""".replace("\n   ", "").split("; "),
)
def test_the_draws_are_right_and_nothing_warns(name):
    assert_right(approximate(TARGETS[name]), TARGETS[name])


def test_modes_are_listed_with_their_masses_and_q_sits_on_the_heaviest():
    result = approximate(TARGETS["two modes"])  # from the lighter one
    masses, means = zip(*result.modes, strict=True)
    assert_allclose(masses, [0.8, 0.2], atol=0.02)
    assert_allclose(np.ravel(means), [10, 0], atol=0.1)
    assert_allclose([result.q.mean[0], result.q.std[0]], [10, 1], rtol=0.02)
    assert_allclose(sorted(result.mixture.weights), [0.2, 0.8], atol=0.02)
    assert result.log_evidence == pytest.approx(np.log(2 * np.pi) / 2, abs=0.01)
    assert "Mode 2 of 2" in result.summary()


def test_every_relabelling_is_found():
    masses = [mass for mass, _ in approximate(TARGETS["three relabelled means"]).modes]
    assert_allclose(masses, np.full(6, 1 / 6), atol=0.02)


def test_more_modes_than_can_be_listed_are_not_passed_off_as_all():
    with pytest.warns(UserWarning, match="do not use these numbers.*modes"):
        blr.approximate(lambda x: -((x**2 - 4) ** 2).sum(1), np.ones(6), batched=True)


def test_a_gaussian_is_kept_as_it_is():
    result = blr.approximate(lambda x: -(x**2).sum(1), np.ones(3), batched=True)
    assert len(result.mixture.components) == 1 and not result.modes
    assert len(np.unique(result.sample(50_000, 0)[:, 0])) == 50_000
    assert result.log_evidence == pytest.approx(1.5 * np.log(np.pi), abs=1e-6)


def test_a_centred_hierarchy_is_not_refused_as_improper():
    target, y = SUITE["groups"](50, 0.7, True), np.random.default_rng(50).normal(1, 1.49**0.5, 50)

    def gradient(x):
        mu, tau, z = x[:, :1], x[:, 1:2], x[:, 2:]
        u = (z - mu) / tau**2
        of_tau = ((z - mu) * u - 1).sum(1, keepdims=True) / tau - 2 * tau / (25 + tau**2)
        return np.hstack([u.sum(1, keepdims=True) - mu / 25, of_tau, (y - z) / 0.49 - u])

    assert_right(approximate(target, gradient=gradient), target)


def test_differences_do_not_run_away():
    y = np.array([8, 2, 12, 6, 29, 6, 12, 4])

    def f(t):
        e = t[:, :1] + t[:, 1:2] * t[:, 2:]
        prior = (t[:, 2:] ** 2).sum(1) / 2 + 2 * np.log1p(t[:, :2] ** 2 / 2700).sum(1)
        return (y * e - np.exp(e)).sum(1) - prior

    start, bounds = np.r_[0, 1.0, np.zeros(8)], ([None, 0] + [None] * 8, None)
    assert blr.approximate(f, start, bounds=bounds, batched=True).elbo == pytest.approx(119.5, 2e-3)


def test_a_function_may_fail_far_from_the_mass():
    def f(x):  # math.exp overflows where the search for modes goes.
        return 20 * x[0] - math.exp(x[0])

    draws = blr.approximate(f, [1.0]).sample(20_000, 0)
    assert draws.mean() == pytest.approx(stats.loggamma(20).mean(), abs=0.02)
    assert blr.approximate(lambda x: -math.cosh(x[0] / 2), [1.0]).reliable


def test_a_function_may_fail_where_a_step_overshoots():
    def f(x):  # From 0 this is nearly a line, so the first steps go far past 30.
        if (x > 40).any():
            raise np.linalg.LinAlgError
        return -50 * np.hypot(1, x[:, 0] - 30)

    assert blr.approximate(f, [0.0], batched=True).q.mean[0] == pytest.approx(30, abs=0.02)
