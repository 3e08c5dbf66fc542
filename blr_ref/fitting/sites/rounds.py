"""Partitioned variational inference (Ashman et al. 2022): rounds of merging.

    λ = λ₀ + Σ ηₖ,    ηₖ = −∇_μ E[ℓₖ] under shard k's own fit, whose prior is the cavity λ − ηₖ

At rest each shard's fit is q, so this is the rule's fixed point for all of the rows. Between
rounds, the hyperparameters move as they do in `fit`.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from ..._base.checks import DomainError
from ..._base.types import Array
from ...families.full import Gaussian
from ...families.gaussian import GaussianFamily
from ...problems.likelihoods import Likelihood
from ...problems.prior import Prior
from ...rule.converge import converge
from ...rule.iterate import Iterate, as_gaussian
from ..solve.hyperparameters import Hyperparameters, differences, expected_loss
from ..solve.marginals import Marginals
from ..solve.problem import Problem, Solution
from ..solve.shapes import best_strength
from ..solve.solver import EXACT
from ..solve.starts import MANY_ROWS, linear_start, with_noise
from .site import Site

_TOLERANCE = 2e-7  # nats that one more round would gain
_LOCAL_STEPS, _CLOSER = 20, 0.05  # The cavity is about to change, so more would be wasted.
_SETTLED = 1.0  # nats: sites that still move q further would mislead the choice of δ
_SHORTEST = 1 / 16  # Below this ρ a round stands, even if the bound fell.


class Reply(NamedTuple):
    """What a shard sends back."""

    site: Site  # without its constant
    loss: float  # Σ w E[ℓ] under q
    gradient: Array  # of the loss under the shard's own fit, in the log dispersions
    hessian: Array


class _State(NamedTuple):
    sites: list[Site]
    x: Array  # the hyperparameters

    def product(self, space: Hyperparameters) -> Site:
        return sum(self.sites, Site.of_gaussian(space.at(self.x).prior))


Ask = Callable[[GaussianFamily, list[Prior | None], Likelihood, bool], list[Reply]]


@np.errstate(all="ignore")  # A trial step may overflow; it is then rejected.
def refit_shard(problem: Problem, q: GaussianFamily, cavity: Prior | None, first: bool) -> Reply:
    """A shard's part in a round. Without a cavity, it takes its site under q itself."""
    problem = problem._replace(prior=cavity or Prior(q.mean, q.precision))
    marginals, risk = Marginals.of(problem), problem.loss
    now = linear_start(problem, marginals).narrowed() if first else Iterate(q, risk, marginals)
    loss = np.inf if first else marginals.value(q, risk)
    if cavity is not None:
        enough = 5e-3 if first else max(_CLOSER**2 * now.distance, 5e-11)
        now, _ = converge(now, EXACT._replace(tolerance=enough, steps=_LOCAL_STEPS))
    g, G, _ = marginals.moments(now.q, risk)
    return Reply(Site(0.0, G @ now.q.mean - g, G), loss, *differences(problem, now, expected_loss))


@np.errstate(all="ignore")
def run_rounds(problem: Problem, ask: Ask, shards: int, tick: Callable[[], object]) -> Solution:
    """`ask` runs `refit_shard` on each shard."""
    if problem.likelihood.in_units_of_y:
        problem = problem._replace(likelihood=with_noise(problem, 2 / 3))
    space, d = Hyperparameters(problem), problem.model.n_params
    state = kept = aim = _State([Site(0, np.zeros(d), np.zeros((d, d)))] * shards, space.start)
    history: list[float] = []
    rho, is_local, top = 1.0, True, -np.inf
    for _ in range(problem.steps or 1):
        product, now = state.product(space), space.at(state.x)
        q = product.best(Gaussian)[0]
        cavities = [_cavity(product - site) if is_local else None for site in state.sites]
        if not history and now.likelihood.n_classes and problem.weights.sum() > MANY_ROWS * d:
            # A large shard of one class would run far off alone. Take Newton's step from 0.
            point = type(q)(np.zeros(d), precision=1e6 * (q.precision + np.eye(d)))
            replies = ask(point, [None] * shards, now.likelihood, False)
        else:
            replies = ask(q, cavities, now.likelihood, not history)
        sites, losses, gradients, hessians = zip(*replies, strict=True)
        bound = -sum(losses) - q.kl(as_gaussian(now.prior, d))
        height = bound + space.log_density(state.x)
        tick()
        # All shards correct the same error at once, so together they can overshoot.
        if len(history) > 1 and height < top - 1e-9 * abs(bound) and rho > _SHORTEST:
            if is_local:  # Go back. Sites under q itself make the rule's own step, which is uphill.
                state, is_local = kept, False
                continue
            rho /= 2
        else:
            rho, kept, top = min(1.0, 2 * rho), state, height
            history.append(bound)
            best = space.ended(state.x, q, False, bound, space.at_limits(state.x))
            move = space.newton(state.x, q, np.sum(gradients, 0), np.sum(hessians, 0))
            x = np.where(np.arange(len(state.x)) < len(problem.learned), move.step, 0) + state.x
            aim = _State(list(sites), np.clip(x, space.low, space.high))
            with suppress(DomainError):
                if aim.product(space).best(Gaussian)[0].kl(q) < _SETTLED:
                    aim = _best_prior(aim, space)
                gain = move.gain + aim.product(space).best(Gaussian)[0].kl(q)
                if gain < _TOLERANCE and len(history) > 1:
                    best = best._replace(converged=True)
                    break
        while _cavity((state := _between(kept, aim, rho)).product(space)) is None and rho > 0:
            rho /= 2
    return best._replace(history=np.array(history[1:]))  # The first q was only the prior.


def _cavity(site: Site) -> Prior | None:
    """None if it is no distribution, as can happen where the loss curves downward."""
    with suppress(DomainError):
        return Prior(site.normalised()[0].mean, site.matrix)
    return None


def _between(old: _State, new: _State, rho: float) -> _State:
    if rho == 1:
        return new
    sites = [a + (b - a) * rho for a, b in zip(old.sites, new.sites, strict=True)]
    return _State(sites, old.x + rho * (new.x - old.x))


def _best_prior(state: _State, space: Hyperparameters) -> _State:
    if space.prior is None:
        return state
    total = sum(state.sites[1:], state.sites[0])
    log = best_strength(total, space.prior, state.x[-1], space.low[-1], space.high[-1])[0]
    return state._replace(x=np.append(state.x[:-1], log))
