"""A figure that costs nothing, and tasks that leave a trace, for testing the machinery."""

import os
import time
from pathlib import Path

import numpy as np


def compute(run):
    values = run.sweep(normals, run.seeds(2), "toy")
    return {"settings": {"rate": 1 / 3}, "statistics": {"nan": np.nan}, "data": {"y": values}}


def draw(result):
    from blr_ref.figures import style

    figure, (axes,) = style.panels("Toy", columns=1, height=1)
    axes.plot(result["data"]["y"])
    axes.set_axis_off()
    return figure


def normals(seed):
    return np.random.default_rng(seed).standard_normal(3)


def logged_square(task):
    log, x = task
    with open(log, "a") as file:
        file.write(f"{x} ")
    if Path(f"{log}.fail{x}").exists():
        raise KeyboardInterrupt
    return x * x


def normals_and_blas_threads(seed):
    return normals(seed), os.environ.get("OPENBLAS_NUM_THREADS")


def fail_or_hang(task):
    if task == "hang":
        time.sleep(600)
    if task == "die":
        os._exit(1)
    raise ZeroDivisionError
