"""What a study is: settings, a function from those to numbers, and panels that draw the numbers."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field
from functools import partial, reduce
from pathlib import Path
from string import ascii_lowercase
from typing import Any, NamedTuple, TypeVar

import joblib
import numpy as np
from matplotlib.axes import Axes

from blr_ref._base.sweep import sweep
from blr_ref.figures.errors import FigureError
from blr_ref.figures.own_data import Examples
from blr_ref.figures.summaries import Numbers, stack

Findings = tuple[Numbers, Numbers]  # the statistics to quote, and the data to plot
Requirements = Iterable[tuple[str, object, str]]  # a setting, whether it will do, and what would
_Key = TypeVar("_Key")


@dataclass(frozen=True)
class Run:
    """Where a study's randomness and data come from, and how its work is spread and saved."""

    seed: int = 0
    jobs: int = 1
    executor: Executor | None = None
    checkpoints: Path | None = None
    progress: bool = False
    data: Examples | None = None

    def seeds(self, count: int, *, stream: int = 0) -> list[int]:
        """Derive independent seeds. Another stream (for tuning, say) gives unrelated ones."""
        return np.random.SeedSequence(self.seed, spawn_key=[stream]).generate_state(count).tolist()

    def sweep(self, calls: Iterable[partial[Any]], label: str) -> list[Any]:
        """Return each call's result."""
        shown = label if self.progress else None
        return sweep(calls, self.jobs, self.executor, self.checkpoints, shown)

    def repeat(
        self, arms: Mapping[_Key, partial[Any]], seeds: list[int], label: str
    ) -> dict[_Key, list[Any]]:
        """Call each arm with each `seed=`, and return its results.

        Equal arms run only once. Arms take turns, so that the time left is soon known.
        """
        ids = {key: (arm.func, joblib.hash((arm.args, arm.keywords))) for key, arm in arms.items()}
        distinct = {ids[key]: arm for key, arm in arms.items()}
        done = self.sweep([partial(arm, seed=s) for s in seeds for arm in distinct.values()], label)
        return {key: done[list(distinct).index(ids[key]) :: len(distinct)] for key in arms}

    def table(self, arms: Iterable[partial[Any]], seeds: list[int], label: str) -> Numbers:
        """Repeat arms that return dicts. Each entry gets a row a seed and a column an arm."""
        done = self.repeat(dict(enumerate(arms)), seeds, label)
        return stack([stack(results) for results in done.values()], axis=1)


@dataclass(frozen=True)
class Result:
    """What NAME.json holds. Before the study has run, it has no statistics or data."""

    figure: str
    seed: int
    quick: bool
    own_data: str | None  # a digest
    settings: Numbers
    statistics: Numbers = field(default_factory=dict)
    data: Numbers = field(default_factory=dict)

    @property
    def identity(self) -> list[object]:
        """All that decides the numbers."""
        return [self.seed, self.quick, self.settings, self.own_data]

    def has(self, path: str | None) -> bool:
        """Whether the data hold something under this dotted name, if one is given."""
        return not path or reduce(lambda at, k: at.get(k, {}), path.split("."), self.data) != {}


class Panel(NamedTuple):
    """One plot with one message. It is left out if the result's data lack the key `needs`.

    `draw` returns the caption, and may set a title that says more, where the numbers bear it out.
    """

    title: str
    draw: Callable[[Axes, Result], str]
    needs: str | None = None


@dataclass(frozen=True)
class Study:
    """One figure. A changed setting must have its default's type, and be positive if that is."""

    settings: Numbers
    quick: Numbers  # what a preview changes
    compute: Callable[[Numbers, Run], Findings]
    panels: Sequence[Panel]
    requirements: Callable[[Numbers], Requirements] = lambda settings: ()
    any_sign: Sequence[str] = ()  # the dotted names of settings that may be zero or negative
    choices: Mapping[str, Sequence[str]] = field(default_factory=dict)  # of strings, by name
    takes_data: bool = False
    columns: int = 2  # the most panels in a row

    def chosen(self, letters: Iterable[str] | None, result: Result | None) -> dict[str, Panel]:
        """Return panels by letter: without `letters`, all that the result has data for."""
        known = dict(zip(ascii_lowercase, self.panels, strict=False))
        held = {k: p for k, p in known.items() if not result or result.has(p.needs)}
        if letters is None:
            return held
        text = "".join(map(str, letters)) if isinstance(letters, Iterable) else str(letters)
        chosen = text.lower().replace(",", "").replace(" ", "")
        if not chosen or not set(chosen) <= set(known):
            raise FigureError(f"panels must be among {', '.join(known)}, not {letters!r}.")
        if absent := [letter for letter in chosen if letter not in held]:
            raise FigureError(
                f"this result holds no data for panel {absent[0]}. "
                f"Choose from {', '.join(held)}, or run the figure anew."
            )
        return {letter: held[letter] for letter in chosen}


def by_part(parts: Mapping[str, Findings]) -> Findings:
    """Put each part's statistics and data under its name."""
    statistics, data = zip(*parts.values(), strict=True)
    return dict(zip(parts, statistics, strict=True)), dict(zip(parts, data, strict=True))
