"""Where a fit begins. A start saves steps, and for a linear model it changes nothing else."""

from contextlib import suppress

import numpy as np

from ..._base.checks import DomainError
from ..._base.types import Array
from ...problems.likelihoods import Likelihood, Squared
from ...problems.loss import Loss
from ...problems.mlp import MLP
from ...rule.converge import converge
from ...rule.iterate import Iterate, factorise
from ...rule.mode import Mode, descend
from ...rule.stopping import Limits
from .marginals import AtTheMean, Block, Marginals, thinned
from .problem import Problem, under

MANY_ROWS = 50  # rows for each parameter, from which the mode is near the best mean


def linear_start(problem: Problem, marginals: Marginals) -> Iterate:
    """Outputs near one level, with the curvature that they have there; with many rows, the mode."""
    risk, size, n, blocks = problem.loss, problem.model.n_params, marginals.n_rows, marginals.blocks
    if problem.start is not None:
        return Iterate(problem.start, risk, marginals)
    if not n:
        S = risk.prior.curvature(size, problem.family.curvature_ndim)
        return Iterate(problem.family(risk.prior.mean, precision=S), risk, marginals)
    is_tall = n >= max(MANY_ROWS * size, 2000) and problem.likelihood.has_bend
    few = thinned(blocks, min(n // max(MANY_ROWS * size // 2, 1000), 32)) if is_tall else blocks
    now = _near_one_level(problem, few)
    for rows in (few, blocks) if is_tall else ():
        # Newton's steps cost far less than the rule's. Stop once one is within q's own spread.
        with suppress(DomainError):
            end, arrived = converge(Mode(now.q, risk, AtTheMean(rows)), Limits(size / 2, 30))
            now = _whole_step(end) if arrived else now
    return Iterate(now.q, risk, marginals)


def _near_one_level(problem: Problem, blocks: list[Block]) -> Iterate:
    """Least squares on a constant, where each row weighs as much as the loss curves there."""
    likelihood, zero = problem.likelihood, np.zeros(problem.model.n_params)
    level, weighted = likelihood.first_guess(problem.y, problem.weights)[0], []
    for design, offset, y, w in blocks:
        bend = likelihood.expected(np.full(len(w), level), np.zeros(len(w)), y)[2]
        targets = y if likelihood.is_conjugate else np.full(len(w), level)
        weighted.append(Block(design, offset, targets, w * abs(bend).mean()))
    risk = under(problem.loss, Squared())
    return _whole_step(Mode(problem.family(zero, precision=1.0), risk, AtTheMean(weighted)))


def _whole_step(now: Mode) -> Iterate:
    return now.at(now.q.of(now.q.mean + now.direction.newton, factorise(now.direction.G)))


def near_mode(problem: Problem, risk: Loss, rng: np.random.Generator, networks: int) -> Array:
    """The best of a few short descents.

    They leave from that many usual starts of a network, and otherwise from four of growing size.
    """
    model, mean = problem.model, risk.prior.mean
    if isinstance(model, MLP) and model.has_hidden_units:
        starts: list[Array] = [mean + model.init(rng, hidden_biases=True) for _ in range(networks)]
    else:
        starts = [model.init(rng), *(mean + s * model.init(rng) for s in (1, 3, 10))]
    ends: list[Array] = []
    for theta in starts:
        while not np.isfinite(risk.values(theta[None])[0]) and theta.any():
            theta = theta / 16
        ends.append(descend(risk, theta, np.ones(theta.size), 300, 1e-5))
    return ends[np.nan_to_num(risk.values(np.array(ends)), nan=np.inf).argmin()]


def with_noise(problem: Problem, share: float) -> Likelihood:
    """The likelihood whose learned noise is a share of y's whole spread.

    Start a network with little, or it may settle for calling all of y noise.
    """
    if not problem.learned or problem.earlier:
        return problem.likelihood
    guess = problem.likelihood.first_guess(problem.y, problem.weights)[1]
    powers = guess.dispersion_powers
    little = {k: guess.dispersion[k] * share ** powers.get(k, 0) for k in problem.learned}
    return problem.likelihood.with_dispersion(**little)
