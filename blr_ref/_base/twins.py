"""The one way from the NumPy code to its compiled twins.

A few loops begin by asking `twins()` for a quicker version of themselves. The answer is None
unless the job is made of built-in parts and Numba is at hand, and the NumPy lines below the
question then run. Both give the same numbers up to rounding, so a reader can skip the question.
"""

import functools
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from importlib import import_module
from types import ModuleType

# How often the present call will be made, if its caller knows. A short job is not worth compiling.
repeats: ContextVar[int | None] = ContextVar("repeats", default=None)


@functools.cache
def twins() -> ModuleType:
    return import_module("blr_ref._compiled")


@contextmanager
def repeated(times: int) -> Iterator[None]:
    token = repeats.set(times)
    try:
        yield
    finally:
        repeats.reset(token)
