"""A schedule may give 0, as a warm-up does at first. Such a step leaves the mean where it is."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import blr_ref as blr
from blr_ref import algorithms

pytestmark = pytest.mark.filterwarnings("ignore:after 3 steps")
X = np.random.default_rng(0).normal(size=(20, 2))
RISK, START = blr.Risk(blr.Linear(2), X, X[:, 0] > 0, likelihood="logistic"), np.full(3, 0.3)
NAMES = """gradient_descent sgd momentum sag saga adagrad rmsprop adam newton von vogn ogn vprop
    vadam ivon svrg""".split()
OPTIONS = dict.fromkeys(NAMES, {}) | {"slang": {"rank": 1}, "sam": {"radius": 0.1}}


def warm_up(t):
    return 0.01 * t


def assert_waits_and_then_moves(path):
    assert_array_equal(path[1], path[0])
    assert np.isfinite(path).all() and (path[2] != path[1]).any()


@pytest.mark.parametrize("name", OPTIONS)
def test_an_optimiser_waits(name):
    result = getattr(algorithms, name)(RISK, START, steps=3, rho=warm_up, rng=0, **OPTIONS[name])
    assert_waits_and_then_moves(result.history.means)


def test_the_rule_waits():
    q = blr.Gaussian(START, precision=1.0)
    path = blr.learn(q, RISK, rho=warm_up, steps=3, expectation=blr.delta)
    assert_waits_and_then_moves([each.mean for each in (q, *path)])


def test_evolution_strategies_wait():
    result = algorithms.natural_evolution_strategies(RISK, START, steps=3, rho=warm_up, rng=0)
    assert_waits_and_then_moves(result.history.means)


def test_svi_waits():
    assert_waits_and_then_moves(algorithms.svi(X, 2, batch_size=5, steps=3, rho=warm_up).objectives)
