import itertools
from collections import Counter

import numpy as np
import pytest
from blr_ref._kernels.jit import compiled
from scipy import stats

from blr_ref._base.noise import draw_batch, draw_normal, draw_uniform, new_stream


def stream(seed=0):
    return new_stream(np.random.default_rng(seed))


def test_the_stream_is_splitmix64():
    counter = np.ones(1, np.uint64)  # The published outputs for the seed 0.
    for bits in (0xE220A8397B1DCDAF, 0x6E789E6AA1B965F4, 0x06C45D188009454F):
        assert draw_uniform(counter) == ((bits >> 12) + 0.5) / 2**52


@pytest.mark.parametrize("size", [1, 2, 7, 31, 100])
def test_python_and_kernels_draw_the_same_numbers(size):
    ours, theirs = stream(), stream()
    a, b, first, second = np.empty(size), np.empty(size), np.arange(200), np.arange(200)
    for _ in range(3):
        draw_normal(ours, a), compiled(draw_normal)(theirs, b)
        draw_batch(ours, first, size), compiled(draw_batch)(theirs, second, size)
        np.testing.assert_allclose(a, b, rtol=0, atol=1e-14)
        assert (first == second).all() and ours == theirs


def test_normal_draws_are_normal_and_independent():
    draws, source = np.empty((40_000, 5)), stream()
    for row in draws:
        compiled(draw_normal)(source, row)
    assert stats.kstest(draws.ravel(), "norm").pvalue > 1e-3
    successive = np.hstack([draws[1:], draws[:-1]])
    correlations = np.corrcoef(np.hstack([successive, successive**2]).T) - np.eye(20)
    assert np.abs(correlations).max() < 5 * np.sqrt(5 / len(draws))  # Corr(x, x²) has variance 5/n.


def test_every_minibatch_is_equally_likely():
    order, source, seen = np.arange(6), stream(), Counter()
    for _ in range(6000):
        draw_batch(source, order, 2)
        seen[frozenset(order[:2].tolist())] += 1
    counts = [seen[frozenset(pair)] for pair in itertools.combinations(range(6), 2)]
    assert sum(counts) == 6000 and stats.chisquare(counts).pvalue > 1e-3
