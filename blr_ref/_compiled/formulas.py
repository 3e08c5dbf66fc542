"""The reference's own elementwise methods, compiled for scalars. Importing this is free of Numba.

A twin asks `is_builtin`, `is_elementwise` or `serves`, and `cache.available()` last. A builder then
takes `formula(Logistic, "slope")`, a function of (f, y), or `method(IVON, "update")`, which keeps
its `self` for a named tuple of the constants.
"""

import functools
from types import FunctionType, ModuleType

import numpy as np

from .._base.types import Function
from ..problems.examples import Examples
from ..problems.likelihoods import Softmax
from ..problems.linear import Linear
from ..problems.mlp import MLP
from .cache import jitable

# What `vecmath` replaces, as np.name or as a bare name. A formula that calls any other function
# from outside NumPy and this package is left to the reference, until that is added here.
_REPLACED = "exp", "tanh", "where", "expit"


def is_builtin(part: object, *kinds: type) -> bool:
    """Whether `part` is of a class of ours (exactly one of any `kinds`), with no override."""
    kind = type(part)
    if not is_ours(kind) or (kinds and kind not in kinds):
        return False
    if any(callable(getattr(kind, name, None)) for name in getattr(part, "__dict__", ())):
        return False
    members = (member for base in kind.__mro__ if is_ours(base) for member in vars(base).values())
    return all(is_ours(member) for member in members if type(member) is FunctionType)


def is_elementwise(part: object, *names: str) -> bool:
    """Whether `formula` can compile these methods of a likelihood or an activation."""
    methods = (getattr(type(part), name, None) for name in names)
    return is_builtin(part) and not vars(part) and all(map(can_compile, methods))


def is_network(model: object) -> bool:
    """Whether this is exactly a Linear or an MLP, with a built-in activation."""
    if not (isinstance(model, MLP) and is_builtin(model, Linear, MLP)):
        return False
    return is_elementwise(model.sigma, "value", "slope", "bend")


def serves(examples: object) -> bool:
    """Whether this is a data term of built-in parts, whose likelihood is elementwise or softmax."""
    if not (isinstance(examples, Examples) and is_builtin(examples) and is_network(examples.model)):
        return False
    if examples.offset is not None:
        return False
    likelihood = examples.likelihood
    return is_builtin(likelihood, Softmax) or is_elementwise(likelihood, "slope", "bend")


@functools.cache
def can_compile(function: object) -> bool:
    """Whether a function of ours names only NumPy, numbers, named tuples and others like itself."""
    return isinstance(function, FunctionType) and all(
        name in _REPLACED
        or value is np
        or isinstance(value, int | float)
        or hasattr(value, "_fields")
        or (is_ours(value) and can_compile(value))
        for name, value in _globals_read(function).items()
    )


def method(kind: type, name: str, fastmath: tuple[str, ...] = ()) -> Function:
    """A method as kernels can call it, with `self` as its first argument."""
    return _on_scalars(getattr(kind, name), fastmath)


def formula(kind: type, name: str) -> Function:
    """A method that does not read `self`, as kernels can call it."""
    body = method(kind, name)

    def without_self(*arguments: float) -> object:
        return body(None, *arguments)

    return jitable(without_self)


def _on_scalars(function: FunctionType, fastmath: tuple[str, ...]) -> Function:
    from . import vecmath

    replaced = {name: getattr(vecmath, name) for name in _REPLACED}
    numpy = ModuleType("numpy_on_scalars")
    vars(numpy).update({k: v for k, v in vars(np).items() if not k.startswith("__")} | replaced)
    scope: dict[str, object] = {"__name__": function.__module__}
    for name, value in _globals_read(function).items():
        if isinstance(value, FunctionType) and is_ours(value):
            value = _on_scalars(value, fastmath)
        scope[name] = numpy if value is np else replaced.get(name, value)
    copy = FunctionType(function.__code__, scope, None, function.__defaults__)
    copy.__qualname__ = function.__qualname__
    return jitable(copy, fastmath=fastmath)


def _globals_read(function: FunctionType) -> dict[str, object]:
    scope = function.__globals__
    return {name: scope[name] for name in function.__code__.co_names if name in scope}


def is_ours(thing: object) -> bool:
    return (getattr(thing, "__module__", None) or "").startswith(("blr_ref.", "dataclasses"))
