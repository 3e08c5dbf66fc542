"""Densities that are hard for one Gaussian, each with exact draws to judge an answer by.

The draws come from SciPy, from the density's construction, or from a fine grid over the parameters
that cannot be integrated out. Every density takes a batch of points, one a row.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import stats
from scipy.special import gammaln, logsumexp, softmax

Array, Generator = np.ndarray, np.random.Generator
N, POSITIVE = 200_000, (0, None)


class Target(NamedTuple):
    log_density: Callable[[Array], Array]
    start: Any
    draws: Callable[[Generator], Array]
    bounds: Any = None
    heavy: Any = ()  # the parameters with so heavy a tail that only their intervals count


def positive(which: list[int], d: int) -> tuple[list, None]:
    return [0 if j in which else None for j in range(d)], None


def normal(x: Array, mean: Any = 0.0, variance: Any = 1.0) -> Array:
    return (-((x - mean) ** 2) / variance / 2 - np.log(variance) / 2 + 0 * x).sum(axis=-1)


def known(law: Any, start: float, bounds: Any = None, d: int = 1, heavy: bool = False) -> Target:
    def draws(r):
        return law.rvs((N, d), random_state=r)

    return Target(
        lambda x: law.logpdf(x).sum(1), np.full(d, start), draws, bounds, range(d * heavy)
    )


def on_grid(f: Callable, r: Generator, *axes: Array) -> Array:
    """Draws from exp(f) on a grid, spread evenly over each cell."""
    points = np.stack(np.meshgrid(*axes, indexing="ij"), -1).reshape(-1, len(axes))
    p = softmax(np.hstack([f(some) for some in np.array_split(points, 50)]))
    cell = np.array([axis[1] - axis[0] for axis in axes])
    return points[r.choice(len(p), N, p=p)] + cell * r.uniform(-0.5, 0.5, (N, len(axes)))


def cells(low: float, high: float, n: int = 400) -> Array:
    return low + (np.arange(n) + 0.5) * (high - low) / n


def gridded(f: Callable, start: list, *axes: Array, **more: Any) -> Target:
    return Target(f, start, lambda r: on_grid(f, r, *axes), **more)


def modes(weights: list, means: Array, stds: list, start: Any = None) -> Target:
    means, stds = np.array(means, float).reshape(len(weights), -1), np.array(stds)[:, None]

    def f(x):
        return logsumexp(normal(x[:, None], means, stds**2) + np.log(weights), axis=1)

    def draws(r):
        k = r.choice(len(weights), N, p=weights)
        return r.normal(means[k], stds[k])

    return Target(f, np.zeros(means.shape[1]) if start is None else start, draws)


def banana(bend: float, std: float, d: int = 2) -> Target:
    def f(x):
        return normal(x[:, 1:2], bend * x[:, :1] ** 2, std**2) + normal(np.delete(x, 1, 1))

    def draws(r):
        x = r.normal(size=(N, d))
        x[:, 1] = bend * x[:, 0] ** 2 + std * x[:, 1]
        return x

    return Target(f, np.zeros(d), draws)


def funnel(d: int, std: float) -> Target:
    def f(x):
        return normal(x[:, :1], 0, std**2) + normal(x[:, 1:], 0, np.exp(x[:, :1]))

    def draws(r):
        v = std * r.normal(size=(N, 1))
        return np.hstack([v, np.exp(v / 2) * r.normal(size=(N, d - 1))])

    return Target(f, np.zeros(d), draws, heavy=range(1, d))


def hierarchy(y: Array, error: Array, centred: bool) -> Target:
    """μ ~ N(0, 5²), τ ~ half-Cauchy(5), and an effect ~ N(μ, τ²) behind each measurement."""

    def prior(x):
        return normal(x[:, :1], 0, 25) - np.log1p(x[:, 1] ** 2 / 25)

    def f(x):
        mu, tau, z = x[:, :1], x[:, 1:2], x[:, 2:]
        if centred:
            return prior(x) + normal(z, mu, tau**2) + normal(y, z, error**2)
        return prior(x) + normal(z) + normal(y, mu + tau * z, error**2)

    def marginal(x):
        return prior(x) + normal(y, x[:, :1], x[:, 1:] ** 2 + error**2)

    def draws(r):
        size = error.mean() + y.std()
        mu, tau = on_grid(marginal, r, cells(-2 * size, 2 * size), cells(0, 3 * size, 900)).T[
            ..., None
        ]
        v = 1 / (tau**-2 + error**-2)
        effects = r.normal(v * (mu / tau**2 + y / error**2), np.sqrt(v))
        return np.hstack([mu, tau, effects if centred else (effects - mu) / tau])

    return Target(f, np.r_[0, 1, np.zeros(len(y))], draws, positive([1], len(y) + 2))


def groups(count: int, error: float, centred: bool) -> Target:
    y = np.random.default_rng(count).normal(1, np.hypot(1, error), count)
    return hierarchy(y, np.full(count, error), centred)


def schools(centred: bool) -> Target:
    y, error = np.array([[28.0, 8, -3, 7, -1, 1, 18, 12], [15, 10, 16, 11, 9, 11, 10, 18]])
    return hierarchy(y, error, centred)


def period() -> Target:
    r = np.random.default_rng(1)
    t = r.uniform(0, 48, 60)
    y = 2 * np.sin(2 * np.pi * t / 3) + 1.5 * np.sin(2 * np.pi * t / 12) + r.normal(0, 1, 60)

    def f(x):
        return normal(y, x[:, :1] * np.sin(2 * np.pi * t / x[:, 1:]), 2.0) + normal(x[:, :1], 0, 9)

    return gridded(f, [1.5, 12], cells(0, 4), cells(2.9, 3.1), bounds=([0, 1], [None, 24]))


def regression(x: Array, loss: Callable, variance: float, *axes: Array) -> Target:
    def f(t):
        return normal(t, 0, variance) - loss(t[:, :1] + t[:, 1:] * x).sum(axis=1)

    return gridded(f, [0.0, 0.0], *axes)


def few_rows(n: int) -> Target:
    """The mean and the scale of n Gaussian rows, under the prior 1/σ."""
    y = np.random.default_rng(n).normal(3, 2, n)

    def draws(r):
        v = n * y.var() / r.chisquare(n - 1, N)
        return np.column_stack([r.normal(y.mean(), np.sqrt(v / n)), np.sqrt(v)])

    def f(x):
        return normal(y, x[:, :1], x[:, 1:] ** 2) - np.log(x[:, 1])

    return Target(f, [0.0, 1.0], draws, positive([1], 2), heavy=range(2 * (n < 7)))


def dirichlet(*alpha: float) -> Target:
    start = np.full(len(alpha), 1 / len(alpha))
    return Target(
        lambda x: np.log(x) @ (np.array(alpha) - 1),
        start,
        lambda r: r.dirichlet(alpha, N),
        "simplex",
    )


def student(d: int, dof: float) -> Target:
    law = stats.multivariate_t(np.zeros(d), 0.7 + 0.3 * np.eye(d), df=dof)

    def f(x):
        return np.atleast_1d(law.logpdf(x))

    return Target(f, np.ones(d), lambda r: law.rvs(N, r), heavy=range(d * (dof < 5)))


def labels(k: int) -> Target:
    """The means of k equal clusters, which any relabelling leaves as likely."""
    r = np.random.default_rng(k)
    y = r.normal(np.repeat(4.0 * np.arange(k), 15))

    def f(x):
        return logsumexp(-((y[:, None] - x[:, None]) ** 2) / 2, axis=2).sum(1) + normal(x, 0, 100)

    def draws(r):
        axes = (cells(4 * j - 1.9, 4 * j + 1.9, 40) for j in range(k))
        return r.permuted(on_grid(f, r, *axes), axis=1)

    return Target(f, np.arange(k, dtype=float), draws)


def tumours() -> Target:
    """A beta-binomial's mean and concentration, as logit and log."""
    y, n = np.array([[0, 0, 2, 1, 5, 1, 9, 3, 0, 4], [20, 19, 20, 18, 20, 25, 24, 20, 17, 19]])

    def f(x):
        total = np.exp(x[:, 1:])
        a, b = total / (1 + np.exp(-x[:, :1])), total / (1 + np.exp(x[:, :1]))
        terms = gammaln(a + y) - gammaln(a) + gammaln(b + n - y) - gammaln(b)
        return (terms + gammaln(total) - gammaln(total + n)).sum(1) + normal(x, [0, 2], 4.0)

    return gridded(f, [0.0, 0.0], cells(-6, 3), cells(-4, 12))


def decay() -> Target:
    t = np.linspace(0.5, 4, 6)
    y = 2 * np.exp(-t) + np.random.default_rng(0).normal(0, 0.25, 6)

    def f(x):
        return normal(y, x[:, :1] * np.exp(-x[:, 1:] * t), 0.25**2) - x.sum(axis=1) / 2

    return gridded(f, [1.0, 1.0], cells(0, 30, 900), cells(0, 25, 900), bounds=POSITIVE)


def ring(x: Array) -> Array:
    return -((np.hypot(*x.T) - 3) ** 2) / 0.5


def product(x: Array) -> Array:
    return -((x.prod(axis=1) - 2) ** 2) / 0.5 + normal(x, 0, 4.0)


def above_zero(x: Array) -> Array:
    return np.where(x[:, 0] > 0, -((x[:, 0] - 0.5) ** 2) / 2, -np.inf)


def in_order(r: Generator) -> Array:
    return np.sort(r.normal(size=(N, 4)), axis=1)


X, COUNTS, WIDE = (
    np.linspace(-1, 1, 10),
    np.array([0, 0, 0, 0, 0, 0, 1, 0, 2, 3]),
    cells(-30, 30, 600),
)

# The thresholds of `approximate` were chosen on these.
DEVELOPMENT = {
    "two modes": modes([0.2, 0.8], [0, 10], [1, 1]),
    "two modes, d = 10": modes([0.5, 0.5], [[0] * 10, [4] * 10], [1, 0.7]),
    "banana": banana(1, 0.5),
    "Gamma(0.1)": known(stats.gamma(0.1), 1, POSITIVE),
    "funnel, d = 5": funnel(5, 3),
    "funnel, d = 20": funnel(20, 3),
    "eight schools": schools(False),
    "eight schools, centred": schools(True),
    "period": period(),
    "Cauchy": known(stats.cauchy(), 1, heavy=True),
    "truncated normal": known(stats.truncnorm(-0.5, 3, 5), 6, (4.5, 8)),
    "separable classes": regression(
        X, lambda f: np.logaddexp(0, -f * np.sign(X)), 36.0, WIDE, WIDE
    ),
    "Dirichlet, sparse": dirichlet(0.3, 0.5, 4, 1),
    "three relabelled means": labels(3),
    "30 groups, centred": groups(30, 0.7, True),
    "funnel, d = 8": funnel(8, 3),
    "funnel, d = 12": funnel(12, 2),
    "16 groups, little data": groups(16, 2.0, True),
    "exponentials, d = 25": known(stats.expon(), 1, POSITIVE, 25),
    "8 groups, much data": groups(8, 0.3, False),
    "exponentials, d = 10": known(stats.expon(), 1, POSITIVE, 10),
    "ring": gridded(ring, [1.0, 0.5], cells(-6, 6), cells(-6, 6)),
}
HELD_OUT = {
    "three modes": modes([0.5, 0.3, 0.2], [[0, 0], [6, 1], [-2, 7]], [1, 0.5, 0.8]),
    "two narrow modes": modes([0.7, 0.3], [[-3, 2], [3, -2]], [0.02, 0.02], [1.0, 1.0]),
    "overlapping modes": modes([0.6, 0.4], [0, 2.5], [1, 0.6]),
    "a spike on a slab": modes([0.5, 0.5], [[0, 0], [0, 0]], [0.3, 3]),
    "banana, d = 8": banana(0.5, 0.4, 8),
    "funnel, d = 2": funnel(2, 3),
    "funnel, d = 10, mild": funnel(10, 1),
    "Student's t, d = 5": student(5, 3),
    "Student's t, d = 10": student(10, 8),
    "Beta(0.3, 0.5)": known(stats.beta(0.3, 0.5), 0.5, (0, 1), 2),
    "skew normal": known(stats.skewnorm(10), 0.5, d=3),
    "Laplace": known(stats.laplace(), 0.3, d=4),
    "half-Cauchy": known(stats.halfcauchy(), 1, POSITIVE, 2, heavy=True),
    "uniform": known(stats.uniform(), 0.3, (0, 1), 5),
    "four rows": few_rows(4),
    "few counts": regression(
        X, lambda f: np.exp(f) - COUNTS * f, 25.0, cells(-16, 4), cells(-4, 20)
    ),
    "beta-binomial": tumours(),
    "exponential decay": decay(),
    "a product of two": gridded(product, [1.0, 1.0], cells(-9, 9, 600), cells(-9, 9, 600)),
    "an undeclared edge": gridded(above_zero, [1.0], cells(0, 7, 2000)),
    "two relabelled means": labels(2),
    "Dirichlet": dirichlet(2, 1, 1, 7, 3, 1),
    "order statistics": Target(normal, np.arange(4.0), in_order, "ordered"),
    "12 groups": groups(12, 1.0, False),
    "12 groups, centred": groups(12, 0.5, True),
}
