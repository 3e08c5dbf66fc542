from dataclasses import replace

import numpy as np
import pytest

from blr_ref._experiments import results
from blr_ref._experiments.making import Run
from blr_ref._experiments.smith_le import batch_size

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
    assert loss(time=20.0) != pytest.approx(loss(), 0.01)


def test_the_preview_draws_and_too_much_noise_ruins_training():
    numbers = batch_size.compute(Run(quick=True))
    (slow, fast) = numbers["data"]["rate"]["test_accuracy"].mean(axis=0)
    assert fast[0] < 50 and min(fast[-1], slow[-1]) > 80
    figure = batch_size.draw(results.assemble("batch-size", numbers, seed=0, quick=True))
    assert all(axes.has_data() for axes in figure.axes)
