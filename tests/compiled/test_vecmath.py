import mpmath
import numpy as np
import pytest
from scipy.special import expit

pytest.importorskip("numba")

from blr_ref._compiled import cache, vecmath

rng = np.random.default_rng(0)
MAGNITUDES = np.concatenate([10 ** rng.uniform(-307, 308, 20_000), rng.uniform(0, 750, 50_000)])
SPECIAL = np.array([0.0, -0.0, np.inf, -np.inf, np.nan, 5e-324, -5e-324, 709.78, 709.79, -745.2])


def in_place(function):
    def apply(x):
        for i in range(len(x)):
            x[i] = function(x[i])

    return apply


def run(function, x):
    result = np.array(x)
    cache.kernel(in_place, function)(result)
    return result


@pytest.mark.parametrize("reference", [np.exp, np.tanh, expit], ids=lambda f: f.__name__)
def test_relative_error_is_a_few_roundings_over_the_whole_range(reference):
    x = np.concatenate([MAGNITUDES, -MAGNITUDES, rng.normal(0, 2, 50_000), SPECIAL])
    with np.errstate(all="ignore"):
        expected = reference(x)
    result = run(getattr(vecmath, reference.__name__), x)
    np.testing.assert_allclose(result, expected, rtol=1e-15, atol=5e-324)
    assert (np.signbit(result) == np.signbit(expected))[~np.isnan(x)].all()


def test_log_is_accurate_for_every_normal_number():
    x = np.concatenate([MAGNITUDES, 1 + rng.normal(0, 1e-8, 1000), [1.0]])
    np.testing.assert_allclose(run(vecmath.log, x), np.log(x), rtol=1e-15)


def test_cospi_is_accurate():
    for x, tolerance in (rng.uniform(-50, 50, 500), 3e-14), (np.linspace(-1, 1, 1001), 1e-15):
        expected = [float(mpmath.cospi(value)) for value in x]
        np.testing.assert_allclose(run(vecmath.cospi, x), expected, rtol=0, atol=tolerance)
    assert np.isnan(run(vecmath.cospi, [np.nan, np.inf])).all()
