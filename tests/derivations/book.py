"""The book's pages, and the symbols that each label of theirs stands for."""

import functools
import inspect
from importlib import import_module
from pathlib import Path

import numpy as np

from blr_ref.equations.documents import blocks

FOLDER = Path(__file__).resolve().parents[2] / "derivations"
PAGES = sorted(FOLDER.glob("*.md"))


def groups(page):
    """The page's checked blocks by label. Those of one label are read in order, in one scope."""
    found = {}
    for block in blocks(page):
        if block.mark == "checked":
            found.setdefault(block.label, []).append(block)
    return found


def bindings(page):
    return import_module("tests.derivations.pages.p" + page.stem.lower().replace("-", "_"))


@functools.cache
def cases(page, label):
    """Each set of symbols that the label's function returns or yields, with room for its values."""
    bind, rng = getattr(bindings(page), label), np.random.default_rng(0)
    found = list(bind(rng)) if inspect.isgeneratorfunction(bind) else [bind(rng)]
    return [(symbols, {}) for symbols in found]
