"""A pole hinged on a cart, to be kept upright by pushing the cart left or right.

The constants, Euler steps and limits are those of Gymnasium's CartPole-v1. A state is the cart's
position and velocity, then the pole's angle and angular velocity.
"""

import math

import numpy as np
from numpy.typing import ArrayLike

from .. import _checks
from .._kernels.jit import formula
from .._kernels.noise import Stream, draw_uniform, new_stream
from .._types import Array, Seed

_GRAVITY, _FORCE, _SECONDS = 9.8, 10.0, 0.02
_POLE_MASS, _TOTAL_MASS, _HALF_LENGTH = 0.1, 1.1, 0.5
_TRACK, _TILT = 2.4, math.radians(12)
_TIME_LIMIT = 500


@formula
def _reset(stream: Stream, state: Array) -> None:
    for i in range(4):
        state[i] = 0.1 * draw_uniform(stream) - 0.05


@formula
def _push(state: Array, action: int) -> bool:
    """Advance the state in place, and say whether the pole fell or the cart left the track."""
    velocity, spin = state[1], state[3]
    sin, cos = math.sin(state[2]), math.cos(state[2])
    force = _FORCE if action == 1 else -_FORCE
    drive = (force + _POLE_MASS * _HALF_LENGTH * spin * spin * sin) / _TOTAL_MASS
    inertia = _HALF_LENGTH * (4 / 3 - _POLE_MASS * cos * cos / _TOTAL_MASS)
    angular = (_GRAVITY * sin - cos * drive) / inertia
    linear = drive - _POLE_MASS * _HALF_LENGTH * angular * cos / _TOTAL_MASS
    state[0] += _SECONDS * velocity
    state[1] += _SECONDS * linear
    state[2] += _SECONDS * spin
    state[3] += _SECONDS * angular
    return abs(state[0]) > _TRACK or abs(state[2]) > _TILT


class CartPole:
    """One episode, from a given state or a random one near rest. Each step earns 1.

    Examples
    --------
    >>> state, terminated, truncated = CartPole([0, 0, 0, 0]).step(1)
    >>> state.round(3), terminated, truncated
    (array([ 0.   ,  0.195,  0.   , -0.293]), False, False)
    """

    def __init__(self, state: ArrayLike | None = None, *, rng: Seed = None) -> None:
        self._state = np.empty(4) if state is None else _checks.vector("state", state, 4)
        if state is None:
            _reset(new_stream(_checks.generator(rng)), self._state)
        self._steps, self._over = 0, False

    @property
    def state(self) -> Array:
        """A copy of the present state."""
        return self._state.copy()

    def step(self, action: int) -> tuple[Array, bool, bool]:
        """Push left (0) or right (1). Return the state, whether it failed, and whether time is up.

        Only failure ends the task: after 500 steps we stop watching, but the pole still stands.
        """
        if action not in (0, 1):
            raise ValueError(f"action must be 0 (left) or 1 (right), not {action!r}.")
        if self._over:
            raise ValueError("this episode is over. Make a new CartPole for the next one.")
        self._steps += 1
        terminated, truncated = bool(_push(self._state, action)), self._steps == _TIME_LIMIT
        self._over = terminated or truncated
        return self.state, terminated, truncated
