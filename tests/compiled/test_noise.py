import itertools
from collections import Counter

import numpy as np
import pytest
from scipy import stats

from blr_ref._base.noise import Batches, Stream
from blr_ref._compiled import cache


def test_the_stream_is_splitmix64():
    stream = Stream(np.random.default_rng(0))
    stream.position = 1  # The published outputs for the seed 0.
    bits = 0xE220A8397B1DCDAF, 0x6E789E6AA1B965F4, 0x06C45D188009454F
    assert stream.uniform(3).tolist() == [((b >> 12) + 0.5) / 2**52 for b in bits]


def test_normal_draws_are_normal_and_independent():
    draws = np.array(list(itertools.islice(Stream(np.random.default_rng(0)).normals(5), 40_000)))
    assert stats.kstest(draws.ravel(), "norm").pvalue > 1e-3
    successive = np.hstack([draws[1:], draws[:-1]])
    correlations = np.corrcoef(np.hstack([successive, successive**2]).T) - np.eye(20)
    assert np.abs(correlations).max() < 5 * np.sqrt(5 / len(draws))  # Corr(x, x²) has variance 5/n.


def test_every_minibatch_is_equally_likely():
    batches = itertools.islice(Batches(np.random.default_rng(0), 6, 2), 6000)
    seen = Counter(frozenset(rows.tolist()) for rows in batches)
    counts = [seen[frozenset(pair)] for pair in itertools.combinations(range(6), 2)]
    assert sum(counts) == 6000 and stats.chisquare(counts).pvalue > 1e-3


def both_draws():
    from blr_ref._compiled.noise import draw_batch, draw_normal

    def draw(positions, out, order, size):
        positions[0] = draw_normal(positions[0], out)
        positions[1] = draw_batch(positions[1], order, size)

    return draw


@pytest.mark.skipif(not cache.available(), reason="needs Numba")
@pytest.mark.parametrize("position", [12345, 2**64 - 3])
@pytest.mark.parametrize("size", [1, 2, 7, 31, 100])
def test_kernels_draw_the_same_numbers(size, position):
    rng = np.random.default_rng(0)
    stream, batches = Stream(rng), Batches(rng, 100, size)
    stream.position = batches.stream.position = position
    positions, out, order = np.full(2, position, "u8"), np.empty(size + size % 2), np.arange(100)
    for rows in itertools.islice(batches, 3):
        cache.kernel(both_draws)(positions, out, order, size)
        np.testing.assert_allclose(out[:size], stream.normal(size), rtol=0, atol=1e-14)
        assert (order[:size] == rows).all()
        assert positions.tolist() == [stream.position, batches.stream.position]
