"""From a figure's name to its three files."""

import io
import os
from collections.abc import Iterable, Sequence
from concurrent.futures import Executor
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from blr_ref._base.files import make_writable_folder, write_atomically
from blr_ref._base.types import Function
from blr_ref.figures import FigureError, results
from blr_ref.figures.registry import Entry
from blr_ref.figures.sweeping import sweep

_SUFFIXES = (".json", ".png", ".pdf")


@dataclass(frozen=True)
class Run:
    """What the user asked for: the one argument of every figure's ``compute``.

    With ``out=None`` a sweep saves no checkpoints, which suits a test or a notebook.
    """

    out: Path | None = None
    seed: int = 0
    quick: bool = False
    jobs: int = 1
    executor: Executor | None = None
    progress: bool = False

    def seeds(self, count: int, *, stream: int = 0) -> list[int]:
        """Derive independent seeds. Another stream (for tuning, say) gives unrelated ones."""
        return np.random.SeedSequence(self.seed, spawn_key=[stream]).generate_state(count).tolist()

    def sweep(self, function: Function, tasks: Iterable[Any], label: str) -> list[Any]:
        """Map a module-level function over tasks; see `sweeping.sweep`."""
        return sweep(
            function,
            tasks,
            jobs=self.jobs,
            executor=self.executor,
            checkpoints=None if self.out is None else Path(self.out, ".checkpoints"),
            progress=label if self.progress else None,
        )

    def repeat(
        self, function: Function, arms: Iterable[Any], seeds: list[int], label: str
    ) -> dict[Any, list[Any]]:
        """Return each arm's results, one a seed. An arm is a frozen dataclass with a `seed` field.

        Equal arms run only once. Arms take turns, so that the time left is soon known.
        """
        distinct = list(dict.fromkeys(arms))
        tasks = [replace(arm, seed=seed) for seed in seeds for arm in distinct]
        done = self.sweep(function, tasks, label)
        return {arm: done[i :: len(distinct)] for i, arm in enumerate(distinct)}


def check(entries: Sequence[Entry], run: Run, *, replot: bool = False) -> None:
    """Fail now, before any work, if one of the figures could not be read or written."""
    for entry in entries:
        stem = _stem(entry, run)
        if replot:
            usual = stem.with_name(f"{entry.name}.json")
            if usual.exists() and not stem.with_suffix(".json").exists():
                results.read(usual, entry.name)  # Damage to it is why we look for another.
            results.read(stem.with_suffix(".json"), entry.name)
        prepare_folder(stem.parent, "--out")
        for path in map(stem.with_suffix, _SUFFIXES):
            if path.is_dir():
                raise FigureError(f"{path} is a folder. Move it, or choose another --out.")


def prepare_folder(folder: Path, option: str) -> None:
    """Create the folder that an option of the command chose, or say why it cannot be written to."""
    try:
        make_writable_folder(folder)
    except OSError as error:
        raise FigureError(
            f"cannot write to the folder {folder} ({error.strerror}). Choose another with {option}."
        ) from None


def make(entry: Entry, run: Run) -> Path:
    """Compute, draw and save a figure; return the path of its files without their suffix."""
    check([entry], run)
    numbers = entry.load().compute(run)
    result = results.assemble(entry.name, numbers, seed=run.seed, quick=run.quick)
    # Drawing from the rounded result means that a replot gives the very same picture.
    files = {".json": results.encode(result)} | _render(entry, result)
    stem = _stem(entry, run)
    write_atomically({stem.with_suffix(suffix): data for suffix, data in files.items()})
    return stem


def replot(entry: Entry, run: Run) -> Path:
    """Redraw a figure from its saved numbers; return the same path as `make`."""
    stem = _stem(entry, run)
    source = stem.with_suffix(".json")
    result = results.read(source, entry.name)
    try:
        files = _render(entry, result)
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise results.damaged(source, entry.name, f"drawing it raised {error!r}") from error
    write_atomically({stem.with_suffix(suffix): data for suffix, data in files.items()})
    return stem


def _stem(entry: Entry, run: Run) -> Path:
    """Return OUT/NAME, or OUT/NAME-preview where a preview would replace anything but a preview."""
    if run.out is None:
        raise ValueError("run.out is None: give the folder that the figure's files belong in.")
    stem = Path(run.out, entry.name)
    if not run.quick or not any(os.path.exists(stem.with_suffix(end)) for end in _SUFFIXES):
        return stem
    with suppress(FigureError, OSError):
        if results.read(stem.with_suffix(".json"), entry.name)["quick"]:
            return stem
    return stem.with_name(f"{entry.name}-preview")


def _render(entry: Entry, result: results.Numbers) -> dict[str, bytes]:
    from blr_ref.figures import style  # Loads Matplotlib.

    png, pdf = io.BytesIO(), io.BytesIO()
    with style.context():
        figure = entry.load().draw(result)
        if result["quick"]:
            style.stamp_as_preview(figure)
        figure.savefig(png, format="png")
        figure.set_layout_engine(None)  # Laying out is most of the cost, and is now done.
        figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
    return {".png": png.getvalue(), ".pdf": pdf.getvalue()}
