"""Time rivals fairly: on one core, on one thread, in turns. Import this before NumPy."""

import os
import platform
import re
import time
from collections.abc import Callable
from pathlib import Path

for _name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ[_name] = "1"
for _name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):  # They would hold back us, but not JAX.
    os.environ.pop(_name, None)
os.environ["JAX_ENABLE_X64"] = "1"
os.environ["XLA_FLAGS"] = "--xla_cpu_multi_thread_eigen=false intra_op_parallelism_threads=1"
if hasattr(os, "sched_setaffinity"):  # XLA sizes its own thread pools by the cores it may use.
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})


def processor_time() -> float:
    """Seconds used by this process and its children."""
    used = os.times()
    return time.process_time() + used.children_user + used.children_system


def processor() -> str:
    """Its name, and its widest vector instructions."""
    path = Path("/proc/cpuinfo")
    about = path.read_text() if path.exists() else ""
    name = re.search(r"model name\s*: (.*)", about)
    vectors = " with AVX2 but no AVX-512" if "avx2" in about else ""
    vectors = " with AVX-512" if "avx512f" in about else vectors
    return (name[1] if name else platform.processor() or platform.machine()) + vectors


def race(rivals: dict[str, Callable[[], object]], rounds: int = 5) -> dict[str, float]:
    """The least processor time of each rival in seconds, after one call to compile it.

    A rival drops out once it has been timed for two seconds.
    """
    times: dict[str, list[float]] = {name: [] for name in rivals}
    for _ in range(rounds + 1):
        for name, rival in rivals.items():
            if sum(times[name][1:]) < 2:
                began = processor_time()
                rival()
                times[name].append(processor_time() - began)
    return {name: min(taken[1:]) for name, taken in times.items()}


def duration(seconds: float) -> str:
    units = (1, "s"), (1e-3, "ms"), (1e-6, "µs"), (1e-9, "ns")
    size, name = next((unit for unit in units if seconds >= unit[0]), units[-1])
    return f"{float(f'{seconds / size:.3g}'):g} {name}"
