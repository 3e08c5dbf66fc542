"""One row of the table of algorithms. Each `rows_*.py` beside this file has a list `ROWS`."""

from collections.abc import Callable
from typing import NamedTuple


class Row(NamedTuple):
    algorithm: str
    family: str
    approximation: str
    status: str  # "exact", "approximation", "limit", "heuristic" or "another rule"
    function: str  # its name under `blr_ref`, as in "algorithms.adam"
    derivation: str  # a file in derivations/
    oracle: str  # in a few words
    deviation: Callable[[], float]  # runs both; the largest absolute difference
    tolerance: float = 1e-9
