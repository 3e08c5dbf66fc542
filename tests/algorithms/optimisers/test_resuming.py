"""A run in pieces is the whole run, bit for bit."""

import pickle

import numpy as np
import pytest

import blr_ref as blr
from blr_ref import algorithms
from tests.algorithms.problem import START, logistic
from tests.problems.own_parts import LABELS, X, risk_of

LOSS = logistic()
SETTINGS = {  # none of them a default
    "gradient_descent": {},
    "sgd": {},
    "momentum": {"beta1": 0.5},
    "sag": {"n_samples": 1},
    "saga": {"n_samples": 1},
    "adagrad": {"eps": 0.1},
    "rmsprop": {"beta2": 0.7, "eps": 0.1},
    "adam": {"beta1": 0.5, "beta2": 0.7, "eps": 0.1},
    "newton": {"curvature": "empirical_fisher"},
    "von": {"beta2": 0.7, "curvature": "empirical_fisher"},
    "vogn": {"curvature": "hessian"},
    "ogn": {"beta2": 0.7},
    "vprop": {"beta2": 0.7},
    "vadam": {"beta1": 0.5, "beta2": 0.7},
    "ivon": {"beta1": 0.5, "beta2": 0.7},
    "sam": {"radius": 0.1, "n_samples": None},
    "slang": {"rank": 2},
    "svrg": {"snapshot_every": 3, "n_samples": None},
}


def schedule(t):
    return 0.02 / (1 + t)


def assert_same(a, b):
    np.testing.assert_array_equal(a.q.mean, b.q.mean)
    np.testing.assert_array_equal(a.q.std, b.q.std)
    assert a.history.steps[-1] == b.history.steps[-1]


@pytest.mark.parametrize("name", SETTINGS)
@pytest.mark.parametrize("own_parts", [False, True])
def test_pieces_that_inherit_their_settings_make_the_whole_run(name, own_parts):
    loss, optimise = risk_of("probit on bumps") if own_parts else LOSS, getattr(algorithms, name)
    if own_parts and name == "slang":  # It needs a diagonal prior.
        loss = blr.Risk(loss.model, X, LABELS, likelihood=loss.examples.likelihood)
    settings = {"batch_size": 5, "n_samples": 3, "precision": 9.0, "rng": 0} | SETTINGS[name]
    settings = {key: value for key, value in settings.items() if value is not None}
    whole = optimise(loss, START, steps=20, rho=schedule, **settings)
    first = optimise(loss, START, steps=7, rho=schedule, **settings)
    for start in first, first, pickle.loads(pickle.dumps(first)) if own_parts else first:
        for steps in 0, 1, 12:
            start = optimise(loss, start, steps=steps, rho=schedule)
        assert_same(start, whole)
        np.testing.assert_array_equal(start.history.means, whole.history.means[8:])


def test_svrg_keeps_its_family_and_its_draws():
    def begin(steps):
        options = dict(family=blr.Gaussian, curvature="reparameterization", batch_size=4, rng=0)
        expectation = blr.monte_carlo(20, 0, antithetic=True)
        return algorithms.svrg(
            LOSS, START, steps=steps, rho=0.1, expectation=expectation, **options
        )

    assert_same(algorithms.svrg(LOSS, begin(7), steps=13), begin(20))


def test_a_run_stopped_by_its_callback_resumes():
    options = {"rho": 0.01, "batch_size": 3, "n_samples": 1, "rng": 0}
    first = algorithms.adam(LOSS, START, steps=50, callback=lambda t, q: t == 8, **options)
    whole = algorithms.adam(LOSS, START, steps=20, **options)
    assert_same(algorithms.adam(LOSS, start=first, steps=12), whole)


@pytest.mark.parametrize("name", ["vprop", "vadam"])
def test_the_default_beta2_is_that_of_the_first_piece(name):
    optimise = getattr(algorithms, name)
    first = optimise(LOSS, START, steps=200, rho=0.01, rng=0)
    whole = optimise(LOSS, START, steps=210, rho=0.01, rng=0, beta2=1 - 10 / 200)
    assert_same(optimise(LOSS, first, steps=10, rho=0.01), whole)


def test_ivons_default_does_not_depend_on_how_a_run_is_cut():
    first = algorithms.ivon(LOSS, START, steps=200, rho=0.01, rng=0)
    whole = algorithms.ivon(LOSS, START, steps=210, rho=0.01, rng=0)
    assert_same(algorithms.ivon(LOSS, first, steps=10), whole)


def test_newton_keeps_its_rho_and_does_not_forget_a_schedule_silently():
    first = algorithms.newton(LOSS, START, steps=1, rho=0.3)
    whole = algorithms.newton(LOSS, START, steps=2, rho=0.3)
    assert_same(algorithms.newton(LOSS, first, steps=1), whole)
    with pytest.raises(TypeError, match="schedule.*Pass rho"):
        algorithms.newton(LOSS, algorithms.newton(LOSS, START, steps=1, rho=schedule), steps=1)


def test_a_setting_that_is_given_replaces_the_earlier_one():
    """On all the examples, SAG's table is fresh, and its step that of gradient descent."""
    first = algorithms.sag(LOSS, START, steps=30, rho=0.01, rng=0)
    full = algorithms.sag(LOSS, first, steps=1, batch_size=None)
    np.testing.assert_allclose(full.q.mean, first.q.mean - 0.01 * LOSS.gradient(first.q.mean))
    np.testing.assert_allclose(full.progress.state.table, LOSS.per_example_gradients(first.q.mean))


@pytest.mark.parametrize(
    "first, then",
    [("adam", "sgd"), ("sgd", "gradient_descent"), ("von", "vogn"), ("straight_through", "sgd")],
)
def test_another_algorithms_result_is_refused(first, then):
    result = getattr(algorithms, first)(LOSS, START, steps=1, rho=0.01, rng=0)
    with pytest.raises(ValueError, match="another algorithm.*Pass start.q.mean"):
        getattr(algorithms, then)(LOSS, result, steps=1, rho=0.01)


def test_other_data_and_algorithms_that_cannot_resume_are_refused():
    result = algorithms.sgd(LOSS, START, steps=1, rho=0.01, rng=0)
    with pytest.raises(ValueError, match="a run on 20 examples, but this loss has 24"):
        algorithms.sgd(risk_of("probit on bumps"), result, steps=1, rho=0.01)
    with pytest.raises(TypeError, match="cannot resume"):
        algorithms.dropout_sgd(LOSS, result, steps=1, rho=0.01, keep=0.5)
