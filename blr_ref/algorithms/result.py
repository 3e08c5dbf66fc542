"""What a named algorithm returns, and how it is recorded."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .._base import checks, display
from .._base.types import Array, Indices
from .._base.warnings import warn
from ..problems.loss import Loss
from .optimisers.loop import Progress

Callback = Callable[[int, Any], object]


@dataclass(frozen=True, eq=False)
class History:
    """Evenly spaced records of a run, the start and the end among them.

    Attributes
    ----------
    steps : the steps recorded, from 0, or from where a resumed run took up
    means : the mean of q at each, one a row
    precisions : the precision of q at each, one a row; None unless it is diagonal
    losses : the whole loss at each mean, computed when first read
    """

    steps: Indices
    means: Array = field(repr=False)
    _loss: Loss = field(repr=False)
    precisions: Array | None = field(default=None, repr=False)

    @functools.cached_property
    def losses(self) -> Array:
        return np.array([self._loss.value(mean) for mean in self.means])


@dataclass(frozen=True, eq=False)
class Result:
    """The final `q`, and a `history` whose size does not grow with the number of steps.

    An optimiser's result can be the `start` of its next call, which resumes the run.
    """

    q: Any
    history: History
    progress: Progress | None = field(default=None, repr=False, kw_only=True)
    algorithm: str = field(default="", repr=False, kw_only=True)
    settings: dict[str, object] = field(default_factory=dict, repr=False, kw_only=True)

    def _repr_html_(self) -> str:
        steps, means, loss = self.history.steps, self.history.means, self.history._loss
        facts = {f"loss at step {steps[i]}": loss.value(means[i]) for i in (0, -1)}
        settings = ", ".join(f"{k}={v!s}" for k, v in self.settings.items() if np.isscalar(v))
        title = f"Result of {self.algorithm}" if self.algorithm else "Result"
        return display.card(title, facts | {"q": self.q}, notes=[settings] * bool(settings))


class Log:
    """A history in the making, with a row for each of `steps`, of which `kept` are filled."""

    def __init__(self, steps: Indices, mean: Array, precision: Array | None) -> None:
        self.steps, self.kept = steps, 1
        self.means, self.precisions = np.tile(mean, (len(steps), 1)), None
        if precision is not None and np.ndim(precision) < 2:
            self.precisions = np.full(self.means.shape, precision)

    def note(self, t: int, mean: Array, precision: Array | None) -> bool:
        """Keep step t if it is due, and say whether it was."""
        if due := bool(t == self.steps[self.kept]):
            self.means[self.kept] = mean
            if self.precisions is not None:
                self.precisions[self.kept] = precision
            self.kept += 1
        return due

    def history(self, loss: Loss) -> History:
        precisions = None if self.precisions is None else self.precisions[: self.kept]
        return History(self.steps[: self.kept], self.means[: self.kept], loss, precisions)


def recorded_steps(steps: int, records: int) -> Indices:
    steps, records = checks.count("steps", steps, 0), checks.count("records", records)
    return np.linspace(0, steps, min(steps, records) + 1).round().astype(np.intp)


def stops(callback: Callback | None, t: int, q: object) -> bool:
    """Whether the callback ends the run here."""
    answer = callback and callback(t, q)
    if answer and not isinstance(answer, bool | np.bool_):
        warn(
            f"callback returned a {type(answer).__name__}, which counts as true, so the run stops "
            f"at step {t}. Return None to go on, or True to stop."
        )
    return bool(answer)


def check_callback(callback: Callback | None) -> None:
    checks.instance("callback", callback, Callable | None, "a function of (step, q)")
