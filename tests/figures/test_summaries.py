import numpy as np
from scipy import stats

from blr_ref.figures.summaries import each, interval, mean_and_error, stack


def test_the_interquartile_mean_ignores_outliers_and_its_interval_covers():
    assert interval([-1e9, 1, 2, 1e9])[0] == 1.5
    _, low, high = interval(np.random.default_rng(0).normal(size=(20, 200)))
    assert 0.88 < np.mean((low < 0) & (0 < high)) < 0.995


def test_the_standard_error_is_over_seeds():
    values = np.random.default_rng(0).normal(size=(5, 3))
    np.testing.assert_allclose(mean_and_error(values)["standard_error"], stats.sem(values))


def test_stacking_twice_gives_a_row_for_each_seed_and_a_column_for_each_arm():
    arms = [stack([{"x": 10 * arm + seed} for seed in range(3)]) for arm in (1, 2)]
    assert stack(arms, axis=1)["x"].tolist() == [[10, 20], [11, 21], [12, 22]]


def test_nested_results_are_stacked_and_summarised_entry_by_entry():
    stacked = stack([{"a": {"x": seed, "y": [seed, 1]}, "b": -seed} for seed in range(3)])
    assert each(np.sum, stacked) == {"a": {"x": 3, "y": 6}, "b": -3}
