"""A solution to problem set 2."""

import numpy as np
from scipy.special import gamma

import blr_ref as blr


class Weibull(blr.Likelihood):
    """Lifetimes with hazard k t^(k−1) exp(f). A row of y is (t, 1) for a failure at time t, and
    (t, 0) for a machine still running at t. Each method returns one number a row."""

    def __init__(self, k):
        self.k = k

    def value(self, f, y):
        """C1. −log p(y | f), constants included."""
        t, failed = y.T
        return t**self.k * np.exp(f) - failed * (np.log(self.k) + (self.k - 1) * np.log(t) + f)

    def slope(self, f, y):
        """C2. Its derivative in f."""
        t, failed = y.T
        return t**self.k * np.exp(f) - failed

    def bend(self, f, y):
        """C2. Its second derivative in f."""
        return y[:, 0] ** self.k * np.exp(f)

    def mean(self, f):
        """C3. The expected lifetime."""
        return gamma(1 + 1 / self.k) * np.exp(-f / self.k)


def expected_slope(k, m, v, y):
    """C4. The expected slope of each row when its f is Gaussian, of mean m and variance v."""
    return Weibull(k).slope(m + v / 2, y)


def machines(n=400, end=1.0, rng=0):
    """Given: loads X and outcomes y of a trial stopped at `end`, with k = 2 and f = x − 0.5."""
    rng = np.random.default_rng(rng)
    X = rng.normal(size=(n, 1))
    life = rng.weibull(2.0, n) * np.exp((0.5 - X[:, 0]) / 2)
    return X, np.column_stack([np.minimum(life, end), life <= end])
