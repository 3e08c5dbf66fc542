"""A solution to problem set 5."""

import numpy as np


def predict(m, s, a, noise):
    """C1. The mean and precision of a x + ε, for x ~ N(m, 1/s) and ε of variance `noise`."""
    return a * m, 1 / (a**2 / s + noise)


def expected_derivatives(m, s, y):
    """C2. The pair E[ℓ′] and E[ℓ″] for x ~ N(m, 1/s), where ℓ(x) = −log N(y | 0, exp(x))."""
    h = y**2 / 2 * np.exp(-m + 1 / (2 * s))
    return 1 / 2 - h, h


def update(m0, s0, y):
    """C3. The mean and precision at the rule's fixed point, for the prior N(m0, 1/s0) and y."""
    m, s, rho = m0, s0, 0.3
    for _ in range(1000):
        g, h = expected_derivatives(m, s, y)
        g, h = g + s0 * (m - m0), h + s0
        if abs(g) < 1e-9 * np.sqrt(s) and abs(h - s) < 1e-9 * s:
            return m, s
        s = (1 - rho) * s + rho * h
        m = m - rho * g / s
    raise RuntimeError("the rule did not settle. Lower rho.")


def track(ys, m, s, a, noise):
    """C4. A row (mean, precision) for each day. N(m, 1/s) is the belief on the day before the
    first, and NaN marks a day with no observation."""
    beliefs = []
    for y in ys:
        m, s = predict(m, s, a, noise)
        if not np.isnan(y):
            m, s = update(m, s, y)
        beliefs.append((m, s))
    return np.array(beliefs)


def market(days=500, a=0.95, noise=0.1, rng=0):
    """Given: the hidden log variances, from 0, and the returns."""
    rng, x = np.random.default_rng(rng), np.zeros(days + 1)
    for t in range(days):
        x[t + 1] = a * x[t] + np.sqrt(noise) * rng.normal()
    return x[1:], np.exp(x[1:] / 2) * rng.normal(size=days)
