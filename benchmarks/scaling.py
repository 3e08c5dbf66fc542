"""Growth, memory, start-up, Ctrl-C and bare arithmetic: python benchmarks/scaling.py [--save]

Times are processor times on one thread, except the wait after Ctrl-C, which is by the clock.
"""

from timing import duration, processor_time, race  # isort: skip

import argparse
import contextlib
import os
import signal
import subprocess
import sys
import tempfile
import time
import tracemalloc
import warnings
from collections import deque
from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import as_strided
from speed import save

import blr_ref as blr
from blr_ref._base.twins import speed_up

Call, Row = Callable[[], object], tuple[str, str, str]
ROWS, INPUTS, SAMPLES, BATCH, HIDDEN, STEPS = 569, 30, 32, 32, 50, 1000
IVON_SCRIPT = """import blr_ref as blr
X, y = blr.datasets.breast_cancer()
model = blr.MLP([30, 50, 1])
risk = blr.Risk(model, (X - X.mean(0)) / X.std(0), y, likelihood="logistic")
blr.algorithms.ivon(
    risk, model.init(0), steps=20_000, rho=0.001, batch_size=32, beta2=0.9995, rng=0
)"""


def problem(model: blr.MLP, rows: int) -> blr.Risk:
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, model.sizes[0]))
    risk = blr.Risk(model, X, X[:, 0] > rng.logistic(size=rows), likelihood="logistic")
    return speed_up(risk, 10**6)  # Each short run stands for a long one.


def gradient(family: type, rows: int = ROWS, inputs: int = INPUTS, samples: int = SAMPLES) -> Call:
    risk, q = problem(blr.Linear(inputs), rows), family(np.zeros(inputs + 1), precision=100.0)
    return partial(blr.natural_gradient, q, risk, expectation=blr.monte_carlo(samples, rng=0))


def descent(rows: int = ROWS, inputs: int = INPUTS, steps: int = STEPS) -> Call:
    risk, start = problem(blr.Linear(inputs), rows), np.zeros(inputs + 1)
    options = dict(steps=steps, rho=0.1 / rows, records=2)
    return partial(blr.algorithms.gradient_descent, risk, start, **options)


def ivon(rows: int = ROWS, hidden: int = HIDDEN, samples: int = 1, steps: int = STEPS) -> Call:
    model = blr.MLP([13, hidden, 1])
    options = dict(steps=steps, rho=0.001, batch_size=BATCH, n_samples=samples, rng=0, records=2)
    return partial(blr.algorithms.ivon, problem(model, rows), model.init(0), beta2=0.99, **options)


diagonal, full = partial(gradient, blr.DiagonalGaussian), partial(gradient, blr.Gaussian)
DIAGONAL, FULL = "Diagonal gradient", "Full gradient"
DESCENT, IVON = "GD", "IVON"


def seconds(*calls: Call) -> list[float]:
    """The time of one of each call, taken in turns, from rounds long enough to measure."""
    repeats = [1 + int(0.01 / max(race({"": call}, rounds=1)[""], 1e-5)) for call in calls]
    rivals = {
        str(i): lambda call=call, n=n: [call() for _ in range(n)]
        for i, (call, n) in enumerate(zip(calls, repeats, strict=True))
    }
    return [total / n for total, n in zip(race(rivals, rounds=7).values(), repeats, strict=True)]


def growth() -> Iterator[Row]:
    rows, inputs, samples = dict(rows=10 * ROWS), dict(inputs=309), dict(samples=10 * SAMPLES)
    for name, make, larger in (
        (DIAGONAL, diagonal, [rows, inputs, samples]),
        (FULL, full, [rows, inputs, samples]),
        (DESCENT, descent, [rows, inputs]),
        (IVON, ivon, [rows, dict(hidden=10 * HIDDEN), dict(samples=10)]),
    ):
        usual, *large = seconds(make(), *(make(**size) for size in larger))
        what = "/".join(["rows", "parameters", "samples"][: len(larger)])
        yield name, f"time at tenfold {what}", "/".join(f"{each / usual:.1f}×" for each in large)


def peak(call: Call) -> str:
    call()
    tracemalloc.start()  # It sees new arrays, NumPy's and Numba's, and so not the data.
    call()
    most = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return f"{most / 1e6:.2f}"


def memory() -> Iterator[Row]:
    for name, make, what, sizes in (
        (FULL, full, "samples", (1000, 10_000, 100_000)),
        (IVON, partial(ivon, steps=100), "samples", (1, 10, 100)),
        (DESCENT, partial(descent, rows=32), "steps", (10**4, 10**5, 10**6)),
    ):
        peaks = "/".join(peak(make(**{what: size})) for size in sizes)
        yield name, f"peak memory at {'/'.join(f'{n:,}' for n in sizes)} {what}", f"{peaks} MB"


def products(shapes: list[tuple[int, int, int]]) -> Call:
    """Nothing but (m × k)(k × n) products in BLAS, STEPS times over, in NumPy's own loop."""

    def repeated(*shape: int) -> np.ndarray:
        one = np.ones(shape)
        return as_strided(one, (STEPS, *shape), (0, *one.strides))

    operands = [(repeated(m, k), repeated(k, n), repeated(m, n)) for m, k, n in shapes]
    return lambda: [np.matmul(*arrays) for arrays in operands]


def arithmetic() -> Iterator[Row]:
    """The time that BLAS's products and NumPy's exponentials alone take, over our whole step."""
    x, d = np.linspace(-5, 5, 8192), INPUTS + 1
    exp = partial(np.exp, x, out=np.empty_like(x))
    margins, pull = (SAMPLES, d, ROWS), (d, ROWS, 1)
    network = [(HIDDEN, 1, BATCH)]  # the error, sent back through the last layer
    for n, m in pairwise([13, HIDDEN, 1]):
        network += [(m, n + 1, BATCH), (n + 1, BATCH, m)]
    for name, call, steps, shapes, exponentials in (
        (DIAGONAL, diagonal(), 1, [margins, pull, pull], SAMPLES * ROWS),
        (FULL, full(), 1, [margins, pull, (d, ROWS, d)], SAMPLES * ROWS),
        (DESCENT, descent(), STEPS, [(1, d, ROWS), pull], ROWS),
        (IVON, ivon(), STEPS, network, BATCH * (HIDDEN + 1)),
    ):
        step, *parts = np.divide(seconds(call, products(shapes), exp), (steps, STEPS, x.size))
        share = (parts[0] + exponentials * parts[1]) / step
        yield name, "bare arithmetic over our time", f"{share:.0%}"


def start_up() -> Iterator[Row]:
    taken = []
    with tempfile.TemporaryDirectory() as cache:
        for _ in range(2):
            began, environment = processor_time(), os.environ | {"NUMBA_CACHE_DIR": cache}
            subprocess.run([sys.executable, "-c", IVON_SCRIPT], env=environment, check=True)
            taken.append(duration(processor_time() - began))
    yield "IVON, 30-50-1", "20,000 steps from process start, compiling/cached", "/".join(taken)


def learning(model: blr.MLP) -> Call:
    q, risk = blr.Gaussian(model.init(0), precision=100.0), problem(model, 10 * ROWS)
    options = dict(expectation=blr.monte_carlo(SAMPLES, rng=0), curvature="gauss_newton")
    blr.natural_gradient(q, risk, **options)  # to compile
    return lambda: deque(blr.learn(q, risk, rho=0.01, steps=10**6, **options), maxlen=0)


def wait_after_alarm(endless: Call, seconds: float) -> float:
    """An alarm with Ctrl-C's handler, which Python runs only once a kernel has returned."""
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    due = time.perf_counter() + seconds
    with contextlib.suppress(KeyboardInterrupt):
        signal.setitimer(signal.ITIMER_REAL, seconds)
        endless()
    return time.perf_counter() - due


def interruption() -> Iterator[Row]:
    if not hasattr(signal, "setitimer"):
        return
    descent(rows=100 * ROWS)()  # to compile
    large = map(learning, [blr.Linear(899), blr.MLP([13, 60, 1])])
    runs = descent(rows=100 * ROWS, steps=10**7), *large
    delays = [wait_after_alarm(run, wait) for run in runs for wait in np.linspace(0.3, 0.7, 5)]
    yield "GD, and `learn` on 900 parameters", "longest wait after Ctrl-C", duration(max(delays))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--save", action="store_true", help="rewrite the table in docs/")
    options, lines = parser.parse_args(), ["| Workload | Measure | Result |", "| --- " * 3 + "|"]
    warnings.simplefilter("ignore", UserWarning)  # The runs are timed, and need not converge.
    print(*lines, sep="\n")
    for section in growth, memory, start_up, interruption, arithmetic:
        for row in section():
            lines.append("| " + " | ".join(row) + " |")
            print(lines[-1], flush=True)
    if options.save:
        save("scaling", "\n".join(lines))


if __name__ == "__main__":
    main()
