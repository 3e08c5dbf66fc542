"""Deep Q-learning with noisy weights (Fortunato et al. 2018; the report, §2.3).

    ℓ = (N/B) Σ (Q(s, a) − y)²,    y = 1 + γ max Q(s′, ·), or just 1 if the pole fell

The sum is over a minibatch of B past steps, and N weighs it against the prior and the entropy.
`Learner.episode` is the training loop. The agents differ only in what `agents.py` says.
"""

from dataclasses import dataclass

import numpy as np

from .._base import checks
from .._base.noise import Stream
from .._base.types import Array, Derivatives
from ..algorithms.optimisers.base import State
from ..problems.mlp import MLP
from .agents import AGENTS
from .cartpole import TIME_LIMIT, CartPole, near_rest
from .replay import Batch, ReplayBuffer


@dataclass(frozen=True)
class Settings:
    """A DQN agent with one plain layer and two noisy ones. The defaults are the report's.

    Parameters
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
    warmup : int
        Fill the replay buffer with so many transitions of random play before the first episode.

    Examples
    --------
    >>> Settings("vadam", rho=0.001).batch_size
    30
    """

    agent: str = "adam"
    rho: float = 0.01
    discount: float = 0.95
    batch_size: int = 30
    capacity: int = 1_000_000
    width: int = 24
    sigma0: float = 0.5
    target_period: int = 0
    warmup: int = 0

    def __post_init__(self) -> None:
        checks.choice("agent", self.agent, AGENTS)
        checks.positive("rho", self.rho)
        checks.positive("sigma0", self.sigma0)
        if not 0 <= checks.number("discount", self.discount) <= 1:
            raise ValueError(f"discount must lie in [0, 1], not {self.discount}.")
        counts = {"batch_size": 1, "capacity": 1, "width": 1, "target_period": 0, "warmup": 0}
        for name, least in counts.items():
            object.__setattr__(self, name, checks.count(name, getattr(self, name), least))
        if self.batch_size > self.capacity:
            raise ValueError(f"batch_size exceeds the capacity of {self.capacity}. Lower it.")


class Learner:
    """An agent in training. θ holds the plain layer's weights, then the noisy layers'."""

    def __init__(self, settings: Settings, episodes: int, rng: np.random.Generator) -> None:
        self.settings, self.episodes, self.agent = settings, episodes, AGENTS[settings.agent]
        self.network = MLP([4, settings.width, settings.width, 2], activation="relu")
        self.split = 5 * settings.width  # where in θ the noisy layers begin
        scale = np.full(self.network.n_params, settings.width**-0.5)  # 1/√(the layer's inputs)
        scale[: self.split] = 4**-0.5
        weights, mu = np.split(scale * rng.uniform(-1, 1, len(scale)), [self.split])
        self.plain = self.agent.plain_optimiser.init(weights, np.ones(self.split))
        self.noisy = self.agent.init(mu, settings.sigma0 * scale[self.split :])
        self.target = self.mean_weights()  # the θ that gives the targets y
        self.buffer = ReplayBuffer(min(settings.capacity, settings.warmup + episodes * TIME_LIMIT))
        self.stream, self.updates = Stream(rng), 0
        while self.buffer.count < settings.warmup:
            self.random_episode()

    def random_episode(self) -> None:
        """Push at random and learn nothing, until the episode or the warm-up is over."""
        game, fell, out_of_time = CartPole(near_rest(self.stream.uniform(4))), False, False
        while not (fell or out_of_time) and self.buffer.count < self.settings.warmup:
            state, action = game.state, int(self.stream.uniform(1)[0] < 0.5)
            after, fell, out_of_time = game.step(action)
            self.buffer.add(state, action, after, fell)

    @np.errstate(all="ignore")  # `learn` reports an overflow.
    def episode(self) -> int:
        """Play one episode, with an update after every step, and return its length."""
        settings, game = self.settings, CartPole(near_rest(self.stream.uniform(4)))
        length, fell, out_of_time = 0, False, False
        while not (fell or out_of_time):
            theta, epsilon = self.draw()  # The noise in θ is all the exploration there is.
            state = game.state
            action = int(self.network.forward(theta, state[None])[0].argmax())
            after, fell, out_of_time = game.step(action)
            self.buffer.add(state, action, after, fell)  # Running out of time is no fall.
            length += 1

            if self.buffer.count >= settings.batch_size:
                if settings.target_period == 0 or self.updates % settings.target_period == 0:
                    self.target = theta
                batch = self.buffer.sample(self.stream, settings.batch_size)
                y = td_targets(self.network, self.target, batch, settings.discount)
                more = [self.draw() for _ in range(self.agent.n_samples - 1)]
                self.learn([(theta, epsilon), *more], batch, y)
        return length

    def draw(self) -> tuple[Array, Array]:
        """A fresh θ, and the noise ε in it."""
        epsilon = self.agent.noise(self.stream, self.network.sizes[1:])
        w = self.agent.weights(self.noisy, epsilon, self.stream)
        return np.concatenate([self.plain.mean, w]), epsilon

    def learn(self, draws: list[tuple[Array, Array]], batch: Batch, y: Array) -> None:
        """One update, from the derivatives of ℓ averaged over the draws of θ."""
        agent, rho, for_plain, for_noisy = self.agent, self.settings.rho, [], []
        for theta, epsilon in draws:
            g = agent.n_examples * td_gradient(self.network, theta, batch, y)
            g_plain, g_noisy = g[: self.split], g[self.split :]
            for_plain.append(Derivatives(g_plain, g_plain**2))
            for_noisy.append(agent.derivatives(self.noisy, epsilon, g_noisy))
        plain, noisy = self.plain, self.noisy
        plain = agent.plain_optimiser.update(plain, _average(for_plain), agent.prior(plain), rho)
        noisy = agent.noisy_optimiser.update(noisy, _average(for_noisy), agent.prior(noisy), rho)
        if not (_is_gaussian(plain) and _is_gaussian(noisy)):
            raise self.diverged()
        self.plain, self.noisy, self.updates = plain, noisy, self.updates + 1

    def mean_weights(self) -> Array:
        """θ without its noise."""
        return np.concatenate([self.plain.mean, self.noisy.mean])[: self.network.n_params]

    def diverged(self) -> checks.DomainError:
        cause = "the Q-network diverged. Lower rho, or set a target_period."
        return checks.failed_at(self.updates + 1, self.mean_weights(), cause)


def td_targets(network: MLP, theta: Array, batch: Batch, discount: float) -> Array:
    """y for each step of the minibatch."""
    Q, _ = network.forward(theta, batch.next_states)
    return 1 + discount * batch.alive * Q.max(axis=1)


def td_gradient(network: MLP, theta: Array, batch: Batch, y: Array) -> Array:
    """The gradient of the mean of (Q(s, a) − y)², with y held fixed."""
    Q, tape = network.forward(theta, batch.states)
    taken = batch.actions[:, None] == (0, 1)  # The other action's Q has no slope.
    return network.backward(theta, tape, np.where(taken, 2 * (Q - y[:, None]) / len(y), 0.0))


def _average(samples: list[Derivatives]) -> Derivatives:
    return Derivatives(*np.mean(samples, axis=0))


def _is_gaussian(state: State) -> bool:
    m, s = state.mean, state.precision
    return bool(np.isfinite(m).all() and s.min() > 0 and s.max() < np.inf)
