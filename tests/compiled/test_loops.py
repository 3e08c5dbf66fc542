"""Each loop against a plain NumPy expression, at lengths around those of the vector registers."""

import numpy as np
import pytest
from blr_ref._kernels import loops
from blr_ref._kernels.jit import compiled, formula, plain

SIZES = [1, 3, 4, 7, 8, 9, 16, 17, 33]
either_route = pytest.mark.parametrize("run", [plain, compiled])


@formula
def row_products(f, out, a, rows, x):
    loops.row_products(out, f, a, rows, x)


@formula
def sum_rows(f, out, scales, a, rows):
    loops.sum_rows(out, f, scales, a, rows)


def guarded(size):
    """An output of NaN, and the cells around it, which must stay NaN."""
    memory = np.full(size + 32, np.nan)
    return memory[16:-16], (memory[:16], memory[-16:])


@either_route
def test_products_of_chosen_rows_and_of_all(run):
    rng = np.random.default_rng(0)
    for n, d in np.stack(np.meshgrid(SIZES, SIZES), -1).reshape(-1, 2):
        a, x, rows = rng.normal(size=(40, d)), rng.normal(size=d), rng.permutation(40)[:n]
        for arguments in (a, rows, x), (a[rows], None, x):
            out, margins = guarded(n)
            run(row_products, loops.square)(out, *arguments)
            np.testing.assert_allclose(out, a[rows] ** 2 @ x, rtol=0, atol=1e-13)
            assert np.isnan(margins).all()


@either_route
def test_a_sum_of_rows_skips_zero_scales_but_not_nan(run):
    rng = np.random.default_rng(0)
    for d in SIZES:
        a, rows, (out, margins) = rng.normal(size=(9, d)), np.array([7, 0, 3, 8]), guarded(d)
        run(sum_rows, loops.identity)(out, np.array([2.0, 0.0, -1.0, 0.5]), a, rows)
        np.testing.assert_allclose(out, 2 * a[7] - a[3] + a[8] / 2, rtol=0, atol=1e-14)
        assert np.isnan(margins).all()
        run(sum_rows, loops.identity)(out, np.array([0.0, np.nan, 0.0, 0.0]), a, rows)
        assert np.isnan(out).all()


@either_route
def test_a_loop_may_read_the_array_that_it_writes(run):
    for size in SIZES:
        a, margins = guarded(size)
        a[:] = np.arange(size)
        run(loops.combine, loops.times)(a, a)
        assert (a == np.arange(size) ** 2).all() and np.isnan(margins).all()
