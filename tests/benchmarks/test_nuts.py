"""The folder of saved chains, with a stand-in for the sampler."""

import numpy as np
import pytest

from benchmarks import nuts

CASE = nuts.Case(np.eye(2), np.ones(2), "poisson")


def test_a_save_that_is_cut_short_is_made_again_and_then_reused(tmp_path, monkeypatch):
    class Interrupting:
        def __array__(self, dtype=None, copy=None):
            raise KeyboardInterrupt

    runs = iter([{"draws": [1.0], "r_hat": Interrupting()}, {"draws": [2.0], "r_hat": [3.0]}])
    monkeypatch.setattr(nuts, "run_nuts", lambda case: next(runs))
    with pytest.raises(KeyboardInterrupt):
        nuts.reference(CASE, tmp_path)
    for _ in range(2):
        assert nuts.reference(CASE, tmp_path) == {"draws": [2.0], "r_hat": [3.0]}
