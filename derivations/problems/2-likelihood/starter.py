"""Problem set 2. Replace each `raise`, then run `python check.py`."""

import numpy as np
from scipy.special import gamma  # noqa: F401

import blr_ref as blr


class Weibull(blr.Likelihood):
    """Lifetimes with hazard k t^(k−1) exp(f). A row of y is (t, 1) for a failure at time t, and
    (t, 0) for a machine still running at t. Each method returns one number a row."""

    def __init__(self, k):
        self.k = k

    def value(self, f, y):
        """C1. −log p(y | f), constants included."""
        raise NotImplementedError("value")

    def slope(self, f, y):
        """C2. Its derivative in f."""
        raise NotImplementedError("slope")

    def bend(self, f, y):
        """C2. Its second derivative in f."""
        raise NotImplementedError("bend")

    def mean(self, f):
        """C3. The expected lifetime."""
        raise NotImplementedError("mean")


def expected_slope(k, m, v, y):
    """C4. The expected slope of each row when its f is Gaussian, of mean m and variance v."""
    raise NotImplementedError("expected_slope")


def machines(n=400, end=1.0, rng=0):
    """Given: loads X and outcomes y of a trial stopped at `end`, with k = 2 and f = x − 0.5."""
    rng = np.random.default_rng(rng)
    X = rng.normal(size=(n, 1))
    life = rng.weibull(2.0, n) * np.exp((0.5 - X[:, 0]) / 2)
    return X, np.column_stack([np.minimum(life, end), life <= end])
