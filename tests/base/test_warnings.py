"""A warning names the caller's line, however deep in the library it arises.

Python shows a warning once for each line, so one that named ours would hide every later case.
"""

import numpy as np
import pytest

import blr_ref as blr
from blr_ref import algorithms

POINTS, LABELS = [0.0, 1.0, 2.0, 20.0, 21.0, 22.0], [0, 0, 1, 0, 1, 1]
HINGE = blr.Risk(blr.Linear(1), np.c_[POINTS], LABELS, likelihood="smoothed_hinge")
LOGISTIC = blr.Risk(blr.Linear(1), np.c_[POINTS], LABELS, likelihood="logistic")
Q = blr.Gaussian([0.0, 0.0], precision=1.0)


@pytest.mark.parametrize(
    "message, call",
    [
        ("never separate", lambda: algorithms.vmp(POINTS, [[0.5, 0.5]] * 6, steps=1)),
        ("CVI", lambda: algorithms.gp_classification(POINTS, LABELS, kernel=np.inner, steps=1)),
        ("Laplace", lambda: algorithms.laplace_approximation(LOGISTIC, [0, 0], steps=1)),
        ("Laplace", lambda: blr.laplace_evidence(LOGISTIC, steps=1)),
        ("no bound", lambda: blr.evidence_bound(Q, LOGISTIC, expectation=blr.delta)),
        ("hinge", lambda: blr.importance_evidence(Q, HINGE, n_samples=2, rng=0)),
    ],
)
def test_a_warning_points_at_the_call(message, call):
    with pytest.warns(UserWarning, match=message) as caught:
        call()
    assert (caught[0].filename, caught[0].lineno) == (__file__, call.__code__.co_firstlineno)
