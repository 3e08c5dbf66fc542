"""One set of formulas, run by Python or compiled by Numba.

``@formula`` marks a function that a kernel may call. It stays a plain function, and Numba is not
even imported until ``compiled`` is first asked for a kernel. With ``NUMBA_DISABLE_JIT=1``,
``compiled`` hands back the plain function, for a debugger to step through.

Numba's disk cache notices edits only in a kernel's own file, so it would go on serving an old
formula from another one. Each kernel is therefore cached under a fingerprint of all the code and
constants that it can reach.
"""

import functools
import hashlib
from collections.abc import Callable, Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple, TypeVar

import numpy as np

F = TypeVar("F", bound=Callable[..., Any])


class _Recipe(NamedTuple):
    body: Any  # what Numba compiles in the formula's place
    reorder: bool = False
    allocates: bool = False
    independent: bool = False


_recipes: dict[Any, _Recipe] = {}
_registered: set[Any] = set()


def formula(function: F) -> F:
    """Let kernels call `function`, with positional arguments, or take it as an argument.

    It may slice and write into its arrays but create none, so it needs no reference counting.
    """
    _recipes[function] = _Recipe(function)
    return function


def allocating(function: F) -> F:
    """As `formula`, for a function that creates arrays or receives them from another."""
    _recipes[function] = _Recipe(function, allocates=True)
    return function


def compiled_as(
    loop: Callable[..., Any], *, reorder: bool = False, independent: bool = True
) -> Callable[[F], F]:
    """Mark a NumPy one-liner as a formula that kernels replace by the equivalent `loop`.

    Array expressions are fast in Python but allocate in a kernel; loops are the reverse.
    `reorder` lets the compiler add up a sum in any order, which it needs to vectorise one.
    `independent` promises that no turn of an innermost loop reads what another turn writes.
    """

    def mark(function: F) -> F:
        _recipes[function] = _Recipe(loop, reorder, independent=independent)
        return function

    return mark


def plain(function: Callable[..., Any], *formulas: Any) -> Callable[..., Any]:
    """Fix the leading arguments of `function`, and leave it to Python."""
    return functools.partial(function, *formulas)


@functools.cache
def compiled(function: Callable[..., Any], *formulas: Any) -> Callable[..., Any]:
    """Fix the leading arguments of `function` (formulas, or named tuples of them) and compile it.

    Compilation happens at the first call, unless an earlier process left the kernel on disk.
    """
    import numba

    if numba.config.DISABLE_JIT:  # type: ignore[attr-defined]
        return _quietly(plain(function, *formulas))
    from . import _inlining

    for pending in _recipes.keys() - _registered:
        _inlining.register(pending, **_recipes[pending]._asdict())
        _registered.add(pending)

    constants = _inlining.as_constant(formulas)

    def kernel(*arguments: Any) -> Any:
        return function(*(constants + arguments))

    kernel.__qualname__ = f"{function.__name__}_{fingerprint(function, formulas)}"
    dispatcher = numba.njit(kernel, no_cfunc_wrapper=True)  # type: ignore[call-overload]
    try:
        dispatcher.enable_caching()
    except RuntimeError:
        pass  # No folder is writable: compile in each process.
    return dispatcher


def fingerprint(*roots: Any) -> str:
    """Digest the bytecode and constants of every formula that `roots` can reach."""
    return hashlib.sha256("\n".join(_describe(roots, set())).encode()).hexdigest()[:20]


def _describe(value: Any, seen: set[Any]) -> Iterator[str]:
    if isinstance(value, FunctionType) and value in _recipes:
        yield f"{value.__module__}.{value.__qualname__}"
        if value not in seen:
            seen.add(value)
            body, *options = _recipes[value]
            cells = tuple(cell.cell_contents for cell in body.__closure__ or ())
            parts = (body.__code__, body.__defaults__, cells, *options, *_globals_read(body))
            yield from _describe(parts, seen)
    elif isinstance(value, CodeType):
        yield from _describe((value.co_code, value.co_names, value.co_consts), seen)
    elif isinstance(value, tuple):
        yield f"{len(value)}{getattr(value, '_fields', '')}"
        for item in value:
            yield from _describe(item, seen)
    elif isinstance(value, np.ndarray):
        yield f"{value.dtype}{value.shape}{value.tobytes().hex()}"
    elif isinstance(value, int | float | str | bytes | np.generic | None):
        yield repr(value)
    else:  # a module, a class, or a function that Numba supplies
        yield f"{getattr(value, '__name__', '')}{getattr(value, '_fields', '')}"


def _globals_read(function: FunctionType) -> list[Any]:
    """The globals that `function` names, with those it reaches as ``module.name``."""
    names = function.__code__.co_names
    found = [function.__globals__[name] for name in names if name in function.__globals__]
    modules = [vars(value) for value in found if isinstance(value, ModuleType) and value is not np]
    return found + [module[name] for module in modules for name in names if name in module]


def _quietly(function: Callable[..., Any]) -> Callable[..., Any]:
    """Overflow silently, as compiled code does: callers check what a kernel returns."""
    return np.errstate(all="ignore")(function)
