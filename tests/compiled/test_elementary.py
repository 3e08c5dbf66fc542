import mpmath
import numpy as np
import pytest
from blr_ref._kernels import elementary
from blr_ref._kernels.jit import compiled
from blr_ref._kernels.loops import apply

rng = np.random.default_rng(0)
MAGNITUDES = np.concatenate([10 ** rng.uniform(-307, 308, 20_000), rng.uniform(0, 750, 50_000)])
SPECIAL = np.array([0.0, -0.0, np.inf, -np.inf, np.nan, 5e-324, -5e-324, 709.78, 709.79, -745.2])


def run(function, x):
    result = np.array(x)
    compiled(apply, function)(result)
    return result


@pytest.mark.parametrize("name", ["exp", "tanh"])
def test_relative_error_is_a_few_roundings_over_the_whole_range(name):
    x = np.concatenate([MAGNITUDES, -MAGNITUDES, rng.normal(0, 2, 50_000), SPECIAL])
    with np.errstate(all="ignore"):
        expected = getattr(np, name)(x)
    result = run(getattr(elementary, name), x)
    np.testing.assert_allclose(result, expected, rtol=1e-15, atol=5e-324)
    assert (np.signbit(result) == np.signbit(expected))[~np.isnan(x)].all()


def test_log_is_accurate_for_every_normal_number():
    x = np.concatenate([MAGNITUDES, 1 + rng.normal(0, 1e-8, 1000), [1.0]])
    np.testing.assert_allclose(run(elementary.log, x), np.log(x), rtol=1e-15)


def test_cospi_is_accurate():
    x = np.concatenate([rng.uniform(-50, 50, 500), [0.0, 0.5, 1.0, 1.5]])
    expected = [float(mpmath.cospi(value)) for value in x]
    np.testing.assert_allclose(run(elementary.cospi, x), expected, rtol=0, atol=3e-14)
    x = np.linspace(-1, 1, 1001)
    expected = [float(mpmath.cospi(value)) for value in x]
    np.testing.assert_allclose(run(elementary.cospi, x), expected, rtol=0, atol=1e-15)
    assert np.isnan(run(elementary.cospi, [np.nan, np.inf])).all()
