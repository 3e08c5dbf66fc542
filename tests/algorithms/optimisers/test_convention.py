"""What all optimisers share: the call, the summed loss and the errors."""

import inspect

import numpy as np
import pytest

import blr_ref as blr
from blr_ref import algorithms
from tests import oracles
from tests.algorithms.problem import DELTA, START, A, N, Y, gradients, hessian, logistic
from tests.oracles import assert_close

NAMES = """adagrad adam gradient_descent ivon momentum newton ogn rmsprop sag saga sgd vadam vogn
von vprop""".split()
LOOPED = [name for name in NAMES if name != "newton"]
OPTIONS = dict(steps=30, rho=0.01, rng=0)


def parameters(name):
    return inspect.signature(getattr(algorithms, name)).parameters


def run(name, loss, start=START, **options):
    return getattr(algorithms, name)(loss, start, **OPTIONS | options)


def assert_same_run(actual, expected):
    assert_close(actual.history.means, expected.history.means, 1e-10)
    assert_close(actual.q.precision, expected.q.precision, 1e-10)


@pytest.mark.parametrize("name", NAMES)
def test_every_optimiser_takes_the_same_arguments(name):
    common = "loss start steps rho batch_size precision n_samples rng records".split()
    assert list(parameters(name))[:9] == common
    assert set(parameters(name)) <= {*common, "callback", "beta1", "beta2", "eps", "curvature"}
    assert all(p.kind is p.KEYWORD_ONLY for p in list(parameters(name).values())[2:])


@pytest.mark.parametrize(
    "name, options, message",
    [
        ("adam", {"beta3": 0.9}, "adam.. got an unexpected keyword argument 'beta3'"),
        ("sam", {}, "sam.. missing a required .*'radius'"),
        ("sam", {"radius": 0.1, "n_samples": 1}, "unexpected keyword argument 'n_samples'"),
        ("adam", {"beta2": None}, "beta2 must be a number"),
    ],
)
def test_a_call_that_does_not_fit_the_signature_is_refused(name, options, message):
    with pytest.raises(TypeError, match=message):
        run(name, logistic(), **options)


@pytest.mark.parametrize("name", NAMES)
def test_one_call_descends_with_any_optimiser_and_a_seed_repeats_it(name):
    start = np.full(3, 3.0)
    result, again = (run(name, logistic(), start, records=3) for _ in range(2))
    assert result.history.steps.tolist() == [0, 10, 20, 30]
    assert result.history.losses[-1] < result.history.losses[0]
    assert (result.history.means == again.history.means).all()
    assert (result.q.mean == result.history.means[-1]).all() and (start == 3).all()


@pytest.mark.parametrize(
    ("name", "model", "likelihood"),
    [
        *(
            (name, blr.Linear(2), "logistic")
            for name in LOOPED
            if name not in ("gradient_descent", "sgd", "sag")  # in test_optimization.py
        ),
        ("vogn", blr.MLP([2, 4, 3]), "softmax"),
        ("ivon", blr.MLP([2, 4, 1], activation="relu"), "squared"),
    ],
    ids=str,
)
def test_a_risk_takes_the_path_of_its_plain_loss(name, model, likelihood):
    # A plain loss would square the weights along with the gradients: see the next test.
    weight = 1.0 if name in ("ogn", "vogn") else np.linspace(0.1, 2, 12)
    risk = oracles.random_risk(model, likelihood, weight=weight)
    size = None if name == "von" else 5  # A plain loss has no Hessian for a minibatch.
    for n_samples in {"saga": (0, 1), "ivon": (1, 3)}.get(name, (0, 3)):
        options = dict(batch_size=size, n_samples=n_samples, precision=20.0)
        plain = run(name, oracles.as_plain_loss(risk), model.init(0), **options)
        assert_same_run(run(name, risk, model.init(0), **options), plain)


def test_vogn_counts_a_weight_as_so_many_copies():
    rows = np.repeat(np.arange(N), copies := 1 + np.arange(N) % 3)
    weighted = blr.Risk(blr.Linear(2), A[:, :2], Y, likelihood="logistic", weight=copies)
    repeated = blr.Risk(blr.Linear(2), A[rows, :2], Y[rows], likelihood="logistic")
    assert_same_run(run("vogn", weighted, precision=20.0), run("vogn", repeated, precision=20.0))


@pytest.mark.parametrize("name", ["von", "vprop", "vadam", "ivon"])
def test_a_mean_loss_with_its_n_gives_the_posterior_of_the_sum(name):
    def from_mean(scale):
        return blr.Loss(
            lambda t: scale * np.logaddexp(0, -Y * (A @ t)).mean(),
            lambda t: scale * gradients(t).mean(axis=0),
            lambda t: scale * hessian(t) / N,
            prior_precision=DELTA,
            n_examples=N,
        )

    summed = run(name, logistic())
    assert_same_run(run(name, from_mean(N)), summed)
    assert (run(name, from_mean(1)).q.precision != summed.q.precision).all()


def untouchable():
    def fail(theta):
        pytest.fail("the run began")

    return blr.Loss(fail, fail, fail, per_example_gradients=fail, n_examples=N)


@pytest.mark.parametrize("name", NAMES)
def test_a_batch_larger_than_the_data_is_refused(name):
    with pytest.raises(ValueError, match="batch_size is 13, but there are only 12"):
        run(name, oracles.random_risk(blr.Linear(2), "logistic"), batch_size=13)


@pytest.mark.parametrize(
    ("name", "beta"), [(n, b) for n in NAMES for b in ("beta1", "beta2") if b in parameters(n)]
)
def test_a_beta_outside_the_unit_interval_is_refused_at_once(name, beta):
    for value in (-1.0, -0.1, 1.0, 1.5, np.nan):
        with pytest.raises(ValueError, match=beta):
            run(name, untouchable(), **{beta: value})


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("adam", {"eps": -1.0}, "eps"),
        ("adagrad", {"eps": -1.0}, "eps"),
        ("rmsprop", {"eps": -1.0}, "eps"),
        ("ivon", {"n_samples": 0}, "n_samples"),
        ("saga", {"n_samples": 2}, "n_samples"),
        ("vadam", {"precision": DELTA / 2}, "prior_precision"),
        ("von", {"curvature": "fisher"}, "curvature"),
        ("ogn", {"curvature": "reparameterization"}, "delta"),
    ],
)
def test_a_setting_that_cannot_work_is_refused(name, options, message):
    with pytest.raises(ValueError, match=message):
        run(name, logistic(), **options)


@pytest.mark.parametrize("name", ["ogn", "vogn"])
def test_missing_per_example_gradients_are_asked_for(name):
    with pytest.raises(ValueError, match="per_example_gradients"):
        run(name, oracles.quadratic(np.eye(3), np.ones(3)))


@pytest.mark.filterwarnings("ignore:after 3 steps")
@pytest.mark.parametrize("bad", [np.nan, np.inf])
@pytest.mark.parametrize("name", [name for name in LOOPED if name not in ("sag", "saga")])
def test_a_non_finite_gradient_names_the_step_and_keeps_the_last_state(name, bad):
    def loss():
        checks = [1.0] * (name in ("ogn", "vogn"))  # They first see that the rows add up.
        factors = iter([*checks, 1.0, 1.0, 1.0, bad])
        return blr.Loss(
            logistic().value,
            lambda t: gradients(t).sum(axis=0) * next(factors),
            hessian,
            per_example_gradients=gradients,
        )

    options = {"batch_size": None} | ({"beta2": 0.9} if "beta2" in parameters(name) else {})
    with pytest.raises(blr.DomainError, match="at step 4, .* not finite") as caught:
        run(name, loss(), **options)
    good = run(name, loss(), steps=3, **options).q
    assert caught.value.step == 4
    assert_close(caught.value.last.natural_params, good.natural_params, 1e-14)


def test_a_precision_driven_to_zero_names_the_step_and_keeps_the_last_state():
    saddle = oracles.quadratic(np.diag([1.0, -1.0]), np.zeros(2))  # s₁ goes 7, 3, 1, 0
    with pytest.raises(blr.DomainError, match="at step 3, the precision of parameter 1") as caught:
        run("von", saddle, [0.0, 0.0], rho=0.5, precision=7.0)
    assert caught.value.step == 3 and caught.value.last.precision.tolist() == [2.5, 1.0]
