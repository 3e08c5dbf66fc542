import io

import numpy as np
import pytest
from matplotlib.figure import Figure

import blr_ref as blr
from blr_ref import plot

X = np.random.default_rng(0).normal(size=(12, 2)) * [1, 50] + [3, 100]
Y = X @ [2, 0.1] + np.random.default_rng(1).normal(size=12)


@pytest.fixture(scope="module")
def result():
    def log_density(p):
        return -((p["z"] - np.arange(6)) ** 2).sum(axis=1) + np.log(p["$_$"]) - p["$_$"]

    start = {"$_$": 1.0, "z": np.zeros(6)}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("blr_ref._base.importance.TRUSTED_UP_TO", np.inf)
        return blr.approximate(log_density, start, bounds={"$_$": (0, None)}, batched=True)


def points(ax):
    return np.asarray(ax.collections[0].get_offsets())


def test_pairs_are_the_results_draws_under_their_own_names(result):
    grid = plot.pairs(result, parameters=["$_$", -1], n_samples=50, figure=Figure())
    draws = result.sample(50, 0)
    assert np.array_equal(points(grid[1, 0]), np.c_[draws["$_$"], draws["z"][:, 5]])
    assert (grid[1, 0].get_xlabel(), grid[1, 0].get_ylabel()) == ("$_$", "z[5]")
    assert grid[0, 0].patches[0].get_x() == pytest.approx(draws["$_$"].min())
    grid[0, 0].figure.savefig(io.BytesIO())  # As mathematics, the name would raise.


def test_it_says_when_it_leaves_parameters_out(result, monkeypatch):
    monkeypatch.setattr("blr_ref.plot._pairs._SHOWN", 1)
    assert plot.pairs(result, figure=(figure := Figure())).shape == (1, 1)
    assert figure.texts[0].get_text() == "the first 1 of 7 parameters"


def test_a_name_stands_for_all_its_entries(result, monkeypatch):
    monkeypatch.setattr("blr_ref.plot._pairs._MOST", 5)
    with pytest.raises(ValueError, match="1 to 5 parameters, not 2000 and 6"):
        plot.pairs(result, parameters="z")


@pytest.mark.parametrize("parameters", ["y", [7], [], [0.5]])
def test_an_unknown_choice_is_refused(result, parameters):
    with pytest.raises(ValueError, match="parameters"):
        plot.pairs(result, parameters=parameters)


def test_a_fits_draws_fill_its_intervals():
    fit, n = blr.fit(X, Y, likelihood="squared"), 20_000
    drawn = points(plot.pairs(fit, parameters=[1, "intercept"], n_samples=n, figure=Figure())[1, 0])
    low, high = fit.intervals(0.9)
    inside = ((low[1:] < drawn) & (drawn < high[1:])).mean(axis=0)
    assert inside == pytest.approx([0.9, 0.9], abs=4 * 0.3 / np.sqrt(n))
