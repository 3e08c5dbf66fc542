"""From a figure's name to its numbers, and from those to files that replace nothing of value."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from concurrent.futures import Executor
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from blr_ref._base.files import make_writable_folder, write_atomically
from blr_ref._base.types import Function
from blr_ref.figures import FigureError, results
from blr_ref.figures.drawing import FORMATS, Look, render
from blr_ref.figures.registry import Entry
from blr_ref.figures.results import Numbers
from blr_ref.figures.study import panels_of, settings_of
from blr_ref.figures.sweeping import sweep

_WHOLE = Look()
_IDENTITY = ("seed", "quick", "settings", "own_data")

Pair = tuple[ArrayLike, ArrayLike]


@dataclass(frozen=True)
class Run:
    """What the user asked for: the second argument of every figure's ``compute``.

    With ``out=None`` a sweep saves no checkpoints, which suits a test or a notebook.
    """

    out: Path | None = None
    seed: int = 0
    quick: bool = False
    jobs: int = 1
    executor: Executor | None = None
    progress: bool = False
    data: Pair | None = None
    changes: Mapping[str, object] = field(default_factory=dict)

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


def compute(entry: Entry, run: Run) -> Numbers:
    """Run a study, and return what its JSON file holds."""
    numbers = entry.load().compute(_identity(entry, run)["settings"], run)
    return results.assemble(entry.name, _identity(entry, run), numbers)


def check(
    entry: Entry, run: Run, look: Look = _WHOLE, *, overwrite: bool = False, replot: bool = False
) -> Path:
    """Fail now, before any work, if the figure cannot be made; else return its JSON's stem."""
    if run.out is None:
        raise ValueError("run.out is None: give the folder that the figure's files belong in.")
    panels_of(entry.load(), look.panels)
    if replot:
        stem, saved = _saved(entry, run, Path(run.out))
        panels_of(entry.load(), look.panels, saved)
    else:
        stem = stem_for(entry, _identity(entry, run), Path(run.out), look, overwrite)
    prepare_folder(stem.parent, "--out")
    pictures = pictures_stem(entry, stem, look, overwrite)
    for path in map(Path, [f"{stem}.json", *(f"{pictures}.{kind}" for kind in look.formats)]):
        if path.is_dir():
            raise FigureError(f"{path} is a folder. Move it, or choose another --out.")
    return stem


def prepare_folder(folder: Path, option: str) -> None:
    """Create the folder that an option of the command chose, or say why it cannot be written to."""
    try:
        make_writable_folder(folder)
    except OSError as error:
        raise FigureError(
            f"cannot write to the folder {folder} ({error.strerror}). Choose another with {option}."
        ) from None


def make(entry: Entry, run: Run, look: Look = _WHOLE, *, overwrite: bool = False) -> Path:
    """Compute, draw and save a figure; return the path of its JSON file without the suffix."""
    folder = check(entry, run, look, overwrite=overwrite).parent
    # Drawing from the rounded result means that a replot gives the very same picture.
    result = compute(entry, run)
    stem = stem_for(entry, result, folder, look, overwrite)
    write_atomically(files_of(entry, result, stem, look, overwrite))
    return stem


def replot(entry: Entry, run: Run, look: Look = _WHOLE, *, overwrite: bool = False) -> Path:
    """Redraw a figure from its saved numbers; return the same path as `make`."""
    stem = check(entry, run, look, overwrite=overwrite, replot=True)
    source = stem.with_suffix(".json")
    result = results.read(source, entry.name)
    try:
        files = render(entry.load(), result, look, pictures_stem(entry, stem, look, overwrite))
    except FigureError:
        raise
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise results.damaged(source, entry.name, f"drawing it raised {error!r}") from error
    write_atomically(files)
    return stem


def files_of(
    entry: Entry, result: Numbers, stem: Path, look: Look, overwrite: bool
) -> dict[Path, bytes]:
    """Return the contents of a result's JSON file and pictures."""
    pictures = render(entry.load(), result, look, pictures_stem(entry, stem, look, overwrite))
    return {stem.with_suffix(".json"): results.encode(result)} | pictures


def stem_for(entry: Entry, identity: Numbers, folder: Path, look: Look, overwrite: bool) -> Path:
    """Return FOLDER/NAME, unless this run would replace a full-size one that it should not.

    `identity` is a result, or before the run as much of one as is known.
    """
    stem, whole = folder / entry.name, not look.suffix(entry.load())
    standard = whole and _same(identity, _identity(entry, Run()))
    taken = any(stem.with_suffix(f".{kind}").exists() for kind in ("json", *FORMATS))
    if overwrite or standard or not taken:
        return stem
    with suppress(FigureError, OSError):
        there = results.read(stem.with_suffix(".json"), entry.name)
        if there["quick"] or there == identity or (whole and _same(there, identity)):
            return stem
    return _aside(entry, stem, identity)


def _aside(entry: Entry, stem: Path, identity: Numbers) -> Path:
    name = f"{stem.name}-{'preview' if identity['quick'] else 'varied'}"
    if identity["quick"] and _same(identity, _identity(entry, Run(quick=True))):
        return stem.with_name(name)
    return stem.with_name(f"{name}-{_digest([identity.get(k) for k in _IDENTITY])}")


def pictures_stem(entry: Entry, stem: Path, look: Look, overwrite: bool) -> Path:
    """Return the pictures' path without a suffix, given that of the JSON file."""
    return stem if overwrite else stem.with_name(stem.name + look.suffix(entry.load()))


def _saved(entry: Entry, run: Run, folder: Path) -> tuple[Path, Numbers]:
    """Find the result that the same command wrote without --replot."""
    identity, stem = _identity(entry, run), folder / entry.name
    aside = _aside(entry, stem, identity)
    if aside.with_suffix(".json").exists() and (run.quick or run.seed or run.changes):
        stem = aside
    result = results.read(stem.with_suffix(".json"), entry.name)
    if run.quick and not result["quick"]:
        results.read(aside.with_suffix(".json"), entry.name)  # Says that it does not exist.
    if run.changes and result["settings"] != identity["settings"]:
        raise FigureError(
            f"{stem}.json was made with other settings. Repeat the flags of the run to redraw, "
            "--quick included, or run without --replot."
        )
    return stem, result


def _identity(entry: Entry, run: Run) -> Numbers:
    """All that decides a run's numbers."""
    settings = settings_of(entry.load(), quick=run.quick, changes=run.changes)
    from blr_ref.figures.report.own_data import read

    own = {} if run.data is None else {"own_data": _digest(results.plain(read(*run.data)))}
    return {"seed": run.seed, "quick": run.quick, **own, "settings": results.plain(settings)}


def _same(one: Numbers, other: Numbers) -> bool:
    return all(one.get(key) == other.get(key) for key in _IDENTITY)


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, default=str).encode()).hexdigest()[:8]
