from dataclasses import replace

import numpy as np
import pytest

from blr_ref import barron_norm, weight_norm
from blr_ref.figures.errors import FigureError
from blr_ref.figures.interpolation import implicit_bias
from blr_ref.figures.interpolation._gap import Training, X, Y, network, slope_variation, train
from blr_ref.figures.interpolation.implicit_bias import OPTIMISERS, SETTINGS, fit, summarise
from blr_ref.figures.settings import settings_of
from blr_ref.figures.study import Run


@pytest.fixture(scope="module")
def preview():
    settings = settings_of(implicit_bias.STUDY, quick=True, changes={"protocol.widths": [50]})
    return implicit_bias.compute(settings, Run())


@pytest.mark.parametrize("seed", range(5))
def test_the_slope_variation_is_that_of_fine_finite_differences(seed):
    model, (x, h) = network(8), np.linspace(-2, 2, 40_001, retstep=True)
    theta = model.init(seed, scale=3.0, hidden_biases=True)
    expected = np.abs(np.diff(model(theta, x), 2)).sum() / h
    assert slope_variation(model, theta) == pytest.approx(expected, rel=1e-5)
    assert slope_variation(model, theta) <= barron_norm(model, theta) + 1e-12


@pytest.mark.parametrize(
    ("w", "b", "a", "expected"),
    [
        ([1, -1], [0, 0], [1, 1], 2),  # |x|
        ([1, -1], [0, 0], [1, -1], 0),  # x: the kinks cancel
        ([1, 1], [0, 1e-9], [1, -1], 2),  # a step too small for any grid
        ([0, 1], [1, 3], [1, 1], 0),  # a constant unit, and a kink beyond the data
    ],
)
def test_the_slope_variation_of_known_functions(w, b, a, expected):
    assert slope_variation(network(2), np.array([*w, *b, *a, 0.0])) == expected


@pytest.mark.parametrize("name", ["GD", "SGD", "momentum", "RMSprop", "AdaGrad", "L-BFGS", "OGN"])
def test_weight_decay_reaches_the_exact_penalised_minimum(name):
    # The best fit is s|x| + c, with norm 2s. Minimising (1 − s)² var|x| / 2 + 2λs gives s.
    model, decay, rng = network(20), 0.01, np.random.default_rng(0)
    start = model.init(rng, scale=0.3, hidden_biases=True)
    theta = train(name, model, start, decay, Training(20_000, prior_precision=1e-3), rng)
    assert weight_norm(model, theta) == pytest.approx(2 * (1 - 2 * decay / Y.var()), rel=0.02)


@pytest.mark.parametrize("name", ["weight noise", "VOGN"])
def test_a_sampling_optimiser_becomes_its_control_as_its_variance_vanishes(name):
    model = network(20)
    start = model.init(0, hidden_biases=True)

    def gap(training):
        ours, control = (
            train(optimiser, model, start, 0.01, training, np.random.default_rng(0))
            for optimiser in (name, implicit_bias.CONTROLS[name])
        )
        return np.abs(model(ours, X) - model(control, X)).max()

    usual = Training(50)
    assert gap(replace(usual, noise=1e-9, likelihood_weight=1e18)) < 1e-6 < gap(usual)


def _run(variation, error=0.0):
    return {"variation": variation, "barron_norm": variation, "mean_squared_error": error}


@pytest.mark.parametrize(
    ("runs", "verdict"),
    [
        ([_run(1.9), _run(2.1)], "minimal"),
        ([_run(2.3), _run(9.0)], "not minimal"),
        ([_run(2.0), _run(3.0)], "unclear"),
        ([_run(1.0), _run(1.1)], "unclear"),
        ([_run(2.0), _run(2.0, error=0.1)], "does not fit"),
        ([_run(2.0), {}], "does not fit"),
        ([{}, {}], "does not fit"),
    ],
)
def test_a_verdict_needs_every_seed_to_fit_and_the_whole_interval(runs, verdict):
    assert summarise(runs, SETTINGS)["verdict"] == verdict


def test_a_diverged_run_is_counted_and_not_scored():
    run = fit("GD", 5.0, 20, 0.0, Training(100, rate=100.0), seed=0)
    summary = summarise([run, _run(3.0)], SETTINGS)
    assert summary["diverged"] == 1
    assert summary["variation"] == [3.0, 3.0, 3.0]
    assert implicit_bias.variation_ratio([run], [_run(3.0)]) is None


@pytest.mark.parametrize("name", OPTIMISERS)
def test_a_small_start_ends_near_the_minimum_and_a_large_one_does_not(preview, name):
    variations = preview[1]["variations"]
    assert variations["scale 0.5, width 50, decay 0"][name] == pytest.approx([2, 2], rel=0.1)
    if name != "weight noise":
        assert min(variations["scale 5, width 50, decay 0"][name]) > 4


def test_weight_noise_straightens_a_large_start(preview):
    ratios = preview[0]["variation_ratios"]["scale 5, width 50, decay 0"]
    assert ratios["weight noise over momentum"][2] < 1


def test_the_thresholds_steer_the_verdict():
    runs = [_run(2.3, error=0.01)] * 2
    assert summarise(runs, {"tolerance": 0.1, "fit": 0.1})["verdict"] == "not minimal"
    assert summarise(runs, {"tolerance": 0.2, "fit": 0.1})["verdict"] == "minimal"


@pytest.mark.parametrize("name", implicit_bias.ADAPTIVE)
def test_an_adaptive_optimiser_takes_its_first_step_at_its_own_rate(name):
    model, training = network(20), Training(1, adam_rate=1e-3, rmsprop_rate=2e-3, adagrad_rate=3e-3)
    start = model.init(0, hidden_biases=True)
    step = train(name, model, start, 0.0, training, np.random.default_rng(0)) - start
    expected = {"Adam": 1e-3, "RMSprop": 2e-3 / np.sqrt(1 - 0.99), "AdaGrad": 3e-3}
    assert np.abs(step).max() == pytest.approx(expected[name])


@pytest.mark.parametrize(
    ("name", "value"), [("protocol.shown", [1.0]), ("protocol.training.batch_size", 31)]
)
def test_a_setting_that_cannot_run_is_refused_by_name(name, value):
    with pytest.raises(FigureError, match=name):
        settings_of(implicit_bias.STUDY, changes={name: value})
