"""Each module lists its `RACES`: ours through the public API, beside a peer doing the same work."""

from collections.abc import Callable
from typing import NamedTuple

Rival = Callable[[], object]


class Race(NamedTuple):
    name: str
    peer: str
    prepare: Callable[[], tuple[Rival, Rival]]  # checks that the two agree, and returns them
    units: tuple[int, int] = (1, 1)  # how many steps or evaluations one call of each does
    unit: str = "run"
