"""From a figure's name to its numbers, and from those to files that replace nothing of value."""

import hashlib
import json
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from blr_ref._base.files import write_atomically
from blr_ref._base.sweep import plain
from blr_ref.figures import results
from blr_ref.figures.drawing import FORMATS, Look, render
from blr_ref.figures.errors import FigureError, prepare_folder
from blr_ref.figures.registry import Entry
from blr_ref.figures.settings import settings_of
from blr_ref.figures.study import Numbers, Result, Run


def request(entry: Entry, run: Run, quick: bool = False, changes: Numbers | None = None) -> Result:
    """Check the settings, and return a result that lacks only its numbers."""
    own_data = run.data and _digest(plain(run.data))
    return Result(entry.name, run.seed, quick, own_data, settings_of(entry.load(), quick, changes))


def compute(entry: Entry, run: Run, asked: Result) -> Result:
    """Run the study. Its numbers are rounded at once, so that a replot gives the same picture."""
    statistics, data = results.rounded(plain(entry.load().compute(asked.settings, run)))
    return replace(asked, statistics=statistics, data=data)


@dataclass(frozen=True)
class Files:
    """One figure's files in a folder. A stem is the path of a JSON file, without the suffix."""

    entry: Entry
    folder: Path
    look: Look
    overwrite: bool = False

    def stem_for(self, result: Result) -> Path:
        """Return FOLDER/NAME, unless this run would replace a full-size one that it should not."""
        stem, whole = self.folder / self.entry.name, not self.look.suffix(self.entry.load())
        standard = whole and result.identity == request(self.entry, Run()).identity
        taken = any(stem.with_suffix(f".{kind}").exists() for kind in ("json", *FORMATS))
        if self.overwrite or standard or not taken:
            return stem
        with suppress(FigureError, OSError):
            there = self._read(stem)
            if there.quick or there == result or (whole and there.identity == result.identity):
                return stem
        return self._aside(result)

    def find(self, asked: Result, changed: bool) -> tuple[Path, Result]:
        """Return the stem and the result that the same command wrote without --replot."""
        stem, aside = self.folder / self.entry.name, self._aside(asked)
        if aside.with_suffix(".json").exists() and (asked.quick or asked.seed or changed):
            stem = aside
        result = self._read(stem)
        if asked.quick and not result.quick:
            self._read(aside)  # Says that it does not exist.
        if changed and result.settings != asked.settings:
            raise FigureError(
                f"{stem}.json was made with other settings. Repeat the flags of the run to redraw, "
                "--quick included, or run without --replot."
            )
        return stem, result

    def check(self, stem: Path, saved: Result | None = None) -> None:
        """Fail now, before any work, if the files cannot be made."""
        self.entry.load().chosen(self.look.panels, saved)
        prepare_folder(self.folder, "--out")
        pictures = [f"{self._pictures(stem)}.{kind}" for kind in self.look.formats]
        for path in map(Path, [f"{stem}.json", *pictures]):
            if path.is_dir():
                raise FigureError(f"{path} is a folder. Move it, or choose another --out.")

    def save(self, stem: Path, result: Result) -> list[Path]:
        """Write the numbers and the pictures, and return their paths."""
        files = render(self.entry.load(), result, self.look, self._pictures(stem))
        files[stem.with_suffix(".json")] = results.encode(result)
        write_atomically(files)
        return sorted(files)

    def replot(self, stem: Path, saved: Result) -> list[Path]:
        """Write the pictures alone, and return their paths."""
        try:
            files = render(self.entry.load(), saved, self.look, self._pictures(stem))
        except (LookupError, TypeError, ValueError, AttributeError) as error:
            reason = f"drawing it raised {error!r}"
            raise results.damaged(stem.with_suffix(".json"), saved.figure, reason) from error
        write_atomically(files)
        return sorted(files)

    def _read(self, stem: Path) -> Result:
        return results.read(stem.with_suffix(".json"), self.entry.name)

    def _aside(self, result: Result) -> Path:
        name = f"{result.figure}-{'preview' if result.quick else 'varied'}"
        usual = result.identity == request(self.entry, Run(), quick=True).identity
        return self.folder / (name if usual else f"{name}-{_digest(result.identity)}")

    def _pictures(self, stem: Path) -> Path:
        view = "" if self.overwrite else self.look.suffix(self.entry.load())
        return stem.with_name(stem.name + view)


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:8]
