from itertools import product

import numpy as np
import pytest

from blr_ref._compiled import cache

pytestmark = pytest.mark.skipif(not cache.available(), reason="needs Numba")


def both_products():
    from blr_ref._compiled.products import combine_rows, dot_rows

    def multiply(w, down, across, B, C, G):
        combine_rows(w, down, across, B, C)
        dot_rows(B, C[:-1], G)

    return multiply


@pytest.mark.parametrize("width", [8, 24, 64])
def test_the_products_are_numpys_for_every_remainder_and_write_nowhere_else(width):
    rng = np.random.default_rng(width)
    for m, n, order in product(range(1, 6), range(1, 11), "CF"):
        W, B = rng.normal(size=(m, n)), rng.normal(size=(n, width))
        C, G = np.full((m + 3, width), np.nan), np.full((n + 2, m), np.nan)
        strides = (n, 1) if order == "C" else (1, m)
        cache.kernel(both_products)(W.ravel(order), *strides, B, C[1:-1], G[1:-1])
        np.testing.assert_allclose(C[1:-2], W @ B, atol=1e-13)
        np.testing.assert_allclose(G[1:-1], B @ (W @ B).T, atol=1e-11)
        assert np.isnan(C[[0, -1]]).all() and np.isnan(G[[0, -1]]).all()
