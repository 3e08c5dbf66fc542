"""Read-only arrays stay so in a copy or a pickle, where NumPy alone makes them writeable."""

from collections.abc import Callable, Iterator
from typing import SupportsIndex

import numpy as np

from .checks import frozen
from .types import Array


class Immutable:
    """A base for any class that holds `frozen` arrays, directly or in tuples, lists and dicts."""

    def __reduce_ex__(self, protocol: SupportsIndex) -> str | tuple[object, ...]:
        recipe = super().__reduce_ex__(protocol)
        if isinstance(recipe, str):
            return recipe
        # An array that is named twice is copied once, so these are the very arrays of the state.
        return _rebuild, (list(_read_only(recipe[2:])), *recipe[:2]), *recipe[2:]


def _rebuild(arrays: list[Array], make: Callable[..., object], arguments: tuple[object]) -> object:
    for array in arrays:
        frozen(array)
    return make(*arguments)


def _read_only(value: object) -> Iterator[Array]:
    if isinstance(value, np.ndarray) and not value.flags.writeable:
        yield value
    elif isinstance(value, tuple | list | dict):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _read_only(part)
