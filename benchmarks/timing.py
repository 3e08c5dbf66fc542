"""Time rivals fairly: in one process, on one thread, in turns. Import this before NumPy."""

import os
import time
from collections.abc import Callable

for _name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ[_name] = "1"
os.environ["JAX_ENABLE_X64"] = "1"
os.environ["XLA_FLAGS"] = "--xla_cpu_multi_thread_eigen=false intra_op_parallelism_threads=1"
if hasattr(os, "sched_setaffinity"):  # XLA sizes its own thread pools by the cores it may use.
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})


def processor_time() -> float:
    """Seconds used by this process, and by the children that it has waited for."""
    used = os.times()
    return time.process_time() + used.children_user + used.children_system


def race(rivals: dict[str, Callable[[], object]], rounds: int = 5) -> dict[str, float]:
    """The least processor time of each rival in seconds, after one call to compile it."""
    best = dict.fromkeys(rivals, float("inf"))
    for round_ in range(rounds + 1):
        for name, rival in rivals.items():
            began = processor_time()
            rival()
            if round_:
                best[name] = min(best[name], processor_time() - began)
    return best
