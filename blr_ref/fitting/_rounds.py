"""Partitioned variational inference (Ashman et al. 2022): rounds of merging.

    λ = λ₀ + Σ ηₖ,    ηₖ = −∇_μ E[ℓₖ] under shard k's own fit, whose prior is the cavity λ − ηₖ

At rest each shard's fit is q, so this is the rule's fixed point for all of the rows. Between
rounds, learned dispersions take a Newton step on the bound, and a learned δ is set to its best.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from .._base.checks import DomainError
from .._base.types import Array
from ..families.gaussian import GaussianFamily
from ..problems.likelihoods import Likelihood
from ..problems.prior import Prior
from ._exact import MANY_ROWS, climb, first_point
from ._hyperparameters import highest
from ._objective import Objective
from ._problem import Problem, Solution
from ._sites import Site

_TOLERANCE = 2e-7  # nats that one more round would gain
_LOCAL_STEPS, _CLOSER = 20, 0.05  # The cavity is about to change, so more would be wasted.
_NUDGE = 1e-3  # of a dispersion's logarithm, for differences
_SHORTEST = 1 / 16  # Below this ρ a round stands, even if the bound fell.


class Reply(NamedTuple):
    """What a shard sends back."""

    site: Site  # without its constant
    misfit: float  # Σ w E[ℓ] under q
    slopes: Array  # of the misfit under the shard's own fit, in the log dispersions
    bends: Array


class _State(NamedTuple):
    sites: list[Site]
    prior: Prior
    logs: Array  # of the learned dispersions

    @property
    def product(self) -> Site:
        return sum(self.sites, Site.of_gaussian(self.prior))


Ask = Callable[[GaussianFamily, list[Prior | None], Likelihood, bool], list[Reply]]


@np.errstate(all="ignore")  # A trial step may overflow; it is then rejected.
def refit(problem: Problem, q: GaussianFamily, cavity: Prior | None, first: bool) -> Reply:
    """A shard's part in a round. Without a cavity, it takes its site under q itself."""
    prior = cavity or Prior(q.mean, q.precision)
    objective = Objective.of(problem._replace(prior=prior))
    if first:
        level, _ = problem.likelihood.first_guess(problem.y, problem.weights)
        point, misfit = first_point(objective, "full", level), np.inf
    else:
        misfit = (point := objective.at(q)).misfit
    enough = 0.1 if first else max(_CLOSER * point.gap, 1e-5)
    for _ in range(0 if cavity is None else _LOCAL_STEPS):
        if point.gap > enough:
            point, _ = climb(objective, point, 1, lambda point: None)
    m, G = point.q.mean, point.G - prior.precision
    site = Site(0.0, G @ m - (point.g - prior.gradient(m)), G)
    return Reply(site, misfit, *_differences(objective, point.q, problem.learned))


def _differences(objective: Objective, q: GaussianFamily, names: tuple[str, ...]) -> list[Array]:
    """The misfit's gradient and Hessian in the logarithms of these dispersions."""
    n, likelihood = len(names), objective.likelihood
    if not names:
        return [np.zeros(0), np.zeros((0, 0))]
    logs, f = np.log([likelihood.dispersion[name] for name in names]), np.zeros((3,) * n)
    for block in objective.blocks:
        m, v = block.marginals(q)
        for at in np.ndindex(f.shape):
            nudged = _with(likelihood, names, logs + _NUDGE * (np.array(at) - 1))
            f[at] += block.w @ nudged.expected(m, v, block.y)[0]
    slopes = np.reshape(np.gradient(f, _NUDGE, edge_order=2), (n, *f.shape))
    bends = np.reshape([np.gradient(slope, _NUDGE) for slope in slopes], (n, n, -1))
    return [slopes.reshape(n, -1)[:, f.size // 2], bends[..., f.size // 2]]


def _with(likelihood: Likelihood, names: tuple[str, ...], logs: Array) -> Likelihood:
    return likelihood.with_dispersion(**dict(zip(names, np.exp(logs).tolist(), strict=True)))


def solve(problem: Problem, ask: Ask, shards: int, spread: float) -> Solution:
    """Run the rounds. `ask` runs `refit` on each shard, and `spread` is that of y."""
    names, likelihood, d = problem.learned, problem.likelihood, problem.model.n_params
    units = np.log(spread) * np.array([likelihood.dispersion_powers[name] for name in names])
    low, high = np.log([likelihood.dispersion_bounds[n] for n in names]).reshape(-1, 2).T + units
    logs = np.log([likelihood.dispersion[name] for name in names]) + units
    state = kept = aim = _State(
        [Site(0, np.zeros(d), np.zeros((d, d)))] * shards, problem.prior, logs
    )
    history: list[float] = []
    rho, is_flat, is_local = 1.0, False, True
    for _ in range(problem.steps or 1):
        product = state.product
        q, fitted = product.best("full")[0], _with(likelihood, names, state.logs)
        cavities = [_cavity(product - site) if is_local else None for site in state.sites]
        if not history and likelihood.n_classes and problem.weights.sum() > MANY_ROWS * d:
            # A large shard of one class would run far off alone. Take Newton's step from 0.
            point = type(q)(np.zeros(d), precision=1e6 * (q.precision + np.eye(d)))
            replies = ask(point, [None] * shards, fitted, False)
        else:
            replies = ask(q, cavities, fitted, not history)
        sites, misfits, slopes, bends = zip(*replies, strict=True)
        bound = -sum(misfits) - q.kl(Site.of_gaussian(state.prior).best("full")[0])
        problem.tick()
        # All shards correct the same error at once, so together they can overshoot.
        if len(history) > 1 and bound < history[-1] - 1e-9 * abs(bound) and rho > _SHORTEST:
            if is_local:  # Go back. Sites under q itself make the rule's own step, which is uphill.
                state, is_local = kept, False
                continue
            rho /= 2
        else:
            rho, kept = min(1.0, 2 * rho), state
            history.append(bound)
            ends = (state.logs <= low, state.logs >= high)
            stuck = [name for name, *at in zip(names, *ends, strict=True) if any(at)]
            stuck += ["prior_precision"] * is_flat
            best = Solution(q, np.zeros(0), False, state.prior, fitted, tuple(stuck))
            move, gain = _newton(np.sum(slopes, 0), np.sum(bends, 0), *ends)
            aim = _State(list(sites), state.prior, np.clip(state.logs + move, low, high))
            with suppress(DomainError):
                if problem.auto is not None:
                    aim, is_flat = _best_prior(aim, problem)
                if gain + aim.product.best("full")[0].kl(q) < _TOLERANCE and len(history) > 1:
                    best = best._replace(converged=True)
                    break
        while _cavity((state := _between(kept, aim, rho)).product) is None and rho > 0:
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
    precision = old.prior.precision + rho * (new.prior.precision - old.prior.precision)
    return _State(sites, Prior(old.prior.mean, precision), old.logs + rho * (new.logs - old.logs))


def _newton(slopes: Array, bends: Array, at_low: Array, at_high: Array) -> tuple[Array, float]:
    """A step downhill of at most 2, for what no limit holds back, and the gain that it promises."""
    free = ~np.where(slopes > 0, at_low, at_high)
    values, vectors = np.linalg.eigh(bends[free][:, free])
    move, along = np.zeros(len(slopes)), slopes[free] @ vectors
    move[free] = -vectors @ (along / np.maximum(abs(values), abs(along) / 2 + 1e-12))
    return move, float(-slopes @ move / 2)


def _best_prior(state: _State, problem: Problem) -> tuple[_State, bool]:
    """The δ of highest evidence, were the sites the likelihood, and whether it is no peak."""
    total, auto = sum(state.sites[1:], state.sites[0]), np.asarray(problem.auto)

    def prior(log: float) -> Prior:
        return Prior(state.prior.mean, np.where(auto, np.exp(log), state.prior.precision))

    def evidence(log: float) -> float:
        with suppress(DomainError):
            return (total + Site.of_gaussian(prior(log))).normalised()[1]
        return -np.inf

    top = np.log(abs(total.matrix.diagonal()[auto]).max() or 1.0)
    log, _, is_flat = highest(np.vectorize(evidence), top - 50, top + 25, 1.0)
    return state._replace(prior=prior(log)), is_flat
