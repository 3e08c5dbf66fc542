"""The default prior and start of a Gaussian mixture, and the checks of a caller's own."""

from __future__ import annotations

import warnings

import numpy as np
from numpy.typing import ArrayLike

from ..._base import checks
from ..._base.types import Array, Indices
from ..._base.warnings import warn
from ...families.dirichlet import Dirichlet
from ...families.normal_wishart import NormalWishart
from ...families.product import Product
from .mixture_steps import Model, moved

_RESTARTS = 10
_MOST_ROWS = 2000  # for k-means
_SHARED = 0.01  # of each point at most, so that no component starts without spread


def data(X: ArrayLike, d: int | None = None) -> Array:
    X = checks.rows("X", X, d)
    if np.abs(X).max() > 1e100:
        raise ValueError("X holds values beyond 1e100, too large to square safely. Rescale it.")
    return X


def begin(
    X: Array,
    start: ArrayLike | Product,
    prior: NormalWishart | None,
    alpha: float,
    mode: bool,
    rng: np.random.Generator,
) -> tuple[Model, Product]:
    """The model and the first q."""
    d, flat = X.shape[1], mode and prior is None
    if isinstance(start, Product):
        _check_q(start, d)
        prior = None if flat else _read_prior(prior, X, len(start.factors) - 1)
        model, q = Model(X, alpha, prior, mode), start
    else:
        r = _responsibilities(start, X, rng)
        prior = _broad_prior(X, r.shape[1]) if flat else _read_prior(prior, X, r.shape[1])
        model = Model(X, alpha, None if flat else prior, mode)
        # With ρ = 1, the q that the first step leaves from affects only the rounding.
        shifts = r.T @ (X - prior.location) / (prior.kappa + r.sum(axis=0))[:, None]
        q = Product(Dirichlet(np.ones(r.shape[1])), *(moved(prior, shift) for shift in shifts))
        q = model.global_step(q, X, r, 1.0)
    if mode:
        if alpha < 1 or (model.prior is not None and model.prior.dof <= d):
            raise ValueError(f"em needs a prior with a mode: concentration ≥ 1 and dof > {d}.")
        if q.factors[0].concentration.min() <= 1 or min(c.dof for c in q.factors[1:]) <= d:
            raise ValueError(f"em needs a start with a mode: concentrations > 1 and dof > {d}.")
    return model, q


def _read_prior(prior: NormalWishart | None, X: Array, K: int) -> NormalWishart:
    if prior is None:
        return _default_prior(X, K)
    checks.instance("prior", prior, NormalWishart, "a NormalWishart")
    if prior.location.size != (d := X.shape[1]):
        raise ValueError(f"prior has dimension {prior.location.size}, but X has {d} columns.")
    return prior


def _broad_prior(X: Array, K: int) -> NormalWishart:
    """A prior under which the components share the data's volume."""
    if (flat := np.ptp(X, axis=0) < 1e-100).any():
        raise ValueError(f"column {flat.argmax()} of X is constant. Drop it, or pass a prior.")
    scale = np.diag(K ** (2 / X.shape[1]) / X.var(axis=0))
    return NormalWishart(X.mean(axis=0), kappa=0.01, scale=scale, dof=X.shape[1] + 2)


def _default_prior(X: Array, K: int) -> NormalWishart:
    """The broad prior, narrowed until it widens no cluster, however far apart they lie.

    k-means finds them. It has its own seed, so that a resumed run meets the same prior.
    """
    from scipy.linalg import eigh

    broad, K = _broad_prior(X, K), min(K, len(np.unique(X[:: 1 + len(X) // _MOST_ROWS], axis=0)))
    labels, W = _k_means(X, K, np.random.default_rng(0)), broad.scale
    for k in range(K):
        if (n := len(points := X[labels == k])) >= 5:
            # A covariance is (W⁻¹ + nΣ)/(ν + n), so W⁻¹ = (ν + n/50)Σ adds under 2%.
            ratios, axes = eigh(_precision(points, np.diag(broad.scale)) / (broad.dof + n / 50), W)
            # Only the axes that are well off: a broad prior is what empties spare components.
            W = W + (W @ axes * np.where(ratios > 2, ratios - 1, 0)) @ (W @ axes).T
    furthest = (((X - broad.location) @ np.linalg.cholesky(W)) ** 2).sum(axis=1).max()
    kappa = min(broad.kappa, 0.25 / furthest)  # A mean at distance D adds κD² to W⁻¹.
    return NormalWishart(broad.location, kappa=kappa, scale=W, dof=broad.dof)


def _precision(points: Array, otherwise: Array) -> Array:
    """A cluster's precision, as far as its points tell it. A constant column has `otherwise`."""
    (n, d), varies = points.shape, np.ptp(points, axis=0) > 1e-12 * abs(points).max(axis=0) + 1e-100
    std = np.where(varies, points.std(axis=0, ddof=1), otherwise**-0.5)
    if varies.all() and n > 2 * d + 2:
        correlation = np.atleast_2d(np.corrcoef(points.T))
        if np.linalg.eigvalsh(correlation)[0] > 1e-8:
            return (n - d - 2) / (n - 1) * np.linalg.inv(correlation) / np.outer(std, std)
    return np.diag(std**-2)


def _check_q(q: Product, d: int) -> None:
    first, *rest = q.factors
    if not (
        isinstance(first, Dirichlet)
        and first.concentration.size == len(rest)
        and all(isinstance(c, NormalWishart) and c.location.size == d for c in rest)
    ):
        raise ValueError(
            "start must be the Product of a Dirichlet over K weights and K NormalWisharts of "
            f"dimension {d}, like the q of an earlier fit."
        )


def _responsibilities(start: ArrayLike, X: Array, rng: np.random.Generator) -> Array:
    """The caller's responsibilities, or those of k-means with `start` clusters."""
    r = checks.array("start", start)
    if r.ndim == 0:
        K = checks.count("start, the number of components,", start, 2)
        return _softened(np.eye(K)[_k_means(X, K, rng)], X)
    if r.ndim != 2 or len(r) != len(X) or r.shape[1] < 2:
        raise ValueError(
            f"start must be a number of components, a q, or responsibilities of shape ({len(X)}, K)"
            f" with K ≥ 2, but has shape {r.shape}. For labels, pass np.eye(K)[labels]."
        )
    checks.probabilities("start", r)
    if r.any(axis=0).all() and np.ptp(r, axis=0).max() == 0:
        warn(
            "every row of start is the same, so the components start together and may never "
            "separate. Pass the number of components instead."
        )
    return r


def _softened(r: Array, X: Array) -> Array:
    """Give each cluster a share of every point, but none that would over double its scatter."""
    centres = r.T @ X / np.maximum(r.sum(axis=0), 1)[:, None]
    own = r.T @ (X - r @ centres) ** 2
    whole = len(X) * (X.var(axis=0) + (centres - X.mean(axis=0)) ** 2)
    ratios = np.divide(own, whole, out=np.ones_like(own), where=own > 1e-24 * whole)
    shares = np.minimum(ratios.min(axis=1), _SHARED / len(centres))
    return (1 - shares.sum()) * r + shares


def _k_means(X: Array, K: int, rng: np.random.Generator) -> Indices:
    """The labels of the best of several runs of k-means++, on standardised columns.

    Those shrink a column whose clusters lie far apart, so that noise in the others may decide. So
    each column is also measured by the spread of its neighbouring values.
    """
    from scipy.cluster.vq import kmeans2, vq

    spread = X.std(axis=0)
    Z = (X - X.mean(axis=0)) / np.where(spread > 0, spread, 1.0)
    sample = Z[rng.permutation(len(Z))[: max(_MOST_ROWS, 20 * K)]]
    if len(np.unique(sample, axis=0)) < K:
        sample = np.unique(Z, axis=0)
        if len(sample) < K:
            raise ValueError(
                f"start asks for {K} components, but X has only {len(sample)} distinct rows. "
                "Lower it."
            )
    nearby = np.median(np.diff(np.quantile(sample, np.linspace(0, 1, 4 * K), axis=0), axis=0), 0)
    found = []
    for unit in 1.0, np.where(nearby > 1e-12, nearby, 1 / K):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", UserWarning)  # of an empty cluster: such a run loses
            runs = [kmeans2(sample / unit, K, minit="++", seed=rng)[0] for _ in range(_RESTARTS)]
        centres = min(runs, key=lambda centres: (vq(sample / unit, centres)[1] ** 2).sum())
        labels = vq(Z / unit, centres)[0]
        volume = np.sqrt(((Z - unit * centres[labels]) ** 2).mean(axis=0) + 1e-24)
        found.append((np.log(volume).sum(), labels))
    (first, labels), (second, others) = found
    return others if second < first - 0.1 else labels  # the clearly tighter clusters
