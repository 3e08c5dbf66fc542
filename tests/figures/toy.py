"""A figure that costs nothing, and tasks that leave a trace, for testing the machinery."""

import os
import time
from pathlib import Path

import numpy as np

from blr_ref.figures.study import Panel

SETTINGS = {"rate": 1 / 3, "shift": 1.0, "net": {"sizes": [2, 3], "kind": "tanh", "Adam 0.1": True}}
QUICK = {"net": {"sizes": [2]}}
ANY_SIGN = ("shift",)
CHOICES = {"net.kind": ("tanh", "relu")}
TAKES_DATA = True


def check(settings):
    if settings["rate"] > 1:
        raise ValueError("rate must be at most 1.")


def compute(settings, run):
    values = np.array(run.sweep(normals, run.seeds(2), "toy"))
    own = {} if run.data is None else {"X": run.data[0]}
    return {"statistics": {"nan": np.nan}, "data": {"y": settings["rate"] * values} | own}


def lines(axes, result):
    axes.plot(result["data"]["y"])
    axes.set_xticks([0])
    axes.set_yticks([])


PANELS = (
    Panel("Toy", lines, lambda result: f"The rate is {result['settings']['rate']:.2f}."),
    Panel("Again", lines, r"Some words, $a + b = \rho$ and 95%. " * 6),
    Panel(lambda result: str(len(result["data"]["X"])), lines, "Your data.", needs="X"),
)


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
