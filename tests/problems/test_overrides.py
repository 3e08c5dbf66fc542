"""An override is honoured, whether by a subclass or on one object, and so by no compiled twin.

Each case doubles a part, and must then behave as a plain loss that was written doubled.
"""

import numpy as np
import pytest

import blr_ref as blr
from blr_ref import algorithms
from tests.problems.own_parts import TARGETS, X

A, START = np.column_stack([X, np.ones(24)]), np.array([0.3, -0.2])


def least_squares(A, y):
    return {
        "value": lambda t: ((A @ t - y) ** 2).sum() / 2,
        "gradient": lambda t: A.T @ (A @ t - y),
        "hessian": lambda t: A.T @ A,
        "gauss_newton": lambda t: A.T @ A,
        "per_example_gradients": lambda t: (A @ t - y)[:, None] * A,
    }


DOUBLED = least_squares(2 * A, TARGETS)
PASSES = {
    "forward": lambda theta, X: (2 * (theta[0] * X.ravel() + theta[1]), X.ravel()),
    "backward": lambda theta, x, slopes: 2 * np.array([x @ slopes, slopes.sum()]),
}


def risk_with(model, kind=blr.Risk):
    return kind(model, X, TARGETS, likelihood="squared", prior_precision=0)


def subclass(kind, functions, **more):
    return type("Own", (kind,), {k: staticmethod(f) for k, f in functions.items()} | more)


def patched(part, functions):
    for name, function in functions.items():
        setattr(part, name, function)
    return part


def as_advised(self):
    blr.Loss.__init__(self, self.value)


PLAIN = blr.Loss(**DOUBLED)
LOSSES = {
    "Loss": lambda: subclass(blr.Loss, DOUBLED)(**least_squares(A, TARGETS)),
    "Loss of its own methods": lambda: subclass(blr.Loss, DOUBLED, __init__=as_advised)(),
    "Loss object": lambda: patched(blr.Loss(**least_squares(A, TARGETS)), DOUBLED),
    "Risk object": lambda: patched(risk_with(blr.Linear(1)), DOUBLED),
    "Linear": lambda: risk_with(subclass(blr.Linear, PASSES)(1)),
    "Linear object": lambda: risk_with(patched(blr.Linear(1), PASSES)),
    "MLP": lambda: risk_with(subclass(blr.MLP, PASSES)([1, 1])),
    "MLP object": lambda: risk_with(patched(blr.MLP([1, 1]), PASSES)),
}
every_loss = pytest.mark.parametrize("make", LOSSES.values(), ids=LOSSES)


@every_loss
@pytest.mark.parametrize("family", [blr.Gaussian, blr.DiagonalGaussian])
def test_learn_honours_an_override(make, family):
    for curvature in "hessian", "gauss_newton", "empirical_fisher", "reparameterization":
        ends = []
        for loss in make(), PLAIN:
            q, points = family(START, precision=100.0), blr.gauss_hermite(3)
            *_, q = blr.learn(q, loss, steps=2, rho=0.1, expectation=points, curvature=curvature)
            ends.append([*q.natural_params, blr.bayes_objective(q, loss, expectation=points)])
        np.testing.assert_allclose(*ends, rtol=1e-7, err_msg=curvature)


@every_loss
@pytest.mark.parametrize("name", ["sgd", "sag", "adam", "vogn", "ivon", "newton"])
def test_the_optimisers_honour_an_override(make, name):
    options = {"steps": 30, "rho": 0.001, "rng": 0, "batch_size": 24 if name == "newton" else 4}
    own, plain = make(), blr.Loss(**DOUBLED)
    if make is LOSSES["Risk object"]:  # Its curvatures are those of all the data, in every batch.
        plain.empirical_fisher = PLAIN.empirical_fisher
    ours, plain = (getattr(algorithms, name)(loss, START, **options) for loss in (own, plain))
    np.testing.assert_allclose(ours.history.means, plain.history.means, rtol=1e-7)
    np.testing.assert_allclose(ours.history.losses, plain.history.losses, rtol=1e-7)


@pytest.mark.parametrize("name", ["Linear object", "MLP object", "Risk object"])
def test_a_long_job_leaves_an_override_to_no_twin(name):
    loss, q = LOSSES[name](), blr.DiagonalGaussian(START, precision=100.0)
    ours, plain = (algorithms.sgd(f, START, steps=6000, rho=1e-4, rng=0) for f in (loss, PLAIN))
    np.testing.assert_allclose(ours.q.mean, plain.q.mean)
    ours, plain = (
        next(iter(blr.learn(q, f, steps=10**9, rho=0.1, expectation=blr.monte_carlo(50, 0))))
        for f in (loss, PLAIN)
    )
    np.testing.assert_allclose(ours.natural_params, plain.natural_params)


class Tilted(blr.Risk):
    """It builds on its parent, so that each minibatch has its own answer."""

    def gradient(self, theta):
        return super().gradient(theta) + 5


def test_minibatches_keep_a_subclass():
    tilted, plain = (risk_with(blr.Linear(1), kind) for kind in (Tilted, blr.Risk))
    ours, theirs = (next(blr.minibatches(risk, 4, rng=0)) for risk in (tilted, plain))
    np.testing.assert_allclose(ours.gradient(START), theirs.gradient(START) + 5)
    ours, theirs = (algorithms.sgd(f, START, steps=1, rho=1e-3, rng=0).q for f in (tilted, plain))
    np.testing.assert_allclose(ours.mean, theirs.mean - 5e-3)


def test_minibatches_keep_a_gradient_set_on_one_risk():
    risk = patched(risk_with(blr.Linear(1)), {"gradient": lambda theta: np.ones(2)})
    assert next(blr.minibatches(risk, 4, rng=0)).gradient(START).tolist() == [1, 1]
    q = algorithms.sgd(risk, START, steps=1, rho=1e-3, rng=0).q
    np.testing.assert_allclose(q.mean, START - 1e-3)


def test_the_empirical_fisher_of_a_minibatch_follows_overridden_rows():
    class Doubled(blr.Risk):
        def per_example_gradients(self, theta):
            return 2 * super().per_example_gradients(theta)

    ours, plain = (risk_with(blr.Linear(1), k).on_rows(np.arange(4)) for k in (Doubled, blr.Risk))
    np.testing.assert_allclose(ours.empirical_fisher(START), 4 * plain.empirical_fisher(START))


def test_rows_that_disagree_with_the_gradient_are_refused():
    risk = patched(risk_with(blr.Linear(1)), {"per_example_gradients": lambda t: np.ones((24, 2))})
    with pytest.raises(ValueError, match="must override both"):
        algorithms.sag(risk, START, steps=1, rho=1e-3)


@pytest.mark.parametrize("kind", [blr.Loss, blr.Risk, blr.Linear, blr.MLP])
def test_a_subclass_that_skips_init_is_told_so(kind):
    is_model = issubclass(kind, blr.Model)
    part = subclass(kind, PASSES if is_model else DOUBLED, __init__=lambda self: None, n_params=2)()
    with pytest.raises(TypeError, match=r"never calls super\(\).__init__"):
        algorithms.sgd(risk_with(part) if is_model else part, START, steps=1, rho=1e-3)


@every_loss
def test_dropout_honours_an_override(make):
    options = {"steps": 5, "rho": 0.001, "keep": 1.0}
    ours, plain = (algorithms.dropout_sgd(f, START, **options).q.mean for f in (make(), PLAIN))
    np.testing.assert_allclose(ours, plain)


@pytest.mark.parametrize("name", ["sag", "saga"])
def test_stored_gradients_honour_a_penalty_that_vanishes_at_the_start(name):
    class Penalised(blr.Risk):
        def gradient(self, theta):
            return super().gradient(theta) + 5 * theta

    x, y = np.array([-1.0, 0.0, 1.0]), np.array([1.0, 3.0, 8.0])
    risk = Penalised(blr.Linear(1), x, y, likelihood="squared")
    result = getattr(algorithms, name)(risk, [0, 0], steps=600, rho=0.02, rng=0)
    np.testing.assert_allclose(result.q.mean, [x @ y / (2 + 6), y.sum() / (3 + 6)], rtol=1e-8)
