"""The report's figures: their mathematics, and the claims that the gallery makes."""

from functools import cache, partial

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, optimize, stats

import blr_ref as blr
from blr_ref.datasets import breast_cancer, two_moons
from blr_ref.figures import own_data
from blr_ref.figures.report import landscapes, moons, sag, smoothing
from blr_ref.figures.study import Run
from tests.oracles import loops_samples

# Whoever makes a figure cannot act on advice about its settings.
pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def printed_loss(theta):
    dip = 0.65 * np.exp(-30 * (theta - 0.5) ** 2)
    return 0.85 - 0.15 * (np.cos(0.8 * np.pi * theta) ** 2 + 1) - dip


WELLS = smoothing.SETTINGS["wells"].values()
SHORT = {"seeds": 2, "report": {"steps": 50}, "sound": {"passes": 40}}


@cache
def quick(name):
    return vars(blr.figures.run(name, quick=True))


def smoothed_wall(mean, std, steepness=4.0):
    return landscapes.smoothed_wall(mean, std, steepness)


def smoothed_wells(mean, std):
    return landscapes.smoothed_wells(mean, std, *WELLS)


@pytest.mark.parametrize(
    "loss, smoothed",
    [
        (printed_loss, landscapes.smoothed_bumpy),
        (lambda x: landscapes.wall(4.0).value(np.array([x])), smoothed_wall),
        (lambda x: landscapes.wells(*WELLS).value(np.array([x])), smoothed_wells),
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


def test_beside_a_wall_the_rule_settles_at_the_smoothed_minimum():
    wall = quick("smoothing")["data"]["wall"]
    for std, found, exact in zip(wall["stds"], wall["found"], wall["exact"], strict=True):
        best = optimize.minimize_scalar(smoothed_wall, (0, 1), args=(std,)).x
        assert [found, exact] == pytest.approx([best, best], abs=1e-5)
        assert found > 0


def test_the_wide_well_wins_only_when_q_is_wide_enough():
    wells = quick("smoothing")["data"]["wells"]
    sharp, wide = (wells["expected_loss_from"][name] for name in ("sharp", "wide"))
    assert sharp[0] < wide[0] and sharp[2] > wide[2]
    ends = wells["mean_from"]["sharp"]
    assert ends[0] == pytest.approx(-1, abs=0.01)
    best = optimize.minimize_scalar(smoothed_wells, (0, 2), args=(0.6,)).x
    assert ends[-1] == pytest.approx(best, abs=1e-3)


def test_sampled_networks_agree_on_the_moons_and_disagree_away_from_them():
    statistics = quick("moons")["statistics"]
    for method in ("GD", "rule"):  # No straight line gets above 0.9.
        assert min(statistics[method]["test_accuracy"]["by_seed"]) > 0.93
    rule = statistics["rule"]
    assert rule["disagreement_far_away"]["mean"] > rule["disagreement_on_data"]["mean"] > 0


def test_the_plotted_svm_loss_is_the_mean_of_the_hinges():
    X, y = breast_cancer()
    margins = (2 * y - 1) * (X.sum(axis=1) + 1)
    hinges = np.where(margins < 0, 0.5 - margins, 0.5 * np.maximum(1 - margins, 0) ** 2)
    assert quick("sag")["statistics"]["report_first_loss"] == pytest.approx(hinges.mean(), rel=1e-5)


def test_sag_reaches_the_minimum_that_scipy_finds():
    problem = *breast_cancer(), sag.SETTINGS["sound"]
    losses = sag.trace(*problem, "SAG", rho=1.0, steps=15_000, draws=0, seed=0)["losses"]
    assert losses[-1] == pytest.approx(sag.minimum(sag.svm(*problem)), abs=1e-10)


def test_the_authors_conventions_give_the_printed_figure():
    _, found = sag.as_printed(*breast_cancer(), sag.SETTINGS["report"], Run())
    assert round(found["GD"]["first"]) == 142_528
    assert [found[method]["first_step_at_zero"] for method in sag.METHODS] == [20_600, None, 20_600]
    # SGD's curve is straight, and falls to 135,211 in 60,000 steps.
    assert 142_528 - found["SGD"]["last"] == pytest.approx(142_528 - 135_211, rel=0.02)


def test_sag_falls_below_sgds_floor_until_sampling_gives_it_one():
    statistics = quick("sag")["statistics"]
    at_mean, sampled = (statistics[f"gap_in_last_tenth_{v}"] for v in ("at_mean", "sampled"))
    assert 10 * at_mean["SAG"] < sampled["SAG"] < min(at_mean["SGD"], sampled["SGD"])


def test_the_wall_and_the_wells_follow_their_settings():
    wells = {"sharp": {"centre": 3.0}, "wide": {"centre": -2.0}}
    result = blr.figures.run("smoothing", quick=True, n_stds=2, wall_steepness=2, wells=wells)
    best = optimize.minimize_scalar(smoothed_wall, (0, 1), args=(0.6, 2.0)).x
    assert result.data["wall"]["found"][-1] == pytest.approx(best, abs=1e-5)
    ends = result.data["wells"]["mean_from"]
    assert [ends["sharp"][0], ends["wide"][0]] == pytest.approx([3, -2], abs=1e-3)


def test_without_tempering_the_rule_does_no_better_than_a_straight_line():
    statistics = quick("moons")["statistics"]
    assert 0.8 < statistics["rule_untempered"]["test_accuracy"]["mean"] < 0.9


def test_moons_takes_a_frame_in_any_units_and_draws_its_labels_as_typed():
    X, y = two_moons(1200, 0.15, rng=0)
    frame = pd.DataFrame(X * [1e6, 1e-3] + [5e7, 0], columns=["cost", "dose"])
    labels = pd.Series(np.where(y == 1, "$5 to $9", "_none"))
    result = blr.figures.run("moons", quick=True, data=(frame, labels))
    for method in ("GD", "rule"):
        assert min(result.statistics[method]["test_accuracy"]["by_seed"]) > 0.93
    assert len(result.data["X"]) == 900 and result.data["x1"][0] > 4e7
    figure = result.draw("b")
    figure.draw_without_rendering()
    legend = [text.get_text() for text in figure.axes[0].get_legend().get_texts()]
    assert legend[:2] == [r"class \$5 to \$9", "class _none"]


@pytest.mark.parametrize("shape", [(60, 2), (1500, 3), (400, 80)])
def test_sags_steps_suit_data_of_any_size_and_scale(shape):
    X = np.random.default_rng(0).normal(size=shape)
    labels, X[:, -1] = np.where(X[:, 0] > 0, "yes", "no"), 7.0
    result = blr.figures.run("sag", quick=True, data=(1e5 * X, labels), **SHORT)
    for method, curve in result.data["at_mean"].items():
        assert curve["median"][-1] < curve["median"][0] / 5
        assert result.statistics["test_accuracy"]["at_mean"][method] > 0.8
    losses = result.data["report"]["GD"]["losses"]
    assert np.all(np.diff(losses) <= 0) and losses[-1] < losses[0]
    assert len(result.draw().axes) == 3  # The printed figure is about the report's data alone.


def test_labels_that_are_noise_can_be_fitted_but_not_predicted():
    rng = np.random.default_rng(0)
    data = rng.normal(size=(200, 150)), rng.integers(2, size=200)
    statistics = blr.figures.run("sag", quick=True, data=data, test_share=0.5, **SHORT).statistics
    assert statistics["minimum"] < 0.25 * 0.5 * 100
    assert abs(statistics["test_accuracy"]["at_mean"]["SAG"] - 0.5) < 4 * 0.05


def test_an_ordered_y_keeps_its_order_and_any_other_is_sorted():
    for ordered, classes in (True, ["low", "high"]), (False, ["high", "low"]):
        y = pd.Categorical(["low", "high"] * 6, ["low", "unused", "high"], ordered=ordered)
        examples = own_data.read(POINTS, y)
        assert examples.classes == classes
        assert [classes[int(code)] for code in examples.y] == list(y)


def test_a_split_leaves_both_classes_on_both_sides():
    y = np.r_[np.zeros(40), 1, 1]
    train, test = own_data.split(y, 0.1, np.random.default_rng(0))
    assert sorted([*train, *test]) == list(range(42))
    assert (len(test), y[train].sum(), y[test].sum()) == (5, 1, 1)


def test_a_frames_names_label_the_plane():
    X, y = two_moons(40, rng=0)
    run = Run(data=own_data.read(pd.DataFrame(X, columns=["a", "b"]), y > 0))
    data = moons.compute(moons.SETTINGS | {"steps": 1, "seeds": 2}, run)[1]
    assert (data["features"], data["classes"]) == (["a", "b"], ["False", "True"])


POINTS = np.random.default_rng(0).normal(size=(12, 3))


@pytest.mark.parametrize(
    "name, options, message",
    [
        ("moons", {"data": (POINTS, [0, 1] * 6)}, "two features, not 3"),
        ("moons", {"data": (POINTS[:, :2] * [1, 0], [0, 1] * 6)}, "constant"),
        ("moons", {"data": (POINTS[:, :2], [0, 1] * 6), "noise": 0.3}, "noise has no effect with"),
        ("moons", {"sizes": [3, 4, 1]}, r"sizes must be \[2, …, 1\]"),
        ("sag", {"data": (POINTS, [0, 1, 2] * 4)}, "two classes, but holds 3"),
        ("sag", {"data": (POINTS, ["a"] * 11 + ["b"])}, "only one row of the class 'b'"),
        ("sag", {"data": (POINTS, ["a", "b", None] * 4)}, "missing"),
        ("sag", {"data": (0 * POINTS, [0, 1] * 6)}, "no column of X varies"),
        ("sag", {"data": (POINTS, [0, 1] * 6)}, "batch_size must be at most the 8 training"),
        ("sag", {"test_share": 0.5}, "no effect without"),
        ("sag", {"test_share": 1}, "between 0 and 1"),
        ("uncertainty", {"sizes": [1, 4, 4, 1]}, "1, width, 1"),
    ],
)
def test_what_cannot_be_run_is_refused_with_the_reason(name, options, message):
    with pytest.raises(ValueError, match=message):
        blr.figures.run(name, quick=True, **options)
