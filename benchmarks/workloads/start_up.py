"""Short programs, from the start of a process that finds nothing compiled, and without Numba."""

import compileall
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

from . import Race, Rival

CLONE = Path(__file__).parents[2]
WITHOUT_NUMBA = "import sys; sys.modules['numba'] = None\n"  # Importing it now fails.
OPTIMISE = """
import blr_ref as blr
X, y = blr.datasets.breast_cancer()
model = blr.{model}
risk = blr.Risk(model, (X - X.mean(axis=0)) / X.std(axis=0), y, likelihood="logistic")
blr.algorithms.{name}(risk, model.init(0), steps={steps}, rho=1e-3, batch_size={batch}, rng=0)
"""
RUNS = [
    dict(name="adam", model="Linear(30)", steps=1000, batch=32),
    dict(name="sag", model="Linear(30)", steps=5000, batch=10),
    dict(name="ivon", model="MLP([30, 16, 1])", steps=2000, batch=32),
    # Just long enough to be compiled, which is the worst case.
    dict(name="adam", model="Linear(30)", steps=6000, batch=32),
]


@cache
def install() -> None:
    compileall.compile_dir(CLONE / "blr_ref", quiet=1)  # as an installation does


def first_example() -> str:
    return re.findall(r"(?s)```python\n(.*?)```", (CLONE / "README.md").read_text("utf-8"))[0]


def execute(program: str) -> None:
    with tempfile.TemporaryDirectory() as empty:
        options = dict(env=os.environ | {"NUMBA_CACHE_DIR": empty}, stdout=subprocess.DEVNULL)
        subprocess.run([sys.executable, "-c", program], cwd=CLONE, check=True, **options)


def prepare(program: Callable[[], str]) -> tuple[Rival, Rival]:
    install()
    return partial(execute, program()), partial(execute, WITHOUT_NUMBA + program())


PROGRAMS = {"The README's first example": first_example} | {
    "{steps:,} steps of `{name}`".format(**run): partial(OPTIMISE.format, **run) for run in RUNS
}
RACES = [
    Race(f"{name}, empty cache", "NumPy, without Numba", partial(prepare, program))
    for name, program in PROGRAMS.items()
]
