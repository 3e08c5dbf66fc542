"""The compiled loop against `loop.advance`. Each row of KERNELS costs one compilation."""

import copy
import signal
import subprocess
import sys
import time
import tracemalloc
from contextlib import contextmanager
from functools import partial
from unittest.mock import patch

import numpy as np
import pytest

import blr_ref as blr
from blr_ref import algorithms
from blr_ref._base.twins import speed_up
from blr_ref._compiled import cache, optimising
from blr_ref.algorithms.optimisers import loop
from blr_ref.algorithms.optimisers.descent import Descent
from blr_ref.problems.activations import Tanh
from blr_ref.problems.likelihoods import Squared

pytestmark = [
    pytest.mark.skipif(not cache.available(), reason="needs Numba"),
    pytest.mark.filterwarnings("ignore::UserWarning", "ignore::RuntimeWarning"),
]

# The optimiser, its options, the hidden layers' activation, the likelihood, and for a linear
# model whether the batch is the whole data, which has a kernel of its own.
KERNELS = [
    ("sgd", {}, None, "squared", False),
    ("sag", {}, None, "squared", False),
    ("saga", {}, "relu", "softmax", None),
    ("momentum", {}, None, "smoothed_hinge", True),
    ("rmsprop", {}, None, "poisson", False),
    ("adagrad", {}, None, "poisson", False),
    ("adam", {}, "relu", "logistic", None),
    ("vprop", dict(beta2=0.9), None, "logistic", False),
    ("vadam", dict(beta2=0.9), None, "logistic", True),
    ("ivon", dict(beta2=0.99), "tanh", "squared", None),
    ("ivon", {}, "relu", "softmax", None),
    ("ivon", {}, None, "logistic", False),
    ("von", {}, "tanh", "softmax", None),
    ("von", dict(beta2=0.9), None, "poisson", True),
    ("vogn", {}, None, "logistic", False),
    ("vogn", dict(beta2=0.9), "tanh", "smoothed_hinge", None),
    ("ogn", dict(curvature="gauss_newton"), "relu", "poisson", None),
]
each_kernel = pytest.mark.parametrize("kernel", KERNELS, ids=lambda k: "-".join(map(str, k)))


@contextmanager
def only(which):
    """Run by the twin or by the reference, and fail if the other is reached."""
    other = (loop, "advance") if which == "twin" else (optimising, "Twin")
    with (
        patch.object(*other, side_effect=AssertionError(f"this should be the {which}'s")),
        patch.object(cache, "available", lambda: which == "twin"),
        patch.object(optimising, "_WORTH_COMPILING", 0),
    ):
        yield


def job(kernel, seed):
    """A random problem for this kernel: its optimiser without a start, and with one."""
    (name, options, activation, likelihood, whole), rng = kernel, np.random.default_rng(seed)
    n, inputs = [9, 40, 601][seed % 3], rng.integers(1, 12)
    model, outputs = blr.Linear(inputs), 1
    if activation:
        outputs = rng.integers(1 + (likelihood == "softmax"), 4)
        hidden = rng.integers(1, 6, size=seed % 4 if outputs > 1 else 1 + seed % 3)
        model = blr.MLP([inputs, *hidden, outputs], activation=activation)
        model = blr.Linear(inputs, outputs) if activation == "tanh" and not len(hidden) else model
    X, d, shape = rng.normal(size=(n, inputs)), model.n_params, (n, outputs)[: 1 + (outputs > 1)]
    y = rng.normal(size=shape) if likelihood == "squared" else rng.integers(2, size=shape)
    y = rng.integers(outputs, size=n) if likelihood == "softmax" else y
    root = rng.normal(size=(d, d))
    prior = [
        dict(prior_precision=0.7),
        dict(prior_precision=rng.uniform(0, 2, d)),
        dict(prior=blr.DiagonalGaussian(rng.normal(size=d), precision=rng.uniform(1, 2, d))),
        dict(prior=blr.Gaussian(rng.normal(size=d), precision=root @ root.T / d + np.eye(d))),
    ][seed % 4]
    weight = rng.uniform(0, 2, n) * (rng.random(n) < 0.9) if seed % 2 else 1.0
    risk = blr.Risk(model, X, y, likelihood=likelihood, weight=weight, **prior)
    sizes = [n] if whole else [1, n // 3, n - 1] + [n] * (whole is None or name == "sag")
    samples = rng.integers(name == "ivon", 2 if name in ("sag", "saga") else 4)
    run = partial(
        getattr(algorithms, name), risk, rho=lambda t: 0.02 / (1 + t / 9), n_samples=samples,
        batch_size=sizes[seed // 3 % len(sizes)], **options,
    )  # fmt: skip
    first = dict(precision=rng.uniform(10, 20, d) * n, rng=seed)
    return run, partial(run, 0.3 * rng.normal(size=d), **first)


def assert_same(a, b, tolerance):
    ours, theirs = a.progress, b.progress
    assert type(ours.state) is type(theirs.state)
    for x, y in zip(ours.state, theirs.state, strict=True):
        np.testing.assert_allclose(x, y, rtol=0, atol=tolerance * np.abs(y).max())
    assert (ours.t, ours.noise.position) == (theirs.t, theirs.noise.position)
    assert ours.batches.stream.position == theirs.batches.stream.position
    assert (ours.batches.order == theirs.batches.order).all()


@each_kernel
def test_the_twin_leaves_everything_as_the_reference_does(kernel):
    for seed in range(12):
        _, begin = job(kernel, seed)
        with only("twin"):
            twin = begin(steps=11, records=4)
        with only("reference"):
            reference = begin(steps=11, records=4)
        assert_same(twin, reference, 1e-10)
        for name in "steps", "means", "precisions":
            ours, theirs = getattr(twin.history, name), getattr(reference.history, name)
            np.testing.assert_allclose(ours, theirs, rtol=1e-10, atol=1e-12)


@each_kernel
def test_no_way_of_cutting_a_run_changes_a_bit(kernel):
    for seed in range(12):
        resume, begin = job(kernel, seed)
        with only("twin"):
            whole = begin(steps=11, records=1)
            assert_same(begin(steps=11, callback=lambda t, q: None), whole, 0)
            assert_same(resume(resume(begin(steps=3), steps=1), steps=7), whole, 0)
            with patch.object(optimising, "_FLOPS", 0):  # back to Python after every tile
                assert_same(begin(steps=11), whole, 0)


def line(x=(-1.0, 0.0, 1.0), kind=blr.Risk, model=None, likelihood="squared", **options):
    return kind(model or blr.Linear(1), x, [1.0, 3.0, 8.0], likelihood=likelihood, **options)


@pytest.mark.parametrize(
    "risk, options",
    [
        (line(), dict(rho=10.0)),
        (line(), dict(rho=lambda t: 0.1 if t < 4 else 1e308)),
        (line((1e200, -1e200, 1e200)), dict(rho=1.0)),
    ],
)
def test_a_failure_is_reported_as_by_the_reference(risk, options):
    errors = []
    for which in "twin", "reference":
        with only(which), pytest.raises(blr.DomainError) as caught:
            algorithms.sgd(risk, [0.1, 0.1], steps=5000, rng=0, **options)
        errors.append(caught.value)
    assert str(errors[0]) == str(errors[1])
    np.testing.assert_allclose(errors[0].last.mean, errors[1].last.mean, rtol=1e-9)


def test_a_decaying_mean_becomes_zero_and_never_subnormal():
    with only("twin"):
        result = algorithms.sgd(line((0, 0, 0)), [1, 0], steps=8000, rho=0.1, rng=0, records=8000)
    slopes = result.history.means[:, 0]
    assert slopes[-1] == 0 and slopes[slopes > 0].min() >= 1e-150


def test_a_table_from_other_inputs_is_resumed_by_the_reference():
    earlier = algorithms.sag(line(), [0, 0], steps=9, rho=0.05, rng=0)
    earlier.progress.planned = 10**6
    assert optimising.advance(earlier.progress, line())
    assert optimising.advance(earlier.progress, line((1.0, 2.0, 3.0))) is None


def subclass(kind):
    return type("Mine", (kind,), {})


def with_method(part, name):
    object.__setattr__(part := copy.copy(part), name, getattr(part, name))
    return part


def test_anything_of_the_users_is_declined_before_numba_is_asked_for(monkeypatch):
    run = algorithms.sgd(line(), [0, 0], steps=0, rho=0.1).progress
    run.planned = 10**6
    assert optimising.advance(run, line())
    monkeypatch.setattr(cache, "available", lambda: pytest.fail("Numba was asked for"))
    for loss in (
        blr.Loss(np.sum),
        line(kind=subclass(blr.Risk)),
        with_method(line(), "gradient"),
        line(model=subclass(blr.Linear)(1)),
        line(model=with_method(blr.Linear(1), "forward")),
        line(model=blr.MLP([1, 2, 1], activation=subclass(Tanh)())),
        line(likelihood=subclass(Squared)()),
        line(likelihood=with_method(Squared(), "slope")),
    ):
        assert optimising.advance(run, loss) is None
    for run.optimiser in subclass(Descent)(), with_method(Descent(), "update"):
        assert optimising.advance(run, line()) is None
    at_once = dict(steps=10**6, rho=0.1, callback=lambda t, q: True)
    algorithms.newton(line(), [0, 0], **at_once)
    algorithms.sam(line(), [0, 0], radius=0.1, **at_once)
    monkeypatch.setattr(Squared, "slope", lambda self, f, y: f)
    algorithms.sgd(line(), [0, 0], **at_once)


def refusing(owner, name):
    return patch.object(owner, name, side_effect=AssertionError(f"{name} was reached"))


def test_a_short_run_never_asks_for_numba_unless_it_is_one_of_many():
    run = partial(algorithms.sgd, start=[0, 0], steps=1000, rho=0.01, rng=0)
    with refusing(cache, "available"):
        alone = run(line())
    with refusing(loop, "advance"):
        assert_same(run(speed_up(line(), 100 * 1000)), alone, 1e-10)


def test_a_long_run_takes_the_twin_from_its_first_step_and_keeps_it_when_resumed():
    run = partial(algorithms.sgd, line(), rho=0.01, rng=0)
    with refusing(loop, "advance"):
        stopped = run([0, 0], steps=10_000, callback=lambda t, q: t == 100)
        assert_same(run(run(stopped, steps=1), steps=9899), run([0, 0], steps=10_000), 0)


def test_short_pieces_pass_to_the_twin_once_they_add_up_and_equal_the_whole_to_rounding():
    run = partial(algorithms.sgd, line(), rho=0.01, rng=0)
    with refusing(cache, "available"):
        first = run([0, 0], steps=3000)
    with refusing(loop, "advance"):
        assert_same(run(first, steps=3000), run([0, 0], steps=6000), 1e-12)


def test_memory_does_not_grow_with_steps_or_samples():
    run = partial(algorithms.sgd, line(), [0, 0], rho=0.01, rng=0)
    run(steps=10**4)
    tracemalloc.start()
    run(steps=10**6), run(steps=1, n_samples=10**6)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10**6


# One step would take days. A process started in the background is deaf, hence the handler.
LONG_STEP = """
import signal, numpy as np, blr_ref as blr
signal.signal(signal.SIGINT, signal.default_int_handler)
X = np.random.default_rng(0).normal(size=(10_000, 50))
risk = blr.Risk(blr.Linear(50), X, X[:, 0], likelihood="squared")
blr.algorithms.sgd(risk, np.zeros(51), steps=10**4, rho=1e-6)
print("compiled", flush=True)
blr.algorithms.sgd(risk, np.zeros(51), steps=1, rho=1e-6, batch_size=9000, n_samples=10**10)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot send SIGINT to one process")
def test_ctrl_c_ends_a_run_in_the_middle_of_a_step():
    pipes = dict(stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    with subprocess.Popen([sys.executable, "-c", LONG_STEP], **pipes) as child:
        try:
            assert child.stdout.readline() == "compiled\n", child.stderr.read()
            time.sleep(0.5)  # Let it get into the kernel.
            child.send_signal(signal.SIGINT)
            _, traceback = child.communicate(timeout=60)
        finally:
            child.kill()
    assert traceback.splitlines()[-1] == "KeyboardInterrupt" and "optimising.py" in traceback
