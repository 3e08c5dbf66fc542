"""A figure that costs nothing, and tasks that leave a trace, for testing the machinery."""

import os
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from blr_ref.figures.study import Panel, Study

SETTINGS = {"rate": 1 / 3, "shift": 1.0, "net": {"sizes": [2, 3], "kind": "tanh", "Adam 0.1": True}}
QUICK = {"net": {"sizes": [2]}}


def requirements(settings):
    yield "rate", settings["rate"] <= 1, "at most 1"


def compute(settings, run):
    values = np.array(run.sweep([partial(normals, seed) for seed in run.seeds(2)], "toy"))
    own = {"X": run.data.X} if run.data else {}
    return {"nan": np.nan}, {"y": settings["rate"] * values} | own


def lines(caption, axes, result):
    axes.plot(result.data["y"])
    axes.set_xticks([0])
    axes.set_yticks([])
    if "X" in result.data:
        axes.set_title(f"{len(result.data['X'])} rows")
    return caption.format(**result.settings)


PANELS = (
    Panel("Toy", partial(lines, "The rate is {rate:.2f}.")),
    Panel("Again", partial(lines, r"Some words, $a + b = \rho$ and 95%. " * 6)),
    Panel("Yours", partial(lines, "The rate is {rate:.2f}."), needs="X"),
)
STUDY = Study(
    SETTINGS, QUICK, compute, PANELS, requirements,
    any_sign=["shift"], choices={"net.kind": ("tanh", "relu")}, takes_data=True,
)  # fmt: skip


def change(monkeypatch, **fields):
    monkeypatch.setitem(globals(), "STUDY", replace(STUDY, **fields))


def normals(seed):
    return np.random.default_rng(seed).standard_normal(3)


def logged_square(log, x):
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
