"""What a hidden unit does to its input: a = σ(z)."""

from typing import Protocol, runtime_checkable

import numpy as np

from .._base.types import Array


@runtime_checkable
class Activation(Protocol):
    """Any object with these two methods. A third, bend(z, a) = σ″, makes the Hessian exact."""

    def value(self, z: Array) -> Array:
        """σ(z)."""

    def slope(self, z: Array, a: Array) -> Array:
        """σ′(z), from z or from a = σ(z), whichever is handier."""


class Tanh:
    def value(self, z: Array) -> Array:
        return np.tanh(z)

    def slope(self, z: Array, a: Array) -> Array:
        return 1.0 - a * a

    def bend(self, z: Array, a: Array) -> Array:
        return -2.0 * a * (1.0 - a * a)


class ReLU:
    has_kinks = True

    def value(self, z: Array) -> Array:
        return np.maximum(z, 0.0)

    def slope(self, z: Array, a: Array) -> Array:
        return 1.0 * (a > 0.0)

    def bend(self, z: Array, a: Array) -> Array:
        return 0.0 * a


ACTIVATIONS: dict[str, Activation] = {"tanh": Tanh(), "relu": ReLU()}
