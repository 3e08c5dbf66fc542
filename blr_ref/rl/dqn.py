"""Train a NoisyNet agent. `_episode` has the loop, and `_noisy` the agents."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import _checks
from .._kernels.jit import compiled
from .._kernels.noise import new_stream
from .._types import Array, Function, Seed
from ..algorithms._loop import MEAN, PRECISION
from ..models.mlp import MLP
from . import _replay
from ._episode import RELU, run_episode
from ._noisy import AGENTS, OBJECTIVES
from .cartpole import _TIME_LIMIT


@dataclass(frozen=True)
class Settings:
    """A DQN agent with one plain layer and two noisy ones. The defaults are the report's.

    Attributes
    ----------
    agent : str
        - "adam": NoisyNet, with factorised noise and Adam on (μ, σ).
        - "vadam": the same under the report's VAdam, with 7 samples a step.
        - "natural": independent noise, and the rule on each noisy weight's mean and variance,
          in IVON's form: a positive step, with the same two averaging rates as the other agents.
          The plain layer has no variance, so it takes Adam's steps.
        - "adam_independent": the noise and objective of "natural", under Adam on (μ, σ).
    rho : float
        The learning rate.
    discount, batch_size, capacity, width
        γ, the transitions in an update and in the replay buffer, and the units of a hidden layer.
    sigma0 : float
        σ starts at sigma0/√(the layer's inputs).
    target_period : int
        Take the targets from weights frozen for so many updates; 0 for no target network.
    """

    agent: str = "adam"
    rho: float = 0.01
    discount: float = 0.95
    batch_size: int = 30
    capacity: int = 1_000_000
    width: int = 24
    sigma0: float = 0.5
    target_period: int = 0

    def __post_init__(self) -> None:
        _checks.choice("agent", self.agent, AGENTS)
        _checks.positive("rho", self.rho)
        _checks.positive("sigma0", self.sigma0)
        if not 0 <= _checks.number("discount", self.discount) <= 1:
            raise ValueError(f"discount must lie in [0, 1], not {self.discount}.")
        for name, least in (("batch_size", 1), ("capacity", 1), ("width", 1), ("target_period", 0)):
            object.__setattr__(self, name, _checks.count(name, getattr(self, name), least))
        if self.batch_size > self.capacity:
            raise ValueError(f"batch_size exceeds the capacity of {self.capacity}. Lower it.")


def train(settings: Settings, *, episodes: int, rng: Seed = None) -> Iterator[int]:
    """Yield the return of each episode: the steps for which the pole stood, at most 500.

    Raises
    ------
    DomainError
        If an update is not finite. Its `last` holds the network's last good mean weights.

    Examples
    --------
    >>> returns = list(train(Settings("adam"), episodes=100, rng=0))
    >>> sum(returns[-20:]) > 2 * sum(returns[:20])
    True
    """
    _checks.instance("settings", settings, Settings, "an rl.Settings")
    episodes = _checks.count("episodes", episodes, 0)
    learner = _Learner(settings, episodes, _checks.generator(rng))
    return (learner.episode(compiled) for _ in range(episodes))


class _Learner:
    """The arrays that `run_episode` works in."""

    def __init__(self, settings: Settings, episodes: int, rng: np.random.Generator) -> None:
        self.settings, self.agent = settings, AGENTS[settings.agent]
        self.n_examples, self.prior_precision = OBJECTIVES[settings.agent]
        self.model = model = MLP([4, settings.width, settings.width, 2], activation="relu")
        inputs, _, starts, stops = model._layout.T
        scale = np.repeat(inputs**-0.5, stops - starts)  # 1/√(its layer's inputs), for each weight
        split = stops[0]  # where the plain layer ends and the noisy ones begin
        mu, sigma = scale * rng.uniform(-1, 1, model.n_params), settings.sigma0 * scale[split:]
        self.first = self._block(mu[:split], 1.0)
        if settings.agent == "natural":
            self.noisy = self._block(mu[split:], sigma**-2)
        else:
            self.noisy = self._block(np.concatenate([mu[split:], sigma]), 1.0)

        size = settings.batch_size
        self.buffer = np.zeros((min(settings.capacity, episodes * _TIME_LIMIT), _replay.WIDTH))
        rows, y = np.zeros(size, np.intp), np.zeros(size)  # a minibatch, and its targets
        batch = (self.buffer, rows, *model._workspace(size)[:2])
        self.vectors = np.zeros((3, model.n_params))  # θ, the target network's θ, and ∇ℓ
        draw = np.zeros((3, self.noisy[0].shape[2]))
        positions = np.zeros((2, 4))  # the cart and pole, before and after a push
        A_one = model._workspace(1)[0]  # the activations at one state
        self.arrays = (*self.first, *self.noisy, draw, self.vectors, y, positions, A_one, batch)
        self.counts, self.stream = np.zeros(2, np.intp), new_stream(rng)

    def _block(self, mean: Array, precision: Any) -> tuple[Array, Array]:
        states, scratch = np.zeros((2, 4, mean.size)), np.zeros((7, mean.size))
        states[0, MEAN], states[0, PRECISION] = mean, precision
        scratch[-1] = self.prior_precision
        return states, scratch

    def mean_weights(self) -> Array:
        means = [states[self.counts[1] % 2, MEAN] for states, _ in (self.first, self.noisy)]
        return np.concatenate(means)[: self.model.n_params]

    def episode(self, run: Function) -> int:
        given = self.settings
        numbers = (float(given.rho), float(given.discount), self.n_examples, given.target_period)
        length = run(run_episode, self.agent, RELU)(
            self.model._layout, self.arrays, self.counts, self.stream, numbers
        )
        if not length:
            cause = "the Q-network diverged. Lower rho, or set a target_period."
            raise _checks.failed_at(int(self.counts[1]) + 1, self.mean_weights(), cause)
        return int(length)
