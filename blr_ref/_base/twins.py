"""The one way from the NumPy code to its compiled twins.

A twin is chosen once, at the entry of a job, so the code that does the job never mentions one:

    loss = speed_up(loss, steps)
    for _ in range(steps):
        g, G = loss.average(thetas, weights, "hessian", 1)

Twin and reference give the same numbers up to rounding. Which of them runs depends on the job
alone, never on the clock or the cache, so one seed gives one result.
"""

import functools
from importlib import import_module
from types import ModuleType
from typing import TypeVar, cast

_Part = TypeVar("_Part")


def speed_up(part: _Part, calls: int | None = None) -> _Part:
    """An equal `Risk`, `Examples` or `MLP`, whose work on a stack of θ runs on kernels.

    That work is `values`, `gradients` and `average`, also of minibatches, and a network's
    `outputs`. Anything that no twin serves, such as a user's own class, is returned itself. Use
    the result for the job, and keep, store or hand back only the original.

    Parameters
    ----------
    part : loss, data term or model
    calls : int, optional
        About how many stacks the job will evaluate. A stack takes a kernel only if so many of its
        size repay compiling, so a small job never imports Numba. If the number is not known, each
        stack must be large enough by itself.
    """
    return cast(_Part, twins().speed_up(part, calls))


@functools.cache
def twins() -> ModuleType:
    """The twins of whole loops. Each returns None if the NumPy reference is to run the job."""
    return import_module("blr_ref._compiled")
