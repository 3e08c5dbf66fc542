"""A pole hinged on a cart, to be kept upright by pushing the cart left or right.

The constants, Euler steps and limits are those of Gymnasium's CartPole-v1. A state is the cart's
position and velocity, then the pole's angle and angular velocity. The functions take one
state, or a column for each of many games.
"""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._base import checks
from .._base.noise import Stream
from .._base.types import Array, Indices, Seed

_GRAVITY, _FORCE, _SECONDS = 9.8, 10.0, 0.02
_POLE_MASS, _TOTAL_MASS, _HALF_LENGTH = 0.1, 1.1, 0.5
_TRACK, _TILT = 2.4, math.radians(12)
TIME_LIMIT = 500


def near_rest(uniforms: Array) -> Array:
    """A first state, from four numbers in (0, 1)."""
    return 0.1 * uniforms - 0.05


def push(state: Array, action: int | Indices) -> Array:
    """The state one Euler step later (Barto, Sutton & Anderson 1983, without friction)."""
    _, velocity, angle, spin = state
    sin, cos = np.sin(angle), np.cos(angle)
    force = _FORCE * (2.0 * action - 1)
    drive = (force + _POLE_MASS * _HALF_LENGTH * spin * spin * sin) / _TOTAL_MASS
    inertia = _HALF_LENGTH * (4 / 3 - _POLE_MASS * cos * cos / _TOTAL_MASS)
    angular = (_GRAVITY * sin - cos * drive) / inertia
    linear = drive - _POLE_MASS * _HALF_LENGTH * angular * cos / _TOTAL_MASS
    return state + _SECONDS * np.array((velocity, linear, spin, angular))


def has_fallen(state: Array) -> NDArray[np.bool_]:
    """Whether the cart has left the track, or the pole leans too far."""
    return (abs(state[0]) > _TRACK) | (abs(state[2]) > _TILT)


def play_together(policy: Callable[[Array], Indices], states: Array) -> Indices:
    """The return of a game from each column of `states`. The policy maps columns to actions."""
    returns, standing = np.zeros(states.shape[1], np.intp), np.arange(states.shape[1])
    for _ in range(TIME_LIMIT):
        returns[standing] += 1
        states = push(states, policy(states))
        up = ~has_fallen(states)
        states, standing = states[:, up], standing[up]
        if not len(standing):
            break
    return returns


class CartPole:
    """One episode, from a given state or a random one near rest. Each step earns 1.

    Parameters
    ----------
    state : four numbers, optional
        The cart's position and velocity, then the pole's angle and angular velocity.

    Examples
    --------
    >>> state, terminated, truncated = CartPole([0, 0, 0, 0]).step(1)
    >>> state.round(3), terminated, truncated
    (array([ 0.   ,  0.195,  0.   , -0.293]), False, False)
    """

    def __init__(self, state: ArrayLike | None = None, *, rng: Seed = None) -> None:
        if state is None:
            state = near_rest(Stream(checks.generator(rng)).uniform(4))
        self._state, self._steps, self._over = checks.vector("state", state, 4), 0, False

    @property
    def state(self) -> Array:
        """A copy of the present state."""
        return self._state.copy()

    def step(self, action: int) -> tuple[Array, bool, bool]:
        """Push left if `action` is 0, and right if it is 1.

        Return the state, whether it failed, and whether time is up.

        Only failure ends the task: after 500 steps we stop watching, but the pole still stands.
        """
        if action not in (0, 1):
            raise ValueError(f"action must be 0 (left) or 1 (right), not {action!r}.")
        if self._over:
            raise ValueError("this episode is over. Make a new CartPole for the next one.")
        self._state, self._steps = push(self._state, action), self._steps + 1
        terminated, truncated = bool(has_fallen(self._state)), self._steps == TIME_LIMIT
        self._over = terminated or truncated
        return self.state, terminated, truncated
