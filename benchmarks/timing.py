"""Time rivals fairly: in one process, on one thread, in turns. Import this before NumPy."""

import os
import time
from collections.abc import Callable

for _name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ[_name] = "1"


def race(rivals: dict[str, Callable[[], object]], rounds: int = 5) -> dict[str, float]:
    """The least processor time of each rival in seconds, after one call to compile it."""
    best = dict.fromkeys(rivals, float("inf"))
    for round_ in range(rounds + 1):
        for name, rival in rivals.items():
            began = time.process_time()
            rival()
            if round_:
                best[name] = min(best[name], time.process_time() - began)
    return best
