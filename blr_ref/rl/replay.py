"""The replay buffer (Lin 1992): the latest steps of the game, to be learned from in any order."""

from typing import NamedTuple

import numpy as np

from .._base.noise import Stream
from .._base.types import Array


class Batch(NamedTuple):
    states: Array
    next_states: Array
    actions: Array
    alive: Array  # 0 if the pole fell, and otherwise 1


class ReplayBuffer:
    """A ring of transitions. Each is a row, with the columns of a `Batch`."""

    def __init__(self, capacity: int) -> None:
        self.rows, self.count = np.zeros((capacity, 10)), 0

    def add(self, state: Array, action: int, after: Array, fell: bool) -> None:
        """Store a transition, over the oldest if the buffer is full."""
        self.rows[self.count % len(self.rows)] = *state, *after, action, not fell
        self.count += 1

    def sample(self, stream: Stream, size: int) -> Batch:
        """Draw transitions uniformly, with replacement."""
        stored = min(self.count, len(self.rows))
        rows = self.rows[(stream.uniform(size) * stored).astype(np.intp)]
        return Batch(rows[:, :4], rows[:, 4:8], rows[:, 8], rows[:, 9])
