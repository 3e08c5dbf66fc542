from dataclasses import replace

import numpy as np
import pytest

from blr_ref.figures import results
from blr_ref.figures.making import Run
from blr_ref.figures.smith_le import batch_size

BATCHES = tuple(2 ** np.arange(0, 10, 0.25))


@pytest.mark.parametrize(
    ("power", "verdict"), [(1.0, "reproduced"), (0.4, "not reproduced"), (1.5, "not reproduced")]
)
def test_a_planted_exponent_is_recovered(power, verdict):
    factors = np.array([1.0, 2.0, 4.0, 8.0])
    curves = 90 - np.log(np.divide(BATCHES, 7 * factors[:, None] ** power)) ** 2
    fit = batch_size.scaling(list(factors), BATCHES, curves + np.arange(5)[:, None, None])
    np.testing.assert_allclose(fit["exponent"], power, atol=0.01)
    np.testing.assert_allclose(fit["best_batch"][0], 7 * factors**power, rtol=0.02)
    assert fit["verdict"] == verdict and fit["peak_is_interior"].all()


def test_a_peak_beyond_the_grid_is_flagged():
    rising = np.broadcast_to(np.log(BATCHES), (3, 2, len(BATCHES)))
    assert not batch_size.scaling([1.0, 2.0], BATCHES, rising)["peak_is_interior"].any()


def test_without_noise_equal_times_give_equal_networks():
    task = batch_size.Task(time=100.0, width=10, n_examples=100, batch=100, rate=0.1, momentum=0.0)

    def loss(**changes):
        return batch_size.train(replace(task, **changes))["test_cross_entropy"]

    assert loss(rate=0.05, momentum=0.5) == pytest.approx(loss(), 0.01)
    assert loss(weight_noise=1e-6) == pytest.approx(loss(), 1e-3)
    assert loss(time=20.0) != pytest.approx(loss(), 0.01)


def test_memorised_labels_do_not_help_on_the_test_images(monkeypatch):
    rng, n = np.random.default_rng(0), 30
    X, y = rng.normal(size=(2 * n, 50)), rng.integers(10, size=2 * n)
    monkeypatch.setattr(batch_size, "_digits", lambda: (X, y))
    monkeypatch.setattr(batch_size, "N_TEST", n)
    scores = batch_size.train(batch_size.Task(time=50.0, width=20, n_examples=n, batch=n))
    assert scores["train_accuracy"] == 100
    assert scores["test_accuracy"] < 10 + 4 * 100 * np.sqrt(0.1 * 0.9 / n)


def planted(task):
    """Points for a small batch, unless there is decay; for decay; and for weight noise."""
    small = 0 if task.batch == task.n_examples else 1 if task.decay else 4
    return {"test_accuracy": 80.0 + small + 7 * bool(task.decay) + 2 * bool(task.weight_noise)}


def test_planted_gains_are_recovered(monkeypatch):
    monkeypatch.setattr(batch_size, "train", planted)
    gains = batch_size.compute(Run(quick=True))["statistics"]["gains"]
    expected = {"small": 4, "weight_noise": 2, "small_decay": 1, "narrowing": 3}
    assert gains == {name: [gain] * 3 for name, gain in expected.items()}


def test_the_preview_draws_and_too_much_noise_ruins_training():
    numbers = batch_size.compute(Run(quick=True))
    (slow, fast) = numbers["data"]["rate"]["test_accuracy"].mean(axis=0)
    assert fast[0] < 50 and min(fast[-1], slow[-1]) > 80
    figure = batch_size.draw(results.assemble("batch-size", numbers, seed=0, quick=True))
    assert all(axes.has_data() for axes in figure.axes)
