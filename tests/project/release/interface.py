"""Describe signatures and the command line in a form that JSON can hold."""

import inspect
import os
import re
import subprocess
import sys
from pathlib import Path

import blr_ref as blr

COMMANDS = ("", "figures", "explore")
REQUIRED = "required"


def parameters(function):
    """[name, kind, default] for each parameter but `self`. A function is known by its name."""

    def default(value):
        if value is inspect.Parameter.empty:
            return REQUIRED
        return value.__name__ if callable(value) else repr(value)

    found = inspect.signature(function).parameters.values()
    return [[p.name, p.kind.name, default(p.default)] for p in found if p.name != "self"]


def command(*arguments):
    """Run ``python -m blr_ref``, and return what it prints."""
    done = subprocess.run(
        [sys.executable, "-m", "blr_ref", *map(str, arguments)],
        cwd=Path(blr.__file__).parents[1],
        env=os.environ | {"NO_COLOR": "1", "PYTHON_COLORS": "0", "PYTHONUTF8": "1"},
        capture_output=True,
        encoding="utf-8",
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def usage(subcommand):
    """Each flag in the help, and whether it takes a value."""
    synopsis = command(*subcommand.split(), "--help").split("\n\n")[0]
    return {
        flag: bool(value) for flag, value in re.findall(r"(?<=[\[ ])(--?\w[\w-]*)( \w)?", synopsis)
    }
