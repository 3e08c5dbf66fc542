"""Ctrl-C reaches a compiled run."""

import signal
import subprocess
import sys
import time

import numpy as np
import pytest

import blr_ref as blr

# It would take hours. A process started in the background inherits a deaf ear, hence the handler.
LONG_RUN = """
import signal, numpy as np, blr_ref as blr
signal.signal(signal.SIGINT, signal.default_int_handler)
X = np.random.default_rng(0).normal(size=(100_000, 50))
risk = blr.Risk(blr.Linear(50), X, X[:, 0] > 0, likelihood="logistic")
blr.algorithms.gradient_descent(risk, np.zeros(51), steps=2, rho=1e-5)
print("compiled", flush=True)
blr.algorithms.gradient_descent(risk, np.zeros(51), steps=10**7, rho=1e-5, records=2)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot send SIGINT to one process")
def test_a_long_compiled_run_ends_with_keyboard_interrupt():
    pipes = dict(stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    with subprocess.Popen([sys.executable, "-c", LONG_RUN], **pipes) as child:
        try:
            assert child.stdout.readline() == "compiled\n", child.stderr.read()
            time.sleep(1)  # Let it get into the kernel.
            child.send_signal(signal.SIGINT)
            _, traceback = child.communicate(timeout=60)
        finally:
            child.kill()
    assert traceback.splitlines()[-1] == "KeyboardInterrupt"
    assert "in gradient_descent" in traceback


@pytest.mark.parametrize("seconds_a_step", [1e-3, 0.5])
def test_the_loop_returns_to_python_within_a_second(seconds_a_step, monkeypatch):
    """On a clock that only steps advance. The schedule is read between calls of the loop."""
    now, returns = [0.0], []

    def gradient(theta):
        now[0] += seconds_a_step
        return theta

    def rho(t):
        returns.append(now[0])
        return 0.1

    monkeypatch.setattr(time, "perf_counter", lambda: now[0])
    loss = blr.Loss(lambda theta: theta @ theta / 2, gradient)
    blr.algorithms.gradient_descent(loss, [1.0], steps=2000, rho=rho, records=1)
    assert 0 < np.diff([*returns, now[0]]).max() < 1


@pytest.mark.parametrize("batch_size", [None, 7])
@pytest.mark.parametrize("model", [blr.Linear(2), blr.MLP([2, 3, 1])], ids=repr)
def test_a_very_long_step_returns_to_python_after_each_sample(model, batch_size, monkeypatch):
    risk = blr.Risk(model, *blr.datasets.two_moons(20, rng=0), likelihood="logistic")
    options = dict(steps=4, rho=0.1, batch_size=batch_size, n_samples=3, rng=0)
    whole, samples = blr.algorithms.vogn(risk, model.init(0), **options).q, []
    accumulate = _loop.accumulate
    monkeypatch.setattr(_driver, "_LONG_STEP", 1)
    monkeypatch.setattr(_loop, "accumulate", lambda *parts: samples.append(accumulate(*parts)))
    pieces = blr.algorithms.vogn(risk, model.init(0), **options).q
    assert len(samples) == 4 * 3
    np.testing.assert_allclose(pieces.natural_params, whole.natural_params, rtol=1e-11)
