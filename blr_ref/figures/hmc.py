"""Hamiltonian Monte Carlo for p(θ) ∝ exp(−ℓ(θ)): a reference that shares nothing with the rule.

Each iteration draws a momentum r ~ N(0, I), follows ℓ(θ) + ‖r‖²/2 by leapfrog steps, and accepts
the end with probability min(1, exp(−change in that energy)). All chains move together.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from blr_ref._base.types import Array, Function

_Loss = Callable[[Array], tuple[Array, Array]]
_TARGET_ACCEPTANCE = 0.8


class Chains(NamedTuple):
    """Draws indexed by iteration, chain and parameter, and the mean chance of acceptance."""

    draws: Array
    acceptance: float


@np.errstate(over="ignore", invalid="ignore")  # A trajectory that blows up is rejected.
def sample(
    loss: _Loss,
    starts: Array,
    *,
    warmup: int,
    draws: int,
    leaps: int,
    rng: np.random.Generator,
) -> Chains:
    """Run a chain from each row of `starts`. `loss` gives ℓ and ∇ℓ by row.

    Each chain tunes its step size during the warm-up, which is discarded, and then keeps it.
    """
    theta, step, kept, chances = starts, np.full((len(starts), 1), 0.01), [], []
    for t in range(warmup + draws):
        size = step * rng.uniform(0.5, 1.5, step.shape)  # A fixed length could loop back.
        momentum = rng.standard_normal(theta.shape)
        end, end_momentum = leapfrog(theta, momentum, velocity, lambda x: -loss(x)[1], size, leaps)
        drop = loss(theta)[0] - loss(end)[0] + np.sum(momentum**2 - end_momentum**2, axis=1) / 2
        chance = np.where(np.isfinite(drop), np.exp(np.minimum(drop, 0)), 0.0)[:, None]
        theta = np.where(rng.random(chance.shape) < chance, end, theta)
        if t < warmup:
            step = step * np.exp((chance - _TARGET_ACCEPTANCE) / np.sqrt(1 + t / 4))
        else:
            kept.append(theta)
            chances.append(chance)
    return Chains(np.array(kept), float(np.mean(chances)))


def leapfrog(
    x: Array, y: Array, dx: Function, dy: Function, size: Array, leaps: int
) -> tuple[Array, Array]:
    """Follow x′ = dx(y) and y′ = dy(x) in turns, which can be reversed and keep volumes.

    One of x and y is the position and the other the momentum. x takes the two half steps.
    """
    x = x + size / 2 * (rate := dx(y))
    for _ in range(leaps):
        y = y + size * dy(x)
        x = x + size * (rate := dx(y))
    return x - size / 2 * rate, y


def velocity(momentum: Array) -> Array:
    return momentum  # The mass is 1.


def split_r_hat(draws: Array) -> Array:
    """Return √(total variance / variance within half-chains), which is near 1 once chains mix.

    The first two axes of `draws` are iteration and chain.
    """
    n = len(draws) // 2
    halves = np.concatenate([draws[:n], draws[-n:]], axis=1)
    within = halves.var(axis=0, ddof=1).mean(axis=0)
    between = halves.mean(axis=0).var(axis=0, ddof=1)
    return np.sqrt((n - 1) / n + between / within)
