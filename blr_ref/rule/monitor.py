"""What watches a run, so that its loop need not: `learn` and every algorithm share this.

A failure names its step and keeps the last good q. A mean that runs away is stopped before it
overflows, and a run that ends far above its first loss warns.
"""

from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass
from typing import Protocol, TypeVar

import numpy as np

from .._base import checks
from .._base.checks import DomainError
from .._base.types import Array
from .._base.warnings import warn
from ..families.gaussian import GaussianFamily
from ..problems.loss import Loss


class HasMean(Protocol):
    @property
    def mean(self) -> Array: ...


_Q = TypeVar("_Q", bound=HasMean)


@dataclass
class Monitor:
    """The monitor of one run. `remedy` goes on from "Lower rho," in the error for a runaway."""

    remedy: str = "or standardise the features"
    limit: float = np.inf  # A mean this large has diverged.

    def follow(
        self, advance: Callable[[_Q, int], _Q], q: _Q, steps: int, loss: Loss | None = None
    ) -> Iterator[_Q]:
        """Yield each q ← advance(q, t). Given the `loss`, judge where a Gaussian's mean ends."""

        def checked(old: _Q, t: int) -> _Q:
            new = advance(old, t)
            self.check_size(old.mean, new.mean)
            return new

        last = yield from path(checked, q, steps)
        if loss is not None and isinstance(last, GaussianFamily):
            warn_if_worse(loss, q.mean, last.mean)

    def check_size(self, old: Array, new: Array) -> None:
        """Refuse a mean far beyond the problem's scale, which the first step reveals."""
        size = np.abs(new).max()
        if self.limit == np.inf:
            self.limit = 1e12 * float(max(1.0, np.abs(old).max(), size))
        elif size >= self.limit:
            raise DomainError(
                f"the run is diverging: the mean has grown to {size:.3g}. Lower rho, {self.remedy}."
            )


def path(advance: Callable[[_Q, int], _Q], q: _Q, steps: int) -> Generator[_Q, None, _Q]:
    """Yield each q ← advance(q, t), and return the last. A failure names its step."""
    for t in range(steps):
        try:
            q = advance(q, t)
        except DomainError as error:
            raise checks.failed_at(t + 1, q, error) from None
        yield q
    return q


def unsettled(fault: str, steps: int, q: object, *, asked: bool) -> None:
    """Refuse a result that is not right, unless the caller's own settings `asked` for it."""
    if not asked:
        raise checks.failed_at(steps, q, fault)
    warn(fault)


def warn_if_worse(loss: Loss, start: Array, end: Array) -> None:
    """Too long a step on a loss with bounded gradients bounces about without ever blowing up."""
    before, after = loss.values(np.array([start, end]))
    if after > before + abs(before) + 1:
        warn(
            f"the loss at the mean rose from {before:.4g} to {after:.4g}, so the steps are "
            "probably too long. Lower rho; the loss is a sum, so its gradient grows with the data."
        )
