"""The README's first example, from the start of a process that finds nothing compiled."""

import compileall
import os
import re
import subprocess
import sys
import tempfile
from functools import cache, partial
from pathlib import Path

import release

from . import Race, Rival


@cache
def today() -> Path:
    clone = Path(__file__).parents[2]
    compileall.compile_dir(clone / "blr_ref", quiet=1)  # as an installation does
    return clone


def first_example(tree: Path) -> None:
    example = re.findall(r"(?s)```python\n(.*?)```", (today() / "README.md").read_text("utf-8"))[0]
    with tempfile.TemporaryDirectory() as empty:
        options = dict(env=os.environ | {"NUMBA_CACHE_DIR": empty}, stdout=subprocess.DEVNULL)
        subprocess.run([sys.executable, "-c", example], cwd=tree, check=True, **options)


def prepare() -> tuple[Rival, Rival]:
    return partial(first_example, today()), partial(first_example, release.tree())


RACES = [Race("The README's first example, empty cache", release.NAME, prepare)]
