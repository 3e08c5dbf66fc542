"""The replay buffer: a ring of transitions, one a row."""

from .._kernels.jit import formula
from .._kernels.noise import Stream, draw_uniform
from .._types import Array, Indices

STATE, NEXT, ACTION, ALIVE, WIDTH = 0, 4, 8, 9, 10


@formula
def store(buffer: Array, count: int, state: Array, action: int, after: Array, fell: bool) -> None:
    """Write the count-th transition, over the oldest if the buffer is full."""
    row = buffer[count % len(buffer)]
    for i in range(4):
        row[STATE + i], row[NEXT + i] = state[i], after[i]
    row[ACTION], row[ALIVE] = action, 0.0 if fell else 1.0


@formula
def choose(stream: Stream, buffer: Array, count: int, rows: Indices) -> None:
    """Draw rows uniformly, with replacement, from the `count` transitions stored so far."""
    for j in range(len(rows)):
        rows[j] = int(draw_uniform(stream) * min(count, len(buffer)))


@formula
def load(buffer: Array, rows: Indices, column: int, A: Array) -> None:
    """Make the states, or the next states, the inputs of a network."""
    for j in range(len(rows)):
        for i in range(4):
            A[0, i, j] = buffer[rows[j], column + i]
