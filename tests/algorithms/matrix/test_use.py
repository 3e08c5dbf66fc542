"""What a user does with the matrix optimisers: train, predict, resume, compare, and err."""

import pickle
import tracemalloc
import warnings
from functools import partial

import numpy as np
import pytest

import blr_ref as blr
from blr_ref import algorithms, layers
from tests.algorithms.problem import DELTA, START, gradients, logistic

pytestmark = pytest.mark.filterwarnings("ignore:after .* steps")  # These runs are short.
RATES = {"evon": 0.1, "kfac": 0.1, "muon": 0.05, "shampoo": 0.3, "soap": 0.05}
SHAPED = [name for name in RATES if name != "kfac"]
Y = np.arange(180) % 3
X = np.random.default_rng(0).normal(size=(180, 9)) + 3 * np.eye(3).repeat(3, axis=1)[Y]
MODELS = {
    "Linear": blr.Linear(9, n_outputs=3),
    "MLP": blr.MLP([9, 5, 3]),
    "Network": blr.Network(
        [layers.Conv(3, 2), layers.ReLU(), layers.Flatten(), layers.LayerNorm(), layers.Dense(3)],
        (1, 3, 3),
    ),
}
RISKS = {k: blr.Risk(model, X[:120], Y[:120], likelihood="softmax") for k, model in MODELS.items()}
RISK, FIRST = RISKS["MLP"], MODELS["MLP"].init(0)
each = pytest.mark.parametrize("name", RATES)


def run(name, loss=RISK, start=FIRST, **options):
    return getattr(algorithms, name)(loss, start, **dict(steps=5, rho=RATES[name], rng=0) | options)


@each
@pytest.mark.parametrize("model", MODELS)
def test_each_learns_to_tell_three_clusters_apart(name, model):
    result = run(name, RISKS[model], MODELS[model].init(0), steps=150, batch_size=40)
    assert blr.scores(result.predict(X[120:], n_samples=32), Y[120:])["accuracy"] > 0.9
    assert result.is_posterior == (name in ("evon", "kfac"))


@pytest.mark.parametrize("name", SHAPED)
def test_each_finds_the_minimum_of_a_plain_loss(name):
    rho = lambda t: RATES[name] * (1 - t / 400)  # noqa: E731
    m = run(name, logistic(), START, steps=400, rho=rho).q.mean
    mode = algorithms.newton(logistic(), START, steps=20).q
    assert abs(gradients(mode.mean).sum(axis=0) + DELTA * mode.mean).max() < 1e-8
    # EVON's mean is a posterior's, which is near the mode and not at it.
    assert (abs(m - mode.mean) < (0.5 if name == "evon" else 0.02) * mode.std).all()


@pytest.mark.parametrize(
    "name, options",
    [
        *((name, {}) for name in SHAPED),
        *((name, {"shapes": [(4, 8), (6, 6)]}) for name in SHAPED),
        ("evon", {"beta2": 0.99, "beta3": 0.9, "every": 3, "n_samples": 2}),
        ("soap", {"beta3": 0.8, "every": 3}),
        ("kfac", {}),
        ("kfac", {"beta2": 0.95, "every": 3, "n_samples": 0}),
    ],
)
def test_pickled_pieces_that_inherit_their_settings_make_the_whole_run(name, options):
    whole, part = (run(name, steps=n, batch_size=50, **options) for n in (24, 1))
    for steps in 7, 16:
        part = getattr(algorithms, name)(RISK, pickle.loads(pickle.dumps(part)), steps=steps)
    assert (part.q.mean == whole.q.mean).all() and (part.q.std == whole.q.std).all()
    assert not (part.q.mean == FIRST).any()


def test_a_resumed_evon_keeps_its_kind_whatever_beta2_is():
    whole, part = (run("evon", steps=n, beta2=0.99) for n in (10, 5))
    assert (algorithms.evon(RISK, part, steps=5, beta2=None).q.mean == whole.q.mean).all()
    assert algorithms.evon(RISK, run("evon"), steps=5, beta2=0.99).progress.optimiser.mirrored


def test_compare_takes_them_all():
    methods = {name: partial(getattr(algorithms, name), rho=rho) for name, rho in RATES.items()}
    held = dict(validation=(X[120:150], Y[120:150]), test=(X[150:], Y[150:]))
    quick = dict(seeds=2, tuning_seeds=1, predictive_samples=8, records=2, progress=False)
    report = str(blr.compare(methods, RISK, steps=30, **held, **quick))
    assert all(name in report for name in RATES) and "nan" not in report


@each
def test_memory_grows_with_the_factors(name):
    model = blr.MLP([9, 100, 100, 3])  # A dense precision would hold d = 11,403 vectors.
    risk, start = blr.Risk(model, X, Y, likelihood="softmax"), model.init(0)
    run(name)  # Imports are not counted.
    tracemalloc.start()
    try:
        run(name, risk, start, steps=3, rho=0.01, batch_size=20).q.sample(2, 0)
        assert tracemalloc.get_traced_memory()[1] < 150 * start.nbytes
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("name", SHAPED)
@pytest.mark.parametrize(
    "shapes",
    [[(3, 3)], (17, 4), [], [(-17, -4)], [(8.5, 8)], [(17, 4), (0, 3)], [(17, 4), (1,)], "ab",
     [("a", "b")], [(None, 4)], [(17, 2, 2)]],
)  # fmt: skip
def test_wrong_shapes_are_refused(name, shapes):
    with pytest.raises((TypeError, ValueError), match="shapes"):
        run(name, shapes=shapes)


@pytest.mark.parametrize("name", ["evon", "shampoo", "soap"])
def test_shapes_that_the_factors_cannot_have_are_refused(name):
    with pytest.raises(ValueError, match="shapes.*start.q.mean"):
        run(name, start=run(name), shapes=[(17, 4)])
    bowl = blr.Loss(lambda t: t @ t / 2, lambda t: t)
    with pytest.raises(ValueError, match="shapes="):
        run(name, bowl, np.ones(5000))
    assert run(name, bowl, np.ones(5000), shapes=[(50, 100)]).q.mean.mean() < 1


@pytest.mark.parametrize("name", ["evon", "kfac", "soap"])
@pytest.mark.parametrize("key, value", [("every", 0), ("every", 2.5), ("beta1", 1), ("beta2", -1)])
def test_wrong_settings_are_refused(name, key, value):
    with pytest.raises((TypeError, ValueError), match=key):
        run(name, **{key: value})


def test_losses_that_they_cannot_take_are_refused():
    with pytest.raises(TypeError, match="Pass a Risk"):
        run("kfac", logistic(), START)
    with pytest.raises(TypeError, match="Pass a Risk"):
        run("kfac", blr.Loss(lambda t: t @ t / 2, lambda t: t), np.ones(5000))
    prior = blr.Gaussian(np.zeros(68), precision=np.eye(68) + 0.1)
    full = blr.Risk(MODELS["MLP"], X, Y, likelihood="softmax", prior=prior)
    for name in "evon", "kfac":
        with pytest.raises(ValueError, match="prior must be diagonal"):
            run(name, full)


@each
@pytest.mark.parametrize("rho", [1e3, 1e200])
def test_a_diverging_run_is_never_silent(name, rho):
    model = (
        blr.Linear(9) if name == "kfac" else blr.MLP([9, 5, 1])
    )  # kfac bounds a network's steps.
    risk = blr.Risk(model, X, Y, likelihood="squared")
    with pytest.raises((blr.DomainError, UserWarning), match="rho"), warnings.catch_warnings():
        warnings.filterwarnings("error", "(?!after .* steps)")
        run(name, risk, risk.model.init(0), steps=50, rho=rho)


@pytest.mark.parametrize("name", SHAPED)
def test_a_gradient_that_turns_nan_is_an_error(name):
    cliff = blr.Loss(lambda t: t.sum(), lambda t: np.where(t > -0.3, 1.0, np.nan))
    with pytest.raises(blr.DomainError, match="not finite"):
        run(name, cliff, np.zeros(4), steps=200, precision=100.0)


@pytest.mark.parametrize("model", ["MLP", "Network"])
def test_kfac_bounds_its_steps_on_a_network_so_that_a_large_rho_still_learns(model):
    result = run("kfac", RISKS[model], MODELS[model].init(0), steps=150, rho=30.0, batch_size=40)
    assert blr.scores(result.predict(X[120:], n_samples=32), Y[120:])["accuracy"] > 0.9


@pytest.mark.parametrize("seed", range(3))
def test_kfacs_bound_lets_a_network_reach_large_targets(seed):
    """A fixed bound leaves 38 times the targets' variance, and with none the run diverges."""
    y = 1000 + 100 * X[:, 0]
    risk = blr.Risk(blr.MLP([9, 8, 1], activation="relu"), X, y, likelihood="squared")
    result = run("kfac", risk, risk.model.init(seed), steps=500, n_samples=0)
    assert np.mean((result.predict(X, average=False) - y) ** 2) < 0.1 * y.var()
