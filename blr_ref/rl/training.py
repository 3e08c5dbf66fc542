"""Training an agent one episode at a time, and testing what it has learned so far."""

from collections.abc import Iterator

from .._base import checks
from .._base.twins import twins
from .._base.types import Array, Indices, Seed
from .cartpole import near_rest, play_together
from .dqn import Learner, Settings


class Training(Iterator[int]):
    """What `train` returns: an iterator of returns, whose agent can be tested between episodes."""

    def __init__(self, learner: Learner) -> None:
        self._learner = learner
        play = twins().episode(learner) or learner.episode
        self._returns = (play() for _ in range(learner.episodes))

    def __next__(self) -> int:
        return next(self._returns)

    @property
    def steps(self) -> int:
        """The steps of the game played so far, with those of the warm-up."""
        return self._learner.buffer.count

    def evaluate(self, episodes: int, *, rng: Seed = None) -> Indices:
        """The returns of new episodes, played greedily by the mean weights, without learning."""
        episodes = checks.count("episodes", episodes, 1)
        network, theta = self._learner.network, self._learner.mean_weights()

        def greedy(states: Array) -> Indices:
            return network.forward(theta, states.T)[0].argmax(axis=1)

        return play_together(greedy, near_rest(checks.generator(rng).random((4, episodes))))


def train(settings: Settings, *, episodes: int, rng: Seed = None) -> Training:
    """Yield the return of each episode: the steps for which the pole stood, at most 500.

    Between episodes, the iterator's `steps` counts the steps played, and its
    `evaluate(episodes, rng=None)` gives the returns of the mean weights in greedy play.

    Parameters
    ----------
    settings : Settings
    episodes : int

    Yields
    ------
    int

    Raises
    ------
    DomainError
        If an update is not finite. Its `last` holds the network's last good mean weights.

    Examples
    --------
    >>> training = train(Settings("adam", warmup=100), episodes=3, rng=0)
    >>> sum(training) + 100 == training.steps
    True
    >>> training.evaluate(5, rng=1).shape
    (5,)
    """
    checks.instance("settings", settings, Settings, "an rl.Settings")
    episodes = checks.count("episodes", episodes, 0)
    return Training(Learner(settings, episodes, checks.generator(rng)))
