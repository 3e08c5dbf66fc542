"""Watching a run: its callback, and the precisions in its history."""

from functools import partial

import numpy as np
import pytest

import blr_ref as blr
from blr_ref import algorithms
from tests.algorithms.problem import START, logistic

LOSS = logistic()
SEEDED = """gradient_descent sgd momentum sag saga rmsprop adam newton von vogn ogn vprop vadam ivon
adagrad straight_through bayes_binn natural_evolution_strategies""".split()
RUNS = {name: partial(getattr(algorithms, name), LOSS, START, rng=0) for name in SEEDED} | {
    "dropout_sgd": partial(algorithms.dropout_sgd, LOSS, START, keep=0.8, rng=0),
    "sam": partial(algorithms.sam, LOSS, START, radius=0.1, batch_size=5, rng=0),
    "slang": partial(algorithms.slang, LOSS, START, rank=2, batch_size=5, rng=0),
    "learn_uniform": partial(
        algorithms.learn_uniform, LOSS, blr.Uniform(np.ones(3)), expectation=blr.gauss_hermite(2)
    ),
    "learn_mixture": partial(
        algorithms.learn_mixture,
        LOSS,
        blr.Mixture([blr.Gaussian(m, precision=4.0) for m in (START, -START)]),
        expectation=blr.gauss_hermite(2),
    ),
}
every_run = pytest.mark.parametrize("name", RUNS)


def go(name, **options):
    memory = {"beta2": 0.5} if name in ("vprop", "vadam", "ivon") else {}
    return RUNS[name](**{"steps": 12, "rho": 0.01, "records": 3} | memory | options)


@every_run
def test_a_callback_sees_each_record_and_changes_nothing(name):
    seen = {}
    watched, plain = go(name, callback=seen.__setitem__), go(name)
    assert list(seen) == watched.history.steps.tolist() == [0, 4, 8, 12]
    np.testing.assert_array_equal(watched.history.means, plain.history.means)
    np.testing.assert_array_equal(seen[12].mean, plain.q.mean)
    np.testing.assert_array_equal(seen[4].mean, go(name, steps=4).q.mean)


@every_run
@pytest.mark.parametrize("stop", [0, 8])
def test_a_true_result_stops_the_run(name, stop):
    stopped = go(name, callback=lambda step, q: step == stop)
    assert stopped.history.steps.tolist() == list(range(0, stop + 1, 4))
    assert len(stopped.history.losses) == 1 + stop // 4
    np.testing.assert_array_equal(stopped.q.mean, go(name, steps=stop).q.mean)


@every_run
def test_the_history_holds_the_precisions_that_are_diagonal(name):
    seen = {}
    result = go(name, callback=seen.__setitem__)
    if np.ndim(getattr(result.q, "precision", None)) == 1:
        expected = [q.precision for q in seen.values()]
        np.testing.assert_array_equal(result.history.precisions, expected)
    else:
        assert result.history.precisions is None


def test_the_precisions_of_von_approach_a_constant_curvature_geometrically():
    bowl = blr.Loss(lambda t: 2 * t**2, lambda t: 4 * t, lambda t: 4.0)
    history = algorithms.von(bowl, [1.0], steps=9, rho=0.2, precision=1.0, rng=0).history
    np.testing.assert_allclose(history.precisions[:, 0], 4 - 3 * 0.8 ** np.arange(10))


@every_run
def test_a_callback_must_be_a_function(name):
    with pytest.raises(TypeError, match=r"callback must be a function of \(step, q\)"):
        go(name, callback=[])
