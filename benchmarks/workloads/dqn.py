"""NoisyNet on CartPole: a step of the game, then an update by Adam or by VAdam with 7 samples.

Given our random numbers, each peer must play episodes of exactly our lengths. When timed it draws
its own in bulk from NumPy, which is faster than `jax.random`. We play only whole episodes, so we
take a few more steps than we are credited with.
"""

from collections import deque
from functools import partial
from itertools import accumulate, chain, count, islice

import numpy as np

from blr_ref import rl
from blr_ref._base.noise import Stream

from . import Race, dqn_jax, dqn_torch
from .dqn_jax import BATCH, NOISY, PLAIN

CHECKED_EPISODES = 12


def ours(agent, steps):
    returns = rl.train(rl.Settings(agent), episodes=steps, rng=0)
    return next(total for total in accumulate(returns) if total >= steps)


def first_parameters(rng):
    """The plain layer's weights, then the noisy layers' μ, then their σ."""
    scale = np.repeat([4**-0.5, 24**-0.5], [PLAIN, NOISY])
    return np.concatenate([scale * rng.uniform(-1, 1, PLAIN + NOISY), 0.5 * scale[PLAIN:]])


def draw(agent, steps, rng):
    """For each step: a state to restart from, uniforms that pick the minibatch, and for each
    sample the factors of the noise and VAdam's perturbation of (μ, σ)."""
    samples, shaken = (7, 2 * NOISY) if agent == "vadam" else (1, 0)
    return (
        rng.uniform(-0.05, 0.05, (steps, 4)),
        rng.random((steps, BATCH)),
        rng.standard_normal((steps, samples, 74)),
        rng.standard_normal((steps, samples, shaken)),
    )


def check(agent, peer):
    """`peer` maps the first parameters and the draws to whether each step ends an episode."""
    returns = rl.train(rl.Settings(agent), episodes=1000, rng=0)  # long, so it runs compiled
    ends = np.cumsum(list(islice(returns, CHECKED_EPISODES)))
    rng = np.random.default_rng(0)
    start, stream = first_parameters(rng), Stream(rng)
    draws = draw(agent, ends[-1], rng)
    for t, (fresh, uniforms, factors, shakes) in enumerate(zip(*draws, strict=True)):
        if t == 0 or t in ends:  # Overwrite the draws with ours, in the order that we take them.
            fresh[:] = 0.1 * stream.uniform(4) - 0.05
        learning = t >= BATCH - 1
        for k in range(len(factors) if learning else 1):
            for normals in factors[k, :48], factors[k, 48:], shakes[k]:
                normals[:] = stream.normal(len(normals))
            if learning and k == 0:
                uniforms[:] = stream.uniform(BATCH)
    np.testing.assert_array_equal(np.flatnonzero(peer(start, draws)) + 1, ends)


def against_scan(agent, steps):
    play, rng = partial(dqn_jax.play, agent), np.random.default_rng(0)
    check(agent, play)

    def peer():
        return play(first_parameters(rng), draw(agent, steps, rng)).block_until_ready()

    return partial(ours, agent, steps), peer


def against_torch(agent, steps, peer_steps):
    """The peer is slow, so each call continues one run: its set-up is not timed."""
    play, rng = partial(dqn_torch.play, agent), np.random.default_rng(0)
    check(agent, lambda start, draws: list(play(start, zip(*draws, strict=True))))
    blocks = (zip(*draw(agent, peer_steps, rng), strict=True) for _ in count())
    run = play(first_parameters(rng), chain.from_iterable(blocks))
    return partial(ours, agent, steps), lambda: deque(islice(run, peer_steps), maxlen=0)


def races(label, steps, few):
    name, agent = f"NoisyNet, {label}", label.lower()
    scanned, eager = partial(against_scan, agent, steps), partial(against_torch, agent, steps, few)
    yield Race(name, "lax.scan", scanned, (steps, steps), "step")
    yield Race(name, "PyTorch, Gymnasium", eager, (steps, few), "step")


RACES = [*races("Adam", 8000, 200), *races("VAdam", 1000, 60)]
