import copy
import pickle

import numpy as np
import pytest

import blr_ref as blr
from tests.families.cases import CASES

Q = blr.Gaussian([1.0, 2.0], precision=2.0)
RISK = blr.Risk(blr.Linear(1), [0.0, 1.0], [0.0, 2.0], likelihood="squared")
VALUES = [*(case.q for case in CASES), blr.Mixture([Q, Q]), blr.Uniform([1.0]), RISK.examples]
COPIES = [copy.deepcopy, lambda value: pickle.loads(pickle.dumps(value, protocol=4))]


def writeable(value):
    """The flag of each array within, in order."""
    if isinstance(value, np.ndarray):
        return [value.flags.writeable]
    parts = value if isinstance(value, tuple | list) else getattr(value, "__dict__", {}).values()
    return [flag for part in parts for flag in writeable(part)]


@pytest.mark.parametrize("copied", COPIES)
@pytest.mark.parametrize("value", VALUES, ids=lambda value: type(value).__name__)
def test_a_copy_is_read_only_where_its_original_is(value, copied):
    assert False in writeable(value)
    assert writeable(copied(value)) == writeable(value)


@pytest.mark.parametrize("copied", COPIES)
def test_a_copied_precision_cannot_part_from_its_covariance(copied):
    q = copied(Q)
    with pytest.raises(ValueError, match="read-only"):
        q.precision[0, 0] = 200
    np.testing.assert_allclose(q.covariance, np.eye(2) / 2)


@pytest.mark.parametrize("copied", COPIES)
def test_a_copied_risk_or_posterior_is_read_only(copied):
    x, y = np.random.default_rng(0).normal(size=(2, 30))
    for value in RISK, blr.fit(x[:, None], x + y, likelihood="squared"):
        assert writeable(copied(value)) == writeable(value)


@pytest.mark.parametrize("copied", COPIES)
def test_copied_minibatches_go_on_from_the_same_place(copied):
    risk = blr.Risk(blr.Linear(1), np.arange(9.0), np.arange(9.0), likelihood="squared")
    next(batches := blr.minibatches(risk, 3, rng=0))
    other = copied(batches)
    for _ in range(5):
        np.testing.assert_array_equal(next(other).examples.y, next(batches).examples.y)
