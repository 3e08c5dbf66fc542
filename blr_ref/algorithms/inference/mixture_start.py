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
_SHARED = 0.01  # of each point, so that no component starts without spread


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
        prior = _read_prior(prior, X, r.shape[1])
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


def _read_prior(prior: NormalWishart | None, X: Array, n_components: int) -> NormalWishart:
    """The caller's prior, or a weak one under which the components share the data's volume."""
    d = X.shape[1]
    if prior is not None:
        checks.instance("prior", prior, NormalWishart, "a NormalWishart")
        if prior.location.size != d:
            raise ValueError(f"prior has dimension {prior.location.size}, but X has {d} columns.")
        return prior
    if (flat := np.ptp(X, axis=0) < 1e-100).any():
        raise ValueError(f"column {flat.argmax()} of X is constant. Drop it, or pass a prior.")
    scale = np.diag(n_components ** (2 / d) / X.var(axis=0))
    return NormalWishart(X.mean(axis=0), kappa=0.01, scale=scale, dof=d + 2)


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
        return (1 - _SHARED) * np.eye(K)[_k_means(X, K, rng)] + _SHARED / K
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


def _k_means(X: Array, K: int, rng: np.random.Generator) -> Indices:
    """The labels of the best of several runs of k-means++, on standardised columns."""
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
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # of an empty cluster: such a run loses
        runs = [kmeans2(sample, K, minit="++", seed=rng)[0] for _ in range(_RESTARTS)]
    return vq(Z, min(runs, key=lambda centres: (vq(sample, centres)[1] ** 2).sum()))[0]
