"""The release as a peer. It runs in a child process, on the same core, and only when called.

The child reads one line at a time. An expression gives it a new function to keep, and an empty line
makes it call that function. It answers each with the processor time that it took.
"""

import timing  # isort: skip

import atexit
import compileall
import os
import runpy
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import cache, partial
from importlib import import_module
from pathlib import Path

COMMIT, NAME = "9b9a199", "the release"
_FOLDER = tempfile.TemporaryDirectory()
atexit.register(_FOLDER.cleanup)


@cache
def tree() -> Path:
    """The release's files, with its own benchmarks."""
    command, clone = ["git", "archive", COMMIT, "blr_ref", "benchmarks"], Path(__file__).parents[1]
    archive = subprocess.check_output(command, cwd=clone)
    subprocess.run(["tar", "-x"], input=archive, cwd=_FOLDER.name, check=True)
    compileall.compile_dir(Path(_FOLDER.name, "blr_ref"), quiet=1)  # as an installation does
    return Path(_FOLDER.name)


def rival(expression: str) -> Callable[[], object]:
    """A call of the function that `expression` gives in the release. It replaces the last one."""
    _ask(expression)
    return partial(_ask, "")


def workload(module: str, name: str, units: int) -> Callable[[], object]:
    """The release's side of its own race of this name, timed as if it did so many units."""
    _ask(f"own_side({module!r}, {name!r}, {units})")
    return partial(_ask, "")


@cache
def _child() -> subprocess.Popen[str]:
    path = os.pathsep.join(map(str, [tree(), tree() / "benchmarks"]))
    command = [sys.executable, "-P", __file__]  # -P keeps today's workloads off its path.
    pipes = dict(stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    return subprocess.Popen(command, cwd=tree(), env=os.environ | {"PYTHONPATH": path}, **pipes)


def _ask(line: str) -> None:
    print(line, file=_child().stdin, flush=True)
    if not (answer := _child().stdout.readline()):
        raise RuntimeError("the release stopped. Its own error is above.")
    timing.add_time(float(answer))


def serve() -> None:
    import blr_ref

    assert Path.cwd().samefile(Path(blr_ref.__file__).parents[1]), "this is not the release"
    function, scale = None, 1.0

    def own_side(module: str, name: str, units: int) -> Callable[[], object]:
        nonlocal scale
        # A workload's last peer is the one that is quickest to check.
        race = {race.name: race for race in import_module(f"workloads.{module}").RACES}[name]
        scale = units / race.units[0]
        return race.prepare()[0]

    for line in sys.stdin:
        began = timing.processor_time()
        if line.strip():
            scale = 1.0
            function = eval(line, {"own_side": own_side, "run_path": runpy.run_path})
        else:
            function()
        print(scale * (timing.processor_time() - began), flush=True)


if __name__ == "__main__":
    serve()
