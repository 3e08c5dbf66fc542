"""One episode of deep Q-learning, with an update after every step.

    ℓ = (N/B) Σ (Q(s, a) − y)²,    y = 1 + γ max Q(s′, ·), or just 1 if the pole fell

N weighs the mean TD loss against prior and entropy. One draw of the weights picks the action,
gives the targets y and takes the first gradient. The noise is drawn afresh after every gradient.
"""

from typing import Any, NamedTuple

import numpy as np

from .._kernels.jit import formula
from .._kernels.loops import copy, set_all
from .._kernels.noise import Stream
from .._types import Array, Indices
from ..algorithms._loop import (
    AVERAGE,
    GRADIENT,
    MEAN,
    PRECISION,
    THETA,
    Method,
    Rates,
    accumulate,
    advance,
)
from ..models._backprop import ACTIVATIONS, Activation, backward, forward, sum_gradients
from . import _replay
from ._noisy import EPSILON, PARAMETERS, SPREAD, Agent
from .cartpole import _TIME_LIMIT, _push, _reset

RELU = ACTIVATIONS["relu"]


class Block(NamedTuple):
    """Parameters under one optimiser."""

    states: Array  # this step's and the next's
    scratch: Array  # one sample's four rows, the two averages, and the prior precision


@formula
def draw_weights(
    agent: Agent, stream: Stream, layout: Indices, state: Array, draw: Array, theta: Array
) -> None:
    noisy = theta[layout[1, 2] :]
    agent.noise(stream, layout[1:], draw[PARAMETERS], draw[EPSILON, : len(noisy)])
    agent.weights(stream, state, draw, noisy)


@formula
def best_action(relu: Activation, layout: Indices, theta: Array, state: Array, A: Array) -> int:
    for i in range(4):
        A[0, i, 0] = state[i]
    forward(relu, layout, theta, A)
    return 1 if A[len(layout), 1, 0] > A[len(layout), 0, 0] else 0


@formula
def td_targets(
    relu: Activation, layout: Indices, theta: Array, batch: Any, discount: float, y: Array
) -> None:
    buffer, rows, A, _ = batch
    _replay.load(buffer, rows, _replay.NEXT, A)
    forward(relu, layout, theta, A)
    Q = A[len(layout)]
    for j in range(len(rows)):
        y[j] = 1.0 + discount * buffer[rows[j], _replay.ALIVE] * max(Q[0, j], Q[1, j])


@formula
def td_gradient(
    relu: Activation, layout: Indices, theta: Array, batch: Any, y: Array, n: float, g: Array
) -> None:
    """The gradient of ℓ, with the batch's states already loaded."""
    buffer, rows, A, D = batch
    forward(relu, layout, theta, A)
    Q, slopes = A[len(layout)], D[len(layout), :2]
    set_all(slopes, 0.0)
    for j in range(len(rows)):
        action = int(buffer[rows[j], _replay.ACTION])
        slopes[action, j] = 2.0 * n / len(rows) * (Q[action, j] - y[j])
    backward(relu, layout, theta, A, D)
    sum_gradients(layout, A, D, g)


@formula
def _add_sample(method: Method, block: Block, now: int, weight: float) -> None:
    precision = block.states[now, PRECISION]
    accumulate(
        method, weight, 1.0, precision, block.scratch[:AVERAGE], block.scratch[AVERAGE:THETA]
    )


@formula
def _update(method: Method, block: Block, now: int, rates: Rates) -> bool:
    states, average = block.states, block.scratch[AVERAGE:THETA]
    valid = advance(method, states[now], average, block.scratch[-1], rates, states[1 - now])
    set_all(average, 0.0)
    return valid


@formula
def run_episode(
    agent: Agent,
    relu: Activation,
    layout: Indices,
    arrays: Any,
    counts: Indices,
    stream: Stream,
    settings: tuple[float, float, float, int],
) -> int:
    """Play and learn until the episode ends. Return its length, or 0 if an update failed.

    `counts` holds the transitions stored and the updates made so far.
    """
    rho, discount, n, target_period = settings
    first, noisy = Block(arrays[0], arrays[1]), Block(arrays[2], arrays[3])
    draw, vectors, y, positions, A_one, batch = arrays[4:]
    theta, target, g = vectors[0], vectors[1], vectors[2]
    state, after, split = positions[0], positions[1], layout[1, 2]
    buffer, rows, A, _ = batch
    _reset(stream, after)
    for length in range(1, _TIME_LIMIT + 1):
        t, now = counts[1], counts[1] % 2
        copy(theta[:split], first.states[now, MEAN])
        agent.spread(noisy.states[now], draw[SPREAD])
        draw_weights(agent, stream, layout, noisy.states[now], draw, theta)

        copy(state, after)
        action = best_action(relu, layout, theta, state, A_one)
        fell = _push(after, action)  # Running out of time is no fall, so its target bootstraps.
        _replay.store(buffer, counts[0], state, action, after, fell)
        counts[0] += 1

        if counts[0] >= len(rows):
            if target_period and t % target_period == 0:
                copy(target, theta)
            _replay.choose(stream, buffer, counts[0], rows)
            td_targets(relu, layout, target if target_period else theta, batch, discount, y)
            _replay.load(buffer, rows, _replay.STATE, A)
            for sample in range(agent.n_samples):
                if sample:
                    draw_weights(agent, stream, layout, noisy.states[now], draw, theta)
                td_gradient(relu, layout, theta, batch, y, n, g)
                copy(first.scratch[GRADIENT], g[:split])
                agent.pull_back(g[split:], noisy.states[now], draw, noisy.scratch)
                _add_sample(agent.first_layer, first, now, 1.0 / agent.n_samples)
                _add_sample(agent.noisy_layers, noisy, now, 1.0 / agent.n_samples)
            rates = Rates(rho, t + 1.0, 0.9, 0.999, 1e-8, n, np.inf)
            if not (
                _update(agent.first_layer, first, now, rates)
                and _update(agent.noisy_layers, noisy, now, rates)
            ):
                return 0
            counts[1] += 1
        if fell:
            return length
    return _TIME_LIMIT
