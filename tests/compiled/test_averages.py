"""Each twin of an average over samples gives its reference's numbers, and takes the right jobs."""

import re
import subprocess
import sys
import tracemalloc
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest
from scipy.special import expit

import blr_ref as blr
from blr_ref._base.twins import speed_up
from blr_ref._compiled import averages, cache, parts
from blr_ref.figures.report.smoothing import heat_map
from blr_ref.problems.likelihoods import Logistic

pytestmark = pytest.mark.skipif(not cache.available(), reason="needs Numba")


def quick(part):
    return speed_up(part, 10**9)


@contextmanager
def kernels_called():
    """The names of the kernels that ran, once for each call."""
    called, real = [], averages._kernel

    def spy(name, *choices):
        return lambda *arguments: (called.append(name), real(name, *choices)(*arguments))

    with patch.object(averages, "_kernel", spy):
        yield called


def assert_twin_agrees(kernel, job):
    with patch.object(parts, "WORTH_A_RUN", 0.0), kernels_called() as called:
        twin = job()
    assert kernel in called
    with patch.object(cache, "available", lambda: False), kernels_called() as called:
        reference = job()
    assert not called
    pairs = zip(twin, reference, strict=True) if isinstance(twin, tuple) else [(twin, reference)]
    for ours, theirs in pairs:
        assert ours.shape == theirs.shape
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-11 * abs(theirs).max())


def problem(rng, likelihood, hidden=(), outputs=1, activation="tanh", n=None):
    """Any size, some examples of weight zero, and X in either order."""
    n, p = n or rng.choice([1, 7, 193, 600]), rng.integers(1, 9)
    X, shape = rng.normal(size=(n, p)), (n,) if outputs == 1 else (n, outputs)
    y = {
        "squared": rng.normal(size=shape),
        "poisson": rng.poisson(2.0, shape),
        "softmax": rng.integers(outputs, size=n),
    }.get(likelihood, rng.integers(2, size=shape))
    sizes = [p, *(rng.integers(1, most + 1) for most in hidden), outputs]
    model = blr.MLP(sizes, activation=activation) if hidden else blr.Linear(p, outputs)
    weight = rng.exponential(size=n) * (np.arange(n) % 5 != 4)
    X = np.asarray(X, order=rng.choice(["C", "F"]))
    mean, precision = rng.normal(size=model.n_params), rng.exponential(size=model.n_params)
    priors = [
        {"prior_precision": precision[0]},
        {"prior": blr.DiagonalGaussian(mean, precision=precision)},
        {"prior": blr.Gaussian(mean, precision=np.diag(precision) + 0.1)},
    ]
    risk = blr.Risk(model, X, y, likelihood=likelihood, weight=weight, **rng.choice(priors))
    thetas = 0.5 * rng.normal(size=(rng.choice([1, 5, 40]), model.n_params))
    return risk, thetas, rng.random(len(thetas))


@pytest.mark.parametrize(
    ("likelihood", "kind", "ndim"),
    [
        ("logistic", "hessian", 1),
        ("logistic", "hessian", 2),
        ("squared", "empirical_fisher", 2),
        ("smoothed_hinge", "gauss_newton", 1),
        ("poisson", "hessian", 0),
    ],
)
def test_a_linear_average_equals_the_reference(likelihood, kind, ndim):
    for rng in np.random.default_rng(0).spawn(12):
        risk, *points = problem(rng, likelihood)
        assert_twin_agrees("linear_average", lambda: quick(risk).average(*points, kind, ndim))  # noqa: B023


@pytest.mark.parametrize(
    ("likelihood", "outputs", "activation", "kind", "ndim"),
    [
        ("logistic", 1, "tanh", "hessian", 1),
        ("softmax", 3, "relu", "gauss_newton", 2),
        ("logistic", 2, "tanh", "gauss_newton", 2),
        ("squared", 2, "tanh", "empirical_fisher", 2),
    ],
)
def test_a_networks_average_equals_the_reference(likelihood, outputs, activation, kind, ndim):
    for i, rng in enumerate(np.random.default_rng(1).spawn(9)):
        risk, *points = problem(rng, likelihood, [6] * (1 + i % 3), outputs, activation)
        # Without its own fallback, which is the reference and so would always agree.
        assert averages.average(risk.examples, *points, kind, ndim) is not None
        assert_twin_agrees("network_sums", lambda: quick(risk).average(*points, kind, ndim))  # noqa: B023


@pytest.mark.parametrize(
    ("kernel", "likelihood", "hidden", "outputs"),
    [("linear_slopes", "poisson", [], 1), ("network_sums", "softmax", [], 3)],
)
def test_each_gradient_equals_the_reference(kernel, likelihood, hidden, outputs):
    for rng in np.random.default_rng(2).spawn(9):
        risk, thetas, _ = problem(rng, likelihood, hidden, outputs)
        assert_twin_agrees(kernel, lambda: quick(risk).gradients(thetas))  # noqa: B023


def test_a_networks_outputs_equal_the_reference():
    for i, rng in enumerate(np.random.default_rng(3).spawn(9)):
        risk, *_ = problem(rng, "squared", [9] * (1 + i % 2), outputs=1 + i % 3)
        thetas, X = rng.normal(size=(20, risk.n_params)), risk.examples.X
        assert_twin_agrees("network_outputs", lambda: quick(risk.model)(thetas, X))  # noqa: B023


@pytest.mark.parametrize("n_means", [40, 41])
def test_the_heat_map_equals_the_reference(n_means):
    means, stds = np.linspace(-2, 2, n_means), np.array([0.1, 0.5, 1.0])
    with patch.object(averages, "_PIECE", 20_000):
        assert_twin_agrees("bumpy_sums", lambda: heat_map(means, stds, 60, seed=4))


@pytest.mark.parametrize(("kernel", "hidden"), [("linear_average", []), ("network_sums", [5])])
def test_small_pieces_of_strided_float32_points_give_the_same_average(kernel, hidden):
    rng = np.random.default_rng(5)
    risk, *_ = problem(rng, "logistic", hidden, n=600)
    risk = blr.Risk(risk.model, risk.examples.X, risk.examples.y, likelihood="logistic")
    thetas = rng.normal(size=(20, risk.n_params)).astype(np.float32)[::2]
    weights = np.full(20, 0.125, dtype=np.float32)[::2]
    with patch.object(averages, "_PIECE", 9000), kernels_called() as called:
        pieces = quick(risk).average(thetas, weights, "hessian", 1)
    with patch.object(cache, "available", lambda: False):
        whole = risk.average(thetas.astype(float), weights.astype(float), "hessian", 1)
    assert called.count(kernel) > 5
    np.testing.assert_allclose(pieces, whole, rtol=1e-9, atol=1e-10)


def test_negative_weights_of_an_expectation_still_give_the_references_matrix():
    risk, *_ = problem(rng := np.random.default_rng(6), "softmax", [4], 3, "relu", n=50)
    thetas, weights = rng.normal(size=(3, risk.n_params)), np.array([0.75, -0.5, 0.75])
    assert_twin_agrees(
        "network_sums", lambda: quick(risk).average(thetas, weights, "gauss_newton", 2)
    )


def test_a_subclass_or_a_replaced_method_takes_the_reference():
    class Own(Logistic):
        pass

    rng = np.random.default_rng(7)
    X, thetas, weights = rng.normal(size=(50, 2)), rng.normal(size=(4, 3)), np.full(4, 0.25)

    def ran(likelihood):
        with kernels_called() as called:
            risk = blr.Risk(blr.Linear(2), X, X[:, 0] > 0, likelihood=likelihood)
            quick(risk).average(thetas, weights, "hessian", 1)
        return bool(called)

    replaced = Logistic()
    replaced.slope = lambda f, y: f - y
    assert ran("logistic") and not ran(Own()) and not ran(replaced)
    with patch.object(Logistic, "slope", lambda self, f, y: f - y):
        assert not ran("logistic")


@pytest.mark.parametrize("ndim", [1, 2])
def test_a_wide_linear_average_equals_the_reference(ndim):
    rng = np.random.default_rng(10)
    X, thetas = rng.normal(size=(500, 70)), rng.normal(size=(37, 71))
    risk = quick(blr.Risk(blr.Linear(70), X, X[:, 0] > 0, likelihood="logistic"))
    weights = rng.random(37)
    assert_twin_agrees("linear_average", lambda: risk.average(thetas, weights, "hessian", ndim))


def test_the_logistic_kernel_keeps_its_relative_accuracy_far_into_both_tails():
    risk = blr.Risk(blr.Linear(1), [1.0], [-1], likelihood="logistic", prior_precision=0)
    twin = speed_up(risk, 10**12)
    for f in np.random.default_rng(11).uniform(-1, 1, 200) * np.geomspace(0.01, 680, 200):
        with kernels_called() as called:
            g, G = twin.average(np.array([[f, 0.0]]), np.ones(1), "hessian", 1)
        assert "linear_average" in called
        expected = expit(f), expit(f) * expit(-f)
        np.testing.assert_allclose([g[0], G[0]], expected, rtol=2e-15 + 2e-16 * abs(f))
    assert np.isnan(twin.average(np.array([[np.nan, 0]]), np.ones(1), "hessian", 1)).all()


def test_a_risk_with_an_offset_or_of_a_users_class_is_left_as_it_is():
    X = np.random.default_rng(12).normal(size=(50, 2))
    risk = blr.Risk(blr.Linear(2), X, X[:, 0] > 0, likelihood="logistic")
    shifted = blr.Risk(blr.Linear(2), X, X[:, 0] > 0, likelihood="logistic", offset=X[:, 1])
    own = type("Own", (blr.Risk,), {})(blr.Linear(2), X, X[:, 0] > 0, likelihood="logistic")
    assert quick(risk) is not risk and quick(shifted) is shifted and quick(own) is own


def test_a_networks_values_and_minibatches_take_the_twin():
    risk, *_ = problem(rng := np.random.default_rng(13), "squared", [9], n=50)
    thetas, twin = rng.normal(size=(20, risk.n_params)), quick(risk)
    assert_twin_agrees("network_outputs", lambda: twin.values(thetas))
    assert_twin_agrees("network_sums", lambda: twin.minibatch(np.arange(9)).gradients(thetas))


def test_the_size_of_the_job_chooses_the_twin():
    risk, *_ = problem(np.random.default_rng(8), "logistic", n=569)
    full = blr.Gaussian(np.zeros(risk.n_params), precision=1.0)  # `rule` has no twin for it
    risk = blr.Risk(risk.model, risk.examples.X, risk.examples.y, likelihood="logistic", prior=full)
    q = blr.DiagonalGaussian(np.zeros(risk.n_params), precision=10.0)

    def ran(samples, steps=None):
        options = {"expectation": blr.monte_carlo(samples, rng=0)}
        with kernels_called() as called:
            if steps:
                next(blr.learn(q, risk, rho=0.1, steps=steps, **options))
            else:
                blr.natural_gradient(q, risk, **options)
        return bool(called)

    assert [ran(4), ran(32), ran(32, steps=60), ran(32, steps=5000)] == [False, True, False, True]
    draws = blr.monte_carlo(4, rng=0)
    draws.uses = 10**5  # as deep in a loop by hand
    with kernels_called() as called:
        blr.natural_gradient(q, risk, expectation=draws)
    assert called


def test_memory_does_not_grow_with_the_samples():
    risk, *_ = problem(np.random.default_rng(9), "logistic", n=569)
    q, peaks = blr.Gaussian(np.zeros(risk.n_params), precision=10.0), []
    for samples in 32, 4096, 40_960:  # The first compiles.
        tracemalloc.start() if samples > 32 else None
        blr.natural_gradient(q, risk, expectation=blr.monte_carlo(samples, rng=0))
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.2 * peaks[1]


def test_the_readmes_first_example_does_not_import_numba():
    readme = (Path(__file__).parents[2] / "README.md").read_text("utf-8")
    example = re.findall(r"(?s)```python\n(.*?)```", readme)[0]
    check = "import sys; assert 'numba' not in sys.modules"
    subprocess.run([sys.executable, "-c", example + check], check=True, capture_output=True)
