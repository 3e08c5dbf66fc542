"""The twin of `rl.dqn.Learner.episode`."""

from functools import partial
from typing import NamedTuple, cast

import numpy as np

from .._base.types import Array, Function, Indices
from ..problems.activations import ReLU
from ..rl import agents, cartpole
from ..rl.dqn import Learner
from . import network, noisy_layers
from .arrays import aligned, borrowed
from .batches import padded
from .cache import jitable, kernel
from .network import A, D, Z, top_row
from .noise import uniform
from .noisy_layers import CONSTANTS, STD, M, S, updating
from .stepping import Numbers

_STATE, _NEXT, _ACTION, _ALIVE = 0, 4, 8, 9  # columns of the replay buffer
_near_rest, _has_fallen = jitable(cartpole.near_rest), jitable(cartpole.has_fallen)
_push = jitable(cartpole.push, inline=False)


class Settings(NamedTuple):
    rho: float
    discount: float
    n_examples: float
    prior_precision: float
    perturbation: float
    n_samples: int
    target_period: int
    time_limit: int


class Twin:
    """Called as `Learner.episode`. Between calls it keeps only constants and room to work in."""

    def __init__(self, learner: Learner) -> None:
        self.learner, given, agent = learner, learner.settings, learner.agent
        optimisers, sizes = (agent.plain_optimiser, agent.noisy_optimiser), learner.network.sizes
        parts = agent, agent.plain_optimiser, learner.plain, agent.noisy_optimiser, learner.noisy
        numbers = Settings(
            float(given.rho), float(given.discount), agent.n_examples, agent.prior_precision,
            agents.PERTURBATION, agent.n_samples, given.target_period, cartpole.TIME_LIMIT,
        )  # fmt: skip
        # Update t reads plane t % 2 and writes the other, so a failure spoils nothing. The third
        # plane holds the sums of the derivatives, and the fourth a draw's noise.
        self.planes = [aligned(4, 4, len(state.mean)) for state in (learner.plain, learner.noisy)]
        self.vectors, size = aligned(3, learner.network.n_params), given.batch_size
        self.play = partial(
            kernel(_playing, *map(type, parts), same_types=True), numbers,
            *(tuple(getattr(each, name, 0.0) for name in CONSTANTS) for each in optimisers),
            network.layout(sizes), *self.planes, self.vectors, network.workspace(sizes, 1),
            network.workspace(sizes, padded(size)), np.zeros(size, np.intp), np.zeros(size + 4),
        )  # fmt: skip

    def __call__(self) -> int:
        learner = self.learner
        states = cast(list[tuple], [learner.plain, learner.noisy])
        for planes, state in zip(self.planes, states, strict=True):
            planes[learner.updates % 2, : len(state) - 1], planes[2] = state[1:], 0.0
        self.vectors[1], counts = learner.target, np.array([learner.buffer.count, learner.updates])
        position = np.uint64(learner.stream.position)
        length, learner.stream.position = self.play(position, counts, learner.buffer.rows)
        learner.buffer.count, t = counts.tolist()
        learner.updates, learner.target = t, self.vectors[1].copy()
        learner.plain, learner.noisy = (
            cast(Function, type(state))(t, *planes[t % 2, : len(state) - 1].copy())
            for planes, state in zip(self.planes, states, strict=True)
        )
        if not length:
            raise learner.diverged()
        return int(length)


@jitable
def _load(buffer: Array, rows: Indices, column: int, work: Array) -> None:
    for j in range(len(rows)):
        for i in range(4):
            work[A, i, j] = buffer[rows[j], column + i]


def _playing(agent: type, *optimisers: type) -> Function:
    """`optimisers` are the plain layer's and its state's type, then the noisy layers'."""
    forward, backward = network.forward_pass(ReLU, True), network.backward_pass(ReLU, True)
    sum_products = network.product_sums(True)
    draw_weights, add_derivatives = noisy_layers.drawing(agent), noisy_layers.adding(agent)
    update_plain, update_noisy = updating(*optimisers[:2]), updating(*optimisers[2:])
    needs_std = agent in (agents.VadamNoisyNet, agents.NaturalNoisyNet)

    def play(
        c: Settings, for_plain: Numbers, for_noisy: Numbers, layers: Indices, plain: Array,
        noisy: Array, vectors: Array, one: Array, work: Array, rows: Indices, spare: Array,
        position: np.uint64, counts: Indices, buffer: Array,
    ) -> tuple[int, np.uint64]:  # fmt: skip
        """Return the episode's length, or 0 if an update failed, and the stream's position."""
        buffer, vectors = borrowed(buffer), borrowed(vectors)
        plain, noisy, one, work = borrowed(plain), borrowed(noisy), borrowed(one), borrowed(work)
        theta, target, g, state, y = vectors[0], vectors[1], vectors[2], spare[:4], spare[4:]
        split, top, size = layers[1, 2], top_row(layers), len(rows)
        plain_sums, noisy_sums, draw = plain[2, :2], noisy[2, :2], noisy[3]
        for i in range(4):
            state[i] = _near_rest(uniform(position, i))  # type: ignore[arg-type]
        position += np.uint64(4)

        for length in range(1, c.time_limit + 1):
            t, now = counts[1], counts[1] % 2
            if needs_std:
                for i in range(draw.shape[1]):
                    draw[STD, i] = 1.0 / np.sqrt(noisy[now, S, i])
            for i in range(split):
                theta[i] = plain[now, M, i]
            w = theta[split:]
            position = draw_weights(position, layers, noisy[now], c.perturbation, draw, w)
            for i in range(4):
                one[A, i, 0] = state[i]
            forward(layers, theta, one)
            action = 1 if one[Z, top + 1, 0] > one[Z, top, 0] else 0
            after, row = _push(state, action), buffer[counts[0] % len(buffer)]
            fell = _has_fallen(after)
            for i in range(4):
                row[_STATE + i], row[_NEXT + i], state[i] = state[i], after[i], after[i]
            row[_ACTION], row[_ALIVE] = action, 0.0 if fell else 1.0
            counts[0] += 1

            if counts[0] >= size:
                if c.target_period == 0 or t % c.target_period == 0:
                    for i in range(len(theta)):
                        target[i] = theta[i]
                for j in range(size):
                    rows[j] = int(uniform(position, j) * min(counts[0], len(buffer)))
                position += np.uint64(size)
                _load(buffer, rows, _NEXT, work)
                forward(layers, target, work)
                for j in range(size):
                    best = max(work[Z, top, j], work[Z, top + 1, j])
                    y[j] = 1.0 + c.discount * buffer[rows[j], _ALIVE] * best
                _load(buffer, rows, _STATE, work)
                for k in range(c.n_samples):
                    if k:
                        position = draw_weights(
                            position, layers, noisy[now], c.perturbation, draw, w
                        )
                    forward(layers, theta, work)
                    for j in range(size):  # The spare columns' slopes stay at zero.
                        taken = top + int(buffer[rows[j], _ACTION])
                        work[D, top, j] = work[D, top + 1, j] = 0.0
                        work[D, taken, j] = 2.0 * c.n_examples / size * (work[Z, taken, j] - y[j])
                    backward(layers, theta, work, D)
                    sum_products(layers, work, A, D, g)
                    for i in range(split):
                        plain_sums[0, i] += g[i]
                        plain_sums[1, i] += g[i] * g[i]
                    add_derivatives(noisy[now], draw, g[split:], noisy_sums)
                numbers = float(t), c.rho, c.prior_precision, 1.0 / c.n_samples
                if not (
                    update_plain(for_plain, numbers, plain[now], plain_sums, plain[1 - now])
                    and update_noisy(for_noisy, numbers, noisy[now], noisy_sums, noisy[1 - now])
                ):
                    return 0, position
                counts[1] += 1
            if fell:
                return length, position
        return c.time_limit, position

    return play
