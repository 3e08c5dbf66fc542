"""The uncertainty figure: its sampler, its scores, and its preview."""

import numpy as np
import pytest
from scipy import stats

import blr_ref as blr
from blr_ref.figures import hmc, registry, uncertainty


def assert_moments(draws, mean, covariance):
    """Whitened draws have moments 0 and I, to within standard errors across independent chains."""
    z = (draws - mean) @ np.linalg.inv(np.linalg.cholesky(covariance)).T
    for by_chain in (z.mean(axis=0), np.einsum("tci,tcj->cij", z, z) / len(z) - np.eye(len(mean))):
        error = stats.sem(by_chain, axis=0)
        assert np.all(error < 0.03)
        assert np.all(np.abs(by_chain.mean(axis=0)) < 4 * error)


def test_hmc_recovers_a_correlated_gaussian():
    mean, covariance = np.array([1.0, -2.0]), np.array([[1.0, 1.6], [1.6, 4.0]])
    precision, rng = np.linalg.inv(covariance), np.random.default_rng(0)
    target = stats.multivariate_normal(mean, covariance)
    chains = hmc.sample(
        lambda t: (-target.logpdf(t), (t - mean) @ precision),
        rng.normal(0, 5, (64, 2)),
        warmup=200,
        draws=400,
        leaps=5,
        rng=rng,
    )
    assert_moments(chains.draws, mean, covariance)
    assert chains.acceptance == pytest.approx(0.8, abs=0.05)
    assert hmc.split_r_hat(chains.draws).max() < 1.01


def test_leapfrog_follows_an_oscillator_to_second_order_and_retraces_its_steps():
    def error(leaps):
        x, r = hmc.leapfrog(1.0, 0.0, hmc.velocity, np.negative, 2 / leaps, leaps)
        back = hmc.leapfrog(x, -r, hmc.velocity, np.negative, 2 / leaps, leaps)
        assert back == pytest.approx((1, 0), abs=1e-12)
        return np.hypot(x - np.cos(2), r + np.sin(2))

    assert error(20) / error(40) == pytest.approx(4, rel=0.01)


def test_the_reference_samples_the_loss_that_the_optimisers_get():
    rng = np.random.default_rng(0)
    (x, y), thetas = rng.normal(size=(2, 6)), rng.normal(size=(3, 13))
    risk = blr.Risk(blr.MLP([1, 4, 1]), x, y, likelihood="squared", weight=25.0)
    values, gradients = uncertainty.energy(thetas, x, y, noise=0.2)
    np.testing.assert_allclose(values, [risk.value(theta) for theta in thetas])
    np.testing.assert_allclose(gradients, [risk.gradient(theta) for theta in thetas])


def test_r_hat_notices_chains_that_disagree_or_drift():
    draws = np.random.default_rng(0).standard_normal((1000, 4))
    assert hmc.split_r_hat(draws) < 1.01
    assert hmc.split_r_hat(draws + np.array([0, 0, 0, 2])) > 1.2
    assert hmc.split_r_hat(draws + np.linspace(0, 4, 1000)[:, None]) > 1.2


def test_the_predictive_is_a_mixture_of_gaussians():
    rng = np.random.default_rng(0)
    outputs, targets = rng.normal(size=(2, 3)), rng.normal(size=(4, 3))
    a, b = (stats.norm(f, 0.7) for f in outputs)
    rank, log_density = uncertainty.predictive(outputs, targets, 0.7)
    np.testing.assert_allclose(rank, (a.cdf(targets) + b.cdf(targets)) / 2)
    np.testing.assert_allclose(np.exp(log_density), (a.pdf(targets) + b.pdf(targets)) / 2)


@pytest.mark.parametrize("width", [0.5, 1.0, 2.0])
def test_coverage_follows_the_width_of_the_interval(width):
    targets = stats.norm.ppf((np.arange(1000) + 0.5) / 1000)
    expected = 2 * stats.norm.cdf(width * stats.norm.ppf(0.95)) - 1
    assert uncertainty.coverage(stats.norm.cdf(targets / width), 0.9) == pytest.approx(
        expected, abs=0.002
    )


def test_the_default_fit_is_scored_by_the_intervals_that_it_predicts():
    rng = np.random.default_rng(0)
    x = rng.uniform(-2, 2, 20)
    fit = blr.fit(x, rng.normal(np.sin(2 * x), 0.2), likelihood="squared", model=blr.MLP([1, 3, 1]))
    _, low, high = fit.predict(uncertainty._GRID, interval=0.5)
    _, (rank, _) = uncertainty._predict(fit, np.array([low, high]), 10)
    np.testing.assert_allclose(rank.T, np.tile([0.25, 0.75], (len(low), 1)))


def test_the_preview_shows_less_spread_than_the_reference_away_from_the_data():
    (entry,) = registry.select(["uncertainty"])
    short = {"steps": 400, "rho": 0.05, "leaps": 40}  # too few steps to be worth compiling
    statistics = blr.figures.run("uncertainty", quick=True, jobs=1, **short).statistics
    assert entry not in registry.select([])
    assert statistics["Adam"]["spread_over_hmc_away"]["mean"] == 0
    for method in ("VOGN", "IVON"):
        assert 0 < statistics[method]["spread_over_hmc_away"]["mean"] < 1
    assert statistics["Laplace"]["spread_over_hmc_on_data"]["mean"] == pytest.approx(1, abs=0.2)
