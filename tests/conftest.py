"""Outside the tests of the twins, a short run of an optimiser takes the NumPy loop.

That is the loop that students read, and compiling each combination of parts would cost seconds.
"""

import pytest

from blr_ref import _compiled
from blr_ref.algorithms.optimisers import loop

_OF_THE_TWINS = {"compiled", "test_convention.py", "test_overrides.py", "test_resuming.py"}
_SHORT = 2e7  # multiplications, roughly, with 10⁴ for the overhead of each sample


@pytest.fixture(autouse=True)
def short_runs_in_numpy(request, monkeypatch):
    if _OF_THE_TWINS & set(request.path.parts[-2:]):
        return
    choose = _compiled.advance

    def advance(run, loss):
        if (twin := choose(run, loss)) is None:
            return None
        work = max(run.n_samples, 1) * (1e4 + run.batches.size * len(run.state.mean))
        return lambda run, loss, rhos, log: (
            twin if log.steps[-1] * work > _SHORT else loop.advance
        )(run, loss, rhos, log)

    monkeypatch.setattr(_compiled, "advance", advance)
