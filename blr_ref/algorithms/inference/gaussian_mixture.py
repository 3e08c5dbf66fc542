"""EM, variational message passing and SVI for a mixture of Gaussians.

All three alternate a step of the labels' q(z), with ρ = 1, and a step of the parameters' q(θ):

    λ ← (1 − ρ)λ + ρ(λ₀ + N/M Σᵢ rᵢₖ t(xᵢ)),    over a batch of M of the N points

VMP takes M = N and ρ = 1. So does EM, which also replaces q(θ) by its mode in the labels' step.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from ..._base import checks
from ..._base.noise import Batches
from ..._base.types import Array, Indices, Schedule, Seed
from ...families.normal_wishart import NormalWishart
from ...families.product import Product
from ...rule.monitor import path, unsettled
from ..result import recorded_steps
from .mixture_checks import has_converged
from .mixture_start import begin, data
from .mixture_steps import Model, local_step, point

_MINIBATCHES = 1000  # steps of an SVI that runs to rest, before it reads all the points
_MOST_STEPS = 10_000


@dataclass(frozen=True, eq=False)
class _GaussianMixtureFit:
    """What `em`, `vmp` and `svi` return.

    Attributes
    ----------
    q : the Product of a Dirichlet over the weights and a NormalWishart for each component
    weights, means, covariances : π, m and Λ⁻¹ at the mode of q for EM, and otherwise at its mean
    converged : whether more steps would change little, as `vmp` and `svi` define it
    steps : the steps recorded, from 0
    objectives : the ELBO at each, computed when first read. For EM it is the log-likelihood,
        plus the log-density of any prior.
    """

    q: Product = field(repr=False)
    weights: Array
    means: Array
    covariances: Array
    converged: bool
    steps: Indices = field(repr=False)
    _records: list[Product] = field(repr=False)
    _model: Model = field(repr=False)

    @functools.cached_property
    def objectives(self) -> Array:
        return np.array([self._model.objective(q) for q in self._records])

    def responsibilities(self, X: ArrayLike) -> Array:
        """q(z = k) in column k, for each row of X."""
        return local_step(self.q, data(X, self.means.shape[1]), mode=self._model.mode)


def em(
    X: ArrayLike,
    start: int | ArrayLike | Product,
    *,
    steps: int | None = None,
    prior: NormalWishart | None = None,
    concentration: float = 1.0,
    rng: Seed = 0,
    records: int = 100,
) -> _GaussianMixtureFit:
    """Fit a Gaussian mixture by EM: `vmp` with q(θ) replaced by its mode.

    The arguments are those of `vmp`, but the default prior is flat, which gives maximum
    likelihood. With a `prior` this is MAP estimation, and no component can collapse.

    Parameters
    ----------
    prior : NormalWishart, optional
        Of each component. By default it is flat.

    Returns
    -------
    fit, as from `vmp`

    Raises
    ------
    DomainError
        If a component becomes empty or collapses. Nothing is added to the covariances.

    Examples
    --------
    >>> np.sort(em([0.0, 1.0, 2.0, 20.0, 22.0], 2).means.ravel()).round(6)
    array([ 1., 21.])
    """
    return _run(X, start, steps, prior, concentration, rng, records, mode=True)


def vmp(
    X: ArrayLike,
    start: int | ArrayLike | Product,
    *,
    steps: int | None = None,
    prior: NormalWishart | None = None,
    concentration: float = 1.0,
    rng: Seed = 0,
    records: int = 100,
) -> _GaussianMixtureFit:
    """Fit a Bayesian Gaussian mixture by variational message passing (Winn & Bishop 2005).

    Each factor in turn takes a step with ρ = 1. A component with no points returns to its prior.

    Parameters
    ----------
    X : (n, d) array, or a vector of n numbers
    start : int, (n, K) array or Product
        The number of components K ≥ 2, to start from k-means; the first responsibilities; or the
        `q` of an earlier fit.
    steps : int, optional
        How many times to update the labels and then the parameters. By default, until they rest;
        if 10,000 do not suffice, it raises `DomainError`.
    prior : NormalWishart, optional
        Of each component. The default sits at the data's mean, with ν = d + 2. It has κ = 0.01
        and expects the data's variances over K^(2/d), or less of both if that would widen a
        cluster of k-means.
    concentration : float
        Of the symmetric Dirichlet prior. Below 1 it favours emptying spare components.
    rng : seed or numpy.random.Generator
    records : int
        How many steps `objectives` covers, besides the start.

    Returns
    -------
    fit
        With `q`, `weights`, `means`, `covariances`, `converged`, the `objectives` at the recorded
        `steps`, and ``responsibilities(X)``.

    Warns
    -----
    UserWarning
        If the run has not converged in the `steps` given: all further steps together would move a
        parameter by over a tenth of the standard error that it has when the labels are known.

    Examples
    --------
    >>> np.sort(vmp([0.0, 1.0, 2.0, 20.0, 22.0], 2).weights).round(2)  # (2 + 1)/7, (3 + 1)/7
    array([0.43, 0.57])
    """
    return _run(X, start, steps, prior, concentration, rng, records)


def svi(
    X: ArrayLike,
    start: int | ArrayLike | Product,
    *,
    batch_size: int | None,
    steps: int | None = None,
    rho: Schedule | None = None,
    prior: NormalWishart | None = None,
    concentration: float = 1.0,
    rng: Seed = 0,
    records: int = 100,
) -> _GaussianMixtureFit:
    """Fit a Bayesian Gaussian mixture by stochastic variational inference (Hoffman et al. 2013).

    This is `vmp` with a fresh minibatch in each step, scaled by N/M, and a step size ρ ≤ 1.
    Minibatches leave noise, so by default 1,000 such steps are followed by those of `vmp`, until
    they rest. With `steps`, all use minibatches, and `converged` allows the standard error of 100
    labelled points. The other arguments are those of `vmp`.

    Parameters
    ----------
    batch_size : int, or None for all points
    rho : float, or a function of t = 0, 1, …
        By default (t + 10)^−0.7.

    Returns
    -------
    fit, as from `vmp`

    Examples
    --------
    >>> fit = svi([0.0, 1.0, 2.0, 20.0, 22.0], 2, batch_size=4, steps=200)
    >>> np.sort(fit.means.ravel()).round()
    array([ 1., 21.])
    """
    rho = (lambda t: (t + 10) ** -0.7) if rho is None else rho
    return _run(X, start, steps, prior, concentration, rng, records, batch_size=batch_size, rho=rho)


def _run(
    X: ArrayLike,
    start: ArrayLike | Product,
    steps: int | None,
    prior: NormalWishart | None,
    concentration: float,
    rng: Seed,
    records: int,
    *,
    mode: bool = False,
    batch_size: int | None = None,
    rho: Schedule = 1.0,
) -> _GaussianMixtureFit:
    X, rate, generator = data(X), checks.schedule(rho), checks.generator(rng)
    last = _MOST_STEPS if steps is None else checks.count("steps", steps, 0)
    records = checks.count("records", records)
    size = len(X) if batch_size is None else checks.batch_size(batch_size, len(X))
    alpha = checks.positive("concentration", concentration)
    model, q = begin(X, start, prior, alpha, mode, generator)
    batches, tolerance = iter(Batches(generator, len(X), size)), 0.1 / np.sqrt(len(X))
    # So many steps use the given batch size and ρ. Any after them are those of VMP.
    own = last if steps is not None else _MINIBATCHES * (size < len(X) or rho != 1)

    def advance(q: Product, t: int) -> Product:
        if t >= own:
            return model.sweep(q)
        return model.sweep(q, next(batches), now) if (now := rate(t)) else q

    sweeps = enumerate(path(advance, q, last), start=1)
    if steps is None:
        kept = {0: q} | _to_rest(
            sweeps, own, records, lambda q: has_converged(q, model.sweep, tolerance / 10)
        )
    else:
        due = set(recorded_steps(last, records).tolist())
        kept = {0: q} | {t: q for t, q in sweeps if t in due}
    q = kept[t := max(kept)]
    converged = has_converged(q, model.sweep, 0.1 if size < len(X) and t <= own else tolerance)
    if t and not converged:
        remedy = "Components that overlap move slowly. Use fewer components, or another start."
        remedy = "Leave steps out to run on." if t < _MOST_STEPS and steps else remedy
        fault = f"after {t} steps the mixture has not converged, and may be far off. {remedy}"
        unsettled(fault, t, q, asked=steps is not None)
    weights, means, precisions = point(q, mode=mode)
    covariances, recorded = np.linalg.inv(precisions), np.array(list(kept))
    return _GaussianMixtureFit(
        q, weights, means, covariances, converged, recorded, list(kept.values()), model
    )


def _to_rest(
    sweeps: Iterator[tuple[int, Product]],
    first: int,
    records: int,
    rests: Callable[[Product], bool],
) -> dict[int, Product]:
    """Evenly spaced records of a run, until it `rests`, which is asked ever more rarely."""
    kept, stride, ask = {}, 1, first + 1
    for t, q in sweeps:
        if t % stride == 0:
            kept[t] = q
        if len(kept) >= records:
            stride *= 2
            kept = {when: each for when, each in kept.items() if when % stride == 0}
        if t == ask:
            if rests(q):
                break
            ask += 5 + (t - first) // 8
    return kept | {t: q}
