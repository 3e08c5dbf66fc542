"""NoisyNet on CartPole (the report, §2.3): exploration by noise on a Q-network's weights."""

from .cartpole import CartPole
from .dqn import Settings
from .training import train

__all__ = ["CartPole", "Settings", "train"]
