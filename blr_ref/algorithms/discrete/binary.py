"""Weights w = ±1, learned by the rule for a Bernoulli distribution (Meng, Bachmann & Khan 2020).

    q(w) ∝ exp⟨λ, w⟩,    μ = tanh λ,    λ ← (1 − ρτ)λ + ρ(λ₀ − ∇_μ E[ℓ])

The real-valued "latent weights" of a binary network are λ. So here `start` is the first λ, the
trained network is the sign of ``q.natural_params``, and the history holds that network and its
loss. The loss's δ‖w‖²/2 is the same for every binary w, and plays no part. Of a Gaussian prior,
only the mean and the entries off the precision's diagonal do.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from ..._base import checks
from ..._base.types import Array, Schedule, Seed
from ...families.bernoulli import Bernoulli
from ...problems.loss import Loss, finite
from ...rule.steps import step
from ..optimisers.starting import starting_mean
from ..repeat import minibatch_losses, repeat
from ..result import Callback, Result


def straight_through(
    loss: Loss,
    start: ArrayLike,
    *,
    steps: int,
    rho: Schedule,
    batch_size: int | None = None,
    rng: Seed = None,
    records: int = 100,
    clip: float | None = None,
    callback: Callback | None = None,
) -> Result:
    """The straight-through estimator: λ ← λ − ρ ∇ℓ(sign λ), with sign 0 = +1.

    A heuristic, with two edits that the rule does not imply: the entropy is dropped, and the
    gradient at the mode stands for ∇_μ E[ℓ]. `clip` adds a third, that of BinaryConnect
    (Courbariaux, Bengio & David 2015), which holds λ within ±clip. For the other arguments see
    `blr_ref.algorithms`.

    Parameters
    ----------
    start : vector
        The first λ. The history holds sign λ.
    clip : float, optional

    Examples
    --------
    >>> bowl = Loss(lambda w: (w + 1) ** 2 / 2, lambda w: w + 1)
    >>> straight_through(bowl, [0.75], steps=3, rho=0.25).history.means.ravel()
    array([ 1.,  1., -1., -1.])
    """
    bound = None if clip is None else checks.positive("clip", clip)
    q = _start(loss, start)
    batches = minibatch_losses(loss, _mode(q), batch_size, checks.generator(rng))

    def update(q: Bernoulli, batch: Loss, rho: float) -> Bernoulli:
        q = step(q, _gradient(batch, _mode(q)), rho, temperature=0.0)  # both departures
        return q if bound is None else q.with_natural_params(q.natural_params.clip(-bound, bound))

    return repeat(update, loss, q, steps, rho, records, callback, losses=batches, point=_mode)


def bayes_binn(
    loss: Loss,
    start: ArrayLike,
    *,
    steps: int,
    rho: Schedule,
    batch_size: int | None = None,
    n_samples: int = 1,
    rng: Seed = None,
    records: int = 100,
    softness: float = 0.5,
    prior: ArrayLike = 0.0,
    temperature: float = 1.0,
    callback: Callback | None = None,
) -> Result:
    """BayesBiNN: the rule, with ∇_μ E[ℓ] estimated through a relaxed sample of the weights.

        w = tanh((λ + ε)/r),    c = ∂w/∂μ = (1 − w²) / (r(1 − μ²)),    ∇_μ E[ℓ] ≈ c ∘ ∇ℓ(w)

    with ε logistic of scale ½. The relaxation is the one edit that the rule does not imply.

    Parameters
    ----------
    start : vector
        The first λ. The history holds sign λ.
    n_samples : int
        How many w to average in each step. 0 is the delta method, ∇ℓ(μ), which ignores r.
    softness : float
        r. The bias vanishes as r → 0, while the variance grows as 1/r. The published code's
        r = 1e-10 relies on guards added to c; there are none here, and such an r learns nothing.
    prior : number or vector
        λ₀, the prior's natural parameter. 0 makes both signs equally likely.
    temperature : float
        τ, the weight of the entropy. Lower it, say to 0.01, if sign λ alone is to predict.

    The other arguments are those of every optimiser; see `blr_ref.algorithms`.

    Examples
    --------
    >>> tilt = Loss(lambda w: 2 * w, lambda w: 2.0)  # The posterior is ∝ exp(−2w).
    >>> bayes_binn(tilt, [0.0], steps=1, rho=1.0, n_samples=0).q.natural_params
    array([-2.])
    """
    q, softness = _start(loss, start), checks.positive("softness", softness)
    n_samples = checks.count("n_samples", n_samples, 0)
    temperature = checks.non_negative("temperature", temperature)
    lam0 = checks.vector("prior", prior, q.mean.size if np.ndim(prior) else 1)
    generator = checks.generator(rng)
    batches = minibatch_losses(loss, _mode(q), batch_size, generator)

    @np.errstate(over="ignore", invalid="ignore")
    def update(q: Bernoulli, batch: Loss, rho: float) -> Bernoulli:
        if n_samples == 0:
            g = _gradient(batch, q.mean)
        else:
            noise = generator.logistic(scale=0.5, size=(n_samples, q.mean.size))
            weights, slopes = _relax(q.natural_params, noise, softness)
            g = np.mean(slopes * [_gradient(batch, w) for w in weights], axis=0)
        if not np.isfinite(g).all():
            raise checks.DomainError("the relaxed gradient overflowed. Use softness ≤ 1.")
        return step(q, g - lam0, rho, temperature=temperature)  # −log prior = −⟨λ₀, w⟩

    result = repeat(update, loss, q, steps, rho, records, callback, losses=batches, point=_mode)
    return replace(result, algorithm="bayes_binn")


def _gradient(batch: Loss, w: Array) -> Array:
    """∇ℓ, less that of the prior's terms in wⱼ², which are constant."""
    prior = batch.prior.gradient(w) - batch.prior.curvature(w.size, 1) * w
    return finite("gradient", batch.data_term.gradient(w)) + prior


def _relax(lam: Array, noise: Array, softness: float) -> tuple[Array, Array]:
    """w and ∂w/∂μ. The latter is cosh²λ / (r cosh²x), since 1 − tanh² rounds to 0 past 19."""
    x = (lam + noise) / softness
    return np.tanh(x), np.exp(2 * (np.logaddexp(lam, -lam) - np.logaddexp(x, -x))) / softness


def _mode(q: Bernoulli) -> Array:
    return np.where(q.natural_params >= 0, 1.0, -1.0)


def _start(loss: Loss, start: ArrayLike) -> Bernoulli:
    return Bernoulli(logits=2 * starting_mean(loss, start), signed=True)
