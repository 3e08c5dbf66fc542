"""Read the fixtures, and compare results with them."""

import json

import numpy as np

from tests.project.release.cases import HERE


def stored(name):
    return json.loads((HERE / f"{name}.json").read_text(encoding="utf-8"))


def assert_same(found, expected, tolerance=1e-9):
    assert found.keys() == expected.keys()
    for key, value in expected.items():
        if np.asarray(value).dtype.kind == "f":
            assert np.shape(found[key]) == np.shape(value), key
            np.testing.assert_allclose(found[key], value, tolerance, tolerance, err_msg=key)
        else:
            assert np.asarray(found[key]).tolist() == value, key


def assert_same_draws(found, released):
    """Two predictions, each a mean and an 80% interval, agree within Monte Carlo error."""
    # Each side uses 2,048 draws, whose stream is not promised. An 80% interval spans 2.56 σ,
    # and the standard error of its ends is 1.71 times the mean's, or twice that if skewed.
    error = (released[2] - released[1]) / 2.56 * np.sqrt(2 / 2048)
    assert np.all(abs(found[0] - released[0]) <= 5 * error)
    assert np.all(abs(found[1:] - released[1:]) <= 5 * 2 * 1.71 * error)
