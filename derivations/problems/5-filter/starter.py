"""Problem set 5. Replace each `raise`, then run `python check.py`."""

import numpy as np


def predict(m, s, a, noise):
    """C1. The mean and precision of a x + ε, for x ~ N(m, 1/s) and ε of variance `noise`."""
    raise NotImplementedError("predict")


def expected_derivatives(m, s, y):
    """C2. The pair E[ℓ′] and E[ℓ″] for x ~ N(m, 1/s), where ℓ(x) = −log N(y | 0, exp(x))."""
    raise NotImplementedError("expected_derivatives")


def update(m0, s0, y):
    """C3. The mean and precision at the rule's fixed point, for the prior N(m0, 1/s0) and y."""
    raise NotImplementedError("update")


def track(ys, m, s, a, noise):
    """C4. A row (mean, precision) for each day. N(m, 1/s) is the belief on the day before the
    first, and NaN marks a day with no observation."""
    raise NotImplementedError("track")


def market(days=500, a=0.95, noise=0.1, rng=0):
    """Given: the hidden log variances, from 0, and the returns."""
    rng, x = np.random.default_rng(rng), np.zeros(days + 1)
    for t in range(days):
        x[t + 1] = a * x[t] + np.sqrt(noise) * rng.normal()
    return x[1:], np.exp(x[1:] / 2) * rng.normal(size=days)
