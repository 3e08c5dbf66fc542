"""The report's figures: their mathematics, and the claims that the gallery makes."""

from functools import partial

import numpy as np
import pytest
from scipy import integrate, optimize, stats

import blr_ref as blr
from blr_ref.datasets import breast_cancer
from blr_ref.figures import making, registry, results
from blr_ref.figures.report import landscapes, sag, smoothing
from tests.oracles import loops_samples

# Whoever makes a figure cannot act on advice about its settings.
pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def printed_loss(theta):
    dip = 0.65 * np.exp(-30 * (theta - 0.5) ** 2)
    return 0.85 - 0.15 * (np.cos(0.8 * np.pi * theta) ** 2 + 1) - dip


@pytest.fixture(scope="module")
def quick(tmp_path_factory):
    """Make a figure's preview, pictures and all, and return its numbers."""
    run, made = making.Run(tmp_path_factory.mktemp("figures"), quick=True), {}

    def result(name):
        if name not in made:
            stem = making.make(*registry.select([name]), run)
            made[name] = results.read(stem.with_suffix(".json"), name)
        return made[name]

    return result


@pytest.mark.parametrize(
    "loss, smoothed",
    [
        (printed_loss, landscapes.smoothed_bumpy),
        (lambda x: landscapes.wall.value(np.array([x])), landscapes.smoothed_wall),
        (lambda x: landscapes.two_wells.value(np.array([x])), landscapes.smoothed_two_wells),
    ],
)
def test_closed_form_averages_equal_numerical_integrals(loss, smoothed):
    for mean, std in np.random.default_rng(0).uniform([-2, 0.05], [2, 0.7], (4, 2)):
        z = np.linspace(-12, 12, 601)
        values = [loss(theta) for theta in mean + std * z] * stats.norm.pdf(z)
        assert smoothed(mean, std) == pytest.approx(integrate.trapezoid(values, z), rel=1e-9)


def test_the_kernel_equals_numpy_on_the_same_draws():
    means, stds, rng = np.linspace(-2, 2, 37), np.array([0.1, 1.0]), np.random.default_rng(0)
    draws, around = loops_samples(50, rng), partial(blr.FixedGaussian, means)
    expected = [printed_loss(next(draws(around(precision=s**-2)))[0]).mean(0) for s in stds]
    np.testing.assert_allclose(smoothing.heat_map(means, stds, 50, seed=0), expected, rtol=1e-12)


def test_the_heat_map_misses_the_closed_form_by_its_standard_error():
    means, stds, samples = np.linspace(-2, 2, 41), np.linspace(0.1, 1, 10), 4000
    z = np.linspace(-8, 8, 801)
    losses = printed_loss(means[:, None] + stds[:, None, None] * z)
    exact = landscapes.smoothed_bumpy(means, stds[:, None])
    variance = integrate.trapezoid(losses**2 * stats.norm.pdf(z), z) - exact**2
    errors = (smoothing.heat_map(means, stds, samples, 0) - exact) / np.sqrt(variance / samples)
    assert stats.kstest(errors.ravel(), "norm").pvalue > 1e-3


def test_beside_a_wall_the_rule_settles_at_the_smoothed_minimum(quick):
    wall = quick("smoothing")["data"]["wall"]
    for std, found, exact in zip(wall["stds"], wall["found"], wall["exact"], strict=True):
        best = optimize.minimize_scalar(landscapes.smoothed_wall, (0, 1), args=(std,)).x
        assert [found, exact] == pytest.approx([best, best], abs=1e-5)
        assert found > 0


def test_the_wide_well_wins_only_when_q_is_wide_enough(quick):
    wells = quick("smoothing")["data"]["wells"]
    sharp, wide = (wells["expected_loss_from"][name] for name in ("sharp", "wide"))
    assert sharp[0] < wide[0] and sharp[2] > wide[2]
    ends = wells["mean_from"]["sharp"]
    assert ends[0] == pytest.approx(-1, abs=0.01)
    best = optimize.minimize_scalar(landscapes.smoothed_two_wells, (0, 2), args=(0.6,)).x
    assert ends[-1] == pytest.approx(best, abs=1e-3)


def test_sampled_networks_agree_on_the_moons_and_disagree_away_from_them(quick):
    statistics = quick("moons")["statistics"]
    for method in ("GD", "rule"):  # No straight line gets above 0.9.
        assert min(statistics[method]["test_accuracy"]["by_seed"]) > 0.93
    rule = statistics["rule"]
    assert rule["disagreement_far_away"]["mean"] > rule["disagreement_on_data"]["mean"] > 0


def test_the_plotted_svm_loss_is_the_mean_of_the_hinges(quick):
    X, y = breast_cancer()
    margins = (2 * y - 1) * (X.sum(axis=1) + 1)
    hinges = np.where(margins < 0, 0.5 - margins, 0.5 * np.maximum(1 - margins, 0) ** 2)
    assert quick("sag")["statistics"]["report_first_loss"] == pytest.approx(hinges.mean(), rel=1e-5)


def test_sag_reaches_the_minimum_that_scipy_finds():
    best = sag.minimum(sag.SOUND.risk(), np.zeros(31))
    losses = sag.trace(sag.Task(sag.SOUND, "SAG", rho=1.0, steps=60_000, n_samples=0))["losses"]
    assert losses[-1] == pytest.approx(best, abs=1e-10)


def test_sag_falls_below_sgds_floor_until_sampling_gives_it_one(quick):
    statistics = quick("sag")["statistics"]
    at_mean, sampled = (statistics[f"gap_in_last_tenth_{v}"] for v in ("at_mean", "sampled"))
    assert 10 * at_mean["SAG"] < sampled["SAG"] < min(at_mean["SGD"], sampled["SGD"])
