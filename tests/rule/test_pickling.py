import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import numpy as np

import blr_ref as blr


def test_an_expectation_gives_the_same_gradient_in_a_worker_process():
    q = blr.Gaussian([1.0, 0.0], precision=2.0)
    risk = blr.Risk(blr.Linear(1), [0.0, 1.0], [0.0, 2.0], likelihood="squared")
    ways = blr.monte_carlo(6, 0), blr.monte_carlo(6, 0, antithetic=True), blr.gauss_hermite(3)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        for way in ways:
            there = pool.submit(blr.natural_gradient, q, risk, expectation=way).result()
            np.testing.assert_allclose(there, blr.natural_gradient(q, risk, expectation=way))
