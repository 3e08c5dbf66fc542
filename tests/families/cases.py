"""The members that `test_laws.py` examines. To test a new family, add an entry to CASES."""

import itertools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import special, stats

import blr_ref as blr
from tests.oracles import MEAN, PRECISION


class Case(NamedTuple):
    name: str
    q: Any
    log_pdf: Callable  # an independent log density or log mass of q, for a stack of points
    grid: Callable  # () ↦ (points, volumes), with ∫f ≈ Σ volume · f(point); owes nothing to q
    entropy: float | None = None  # from SciPy, where it has one
    outside: Any = None  # a λ that belongs to no member, if there is one
    n_points: int = 20  # enough for q.quadrature to integrate T


def box(centres, half_widths, n=49):
    """An even grid, whose sums converge exponentially for a smooth density that dies away."""
    axes = [np.linspace(c - h, c + h, n) for c, h in zip(centres, half_widths, strict=True)]
    points = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, len(axes))
    return points, np.full(len(points), np.prod([axis[1] - axis[0] for axis in axes]))


def states(*values):
    """Every state of a discrete family, given the values of each coordinate."""
    points = np.array(list(itertools.product(*values)), float)
    return points, np.ones(len(points))


def _gaussian(name, family, mean, precision):
    matrix = precision if np.ndim(precision) == 2 else np.eye(len(mean)) * precision
    peer = stats.multivariate_normal(mean, np.linalg.inv(matrix))
    q = family(mean, precision=precision)
    outside = None if family is blr.FixedGaussian else -q.natural_params
    reach = 9 * np.sqrt(np.diag(peer.cov))
    return Case(name, q, peer.logpdf, lambda: box(mean, reach), peer.entropy(), outside)


def crossed(*grids):
    """The grid of several independent blocks."""
    rows = np.indices([len(volumes) for _, volumes in grids]).reshape(len(grids), -1)
    picked = [
        (points[row], volumes[row]) for (points, volumes), row in zip(grids, rows, strict=True)
    ]
    return np.hstack([p for p, _ in picked]), np.prod([v for _, v in picked], axis=0)


def half_line(low=-16.0, high=4.5, n=90):
    """An even grid in log θ."""
    logs, volumes = box([(low + high) / 2], [(high - low) / 2], n)
    return np.exp(logs), volumes * np.exp(logs[:, 0])


def simplex(K):
    """An even grid in log(θₖ/θ_K), whose Jacobian is Πθₖ."""
    logits, volumes = box([0] * (K - 1), [14] * (K - 1), 71)
    points = special.softmax(np.column_stack([logits, np.zeros(len(logits))]), axis=1)
    return points, volumes * points.prod(axis=1)


def _independent(name, q, peer, grid, outside=None, n_points=40):
    def log_pdf(x):
        return peer.logpdf(x).sum(axis=1)

    size = q.mean.size
    return Case(
        name, q, log_pdf, lambda: crossed(*[grid] * size), peer.entropy().sum(), outside, n_points
    )


def _bernoulli(name, probs, signed):
    peer, values = stats.bernoulli(probs), [-1 if signed else 0, 1]
    return Case(
        name,
        blr.Bernoulli(probs, signed=signed),
        lambda x: peer.logpmf(x == 1).sum(axis=1),
        lambda: states(*[values] * len(probs)),
        peer.entropy().sum(),
    )


def _categorical(name, probs):
    n, K = np.atleast_2d(probs).shape
    return Case(
        name,
        blr.Categorical(probs),
        lambda x: stats.multinomial.logpmf(x.reshape(-1, n, K), 1, probs).sum(axis=1),
        lambda: crossed(*[(np.eye(K), np.ones(K))] * n),
        np.sum(stats.entropy(probs, axis=-1)),
    )


def _gamma(name, shape, rate):
    q, peer = blr.Gamma(shape, rate), stats.gamma(shape, scale=1 / np.array(rate))
    return _independent(name, q, peer, half_line(), -q.natural_params)


def _beta(name, a, b):
    q, (points, volumes) = blr.Beta(a, b), simplex(2)
    return _independent(name, q, stats.beta(a, b), (points[:, :1], volumes), -q.natural_params)


def _dirichlet(name, alpha):
    q, peer = blr.Dirichlet(alpha), stats.dirichlet(alpha)
    return Case(
        name,
        q,
        lambda x: peer.logpdf(x.T),
        lambda: simplex(len(alpha)),
        peer.entropy(),
        -q.natural_params,
        40,
    )


def _normal_gamma(name, m, kappa, W, dof):
    """In two dimensions the grid would need five axes; see `test_normal_wishart.py`."""
    q = blr.NormalWishart([m], kappa=kappa, scale=W, dof=dof)

    def log_pdf(points):
        x, precision = points.T
        normal = stats.norm.logpdf(x, m, (kappa * precision) ** -0.5)
        return normal + stats.gamma.logpdf(precision, dof / 2, scale=2 * W)

    def grid():
        points, volumes = crossed(box([0], [9]), half_line())
        std = (kappa * points[:, 1]) ** -0.5
        return np.column_stack([m + std * points[:, 0], points[:, 1]]), volumes * std

    return Case(name, q, log_pdf, grid, None, -q.natural_params, 40)


def _product(name, *cases):
    q, ends = blr.Product(*(c.q for c in cases)), np.cumsum([c.q.mean.size for c in cases])

    def log_pdf(x):
        return sum(c.log_pdf(b) for c, b in zip(cases, np.split(x, ends[:-1], 1), strict=True))

    def grid():
        return crossed(*(c.grid() for c in cases))

    return Case(name, q, log_pdf, grid, sum(c.entropy for c in cases), -q.natural_params, 40)


CASES = [
    _gaussian("fixed-scalar", blr.FixedGaussian, [1.5], 0.5),
    _gaussian("fixed-vector", blr.FixedGaussian, MEAN[:2], [2.0, 0.7]),
    _gaussian("fixed-matrix", blr.FixedGaussian, MEAN, PRECISION),
    _gaussian("diagonal-1d", blr.DiagonalGaussian, [-1.2], 3.0),
    _gaussian("diagonal-3d", blr.DiagonalGaussian, MEAN, [2.0, 0.7, 5.0]),
    _gaussian("full-1d", blr.Gaussian, [0.8], 2.0),
    _gaussian("full-vector", blr.Gaussian, MEAN[:2], [2.0, 0.7]),
    _gaussian("full-3d", blr.Gaussian, MEAN, PRECISION),
    _bernoulli("bernoulli", [0.2, 0.7, 0.5], signed=False),
    _bernoulli("bernoulli-signed", [0.2, 0.9], signed=True),
    _categorical("categorical", [0.2, 0.5, 0.1, 0.2]),
    _categorical("categorical-rows", [[0.2, 0.5, 0.3], [0.6, 0.1, 0.3]]),
    _gamma("gamma-1d", 2.5, 1.5),
    _gamma("gamma-2d", [3.0, 4.5], [2.0, 0.8]),
    _beta("beta-1d", 2.5, 4.0),
    _beta("beta-2d", [3.0, 2.5], [2.5, 5.0]),
    _dirichlet("dirichlet-2", [2.5, 3.0]),
    _dirichlet("dirichlet-3", [2.5, 4.0, 3.0]),
    _normal_gamma("normal-gamma", 0.4, 2.0, 0.5, 7.0),
    _product(
        "product",
        _gaussian("", blr.FixedGaussian, [1.5], 0.5),
        _product("", _gamma("", 2.5, 1.5), _categorical("", [0.2, 0.5, 0.3])),
    ),
]
