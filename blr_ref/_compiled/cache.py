"""Whether twins can run, and the one way to compile a kernel. Importing this does not import Numba.

    def _scaling(likelihood):                       # a builder: hashable choices ↦ a function
        slope = formula(likelihood, "slope")        # helpers are `jitable`, and never `njit`
        def scale(f, y, out): ...
        return scale

    kernel(_scaling, Logistic)(f, y, out)           # compiled once, then kept on disk

Numba's own cache overlooks edits in other files and changes of flags, and kernels that share its
index can be mixed up. So each kernel has a folder of its own, named after all that went into it.
"""

import contextlib
import functools
import hashlib
import os
import shutil
import sys
import threading
from collections.abc import Callable, Hashable
from pathlib import Path
from types import CodeType, FunctionType
from typing import TypeVar, cast

import numpy as np
import platformdirs

from .._base.types import Function

_F = TypeVar("_F", bound=Function)
_FLAGS = {"error_model": "numpy", "no_cfunc_wrapper": True}
_FASTMATH = ("contract",)
_SOURCES = "_base", "_compiled", "algorithms/optimisers", "problems", "rl", "rule"
_KEPT = 200  # kernels on disk; those that have lain unused the longest go first
_lock = threading.RLock()


@functools.cache
def available() -> bool:
    """Whether Numba can compile. Every hook asks this last, as `cache.available()`."""
    try:
        import numba
    except ImportError:
        return False
    return not numba.config.DISABLE_JIT  # type: ignore[attr-defined]


def jitable(function: _F, *, inline: bool = True, fastmath: tuple[str, ...] = ()) -> _F:
    """A copy of `function` that kernels may call. `fastmath` adds LLVM flags, as "reassoc".

    Its name tells it from other closures of the same code, whose machine code a process could
    otherwise confuse, and lets Numba's index refer to it in the same way in every process.
    """
    from numba.extending import register_jitable

    name = f"{function.__name__}_{_digest(function, inline, fastmath)}"
    with _lock:
        if name not in globals():
            options = _FLAGS | {"fastmath": {*_FASTMATH, *fastmath}, "forceinline": inline}
            globals()[name] = register_jitable(**options)(_renamed(function, name))
    return cast(_F, globals()[name])


@functools.cache
def kernel(
    build: Callable[..., Function], *choices: Hashable, same_types: bool = False
) -> Function:
    """`build(*choices)`, compiled at its first call with each set of argument types.

    A caller whose arguments always have the `same_types` saves the microseconds of reading them.
    """
    function, compiled = build(*choices), dict[object, Function]()

    def call(*arguments: object) -> object:
        if (kinds := same_types or _kind(arguments)) not in compiled:
            with _lock:
                compiled[kinds] = _compile(function, arguments)
        return compiled[kinds](*arguments)

    return call


def folder() -> Path:
    """Where kernels are kept: under NUMBA_CACHE_DIR, or else in the user's cache."""
    given = os.getenv("NUMBA_CACHE_DIR")
    home = Path(given, "blr_ref") if given else platformdirs.user_cache_path("blr_ref", False)
    return home.expanduser() / "kernels"


def _compile(function: Function, arguments: tuple[object, ...]) -> Function:
    import numba

    signature = tuple(map(numba.typeof, arguments))
    settings = sorted(item for item in os.environ.items() if item[0].startswith("NUMBA_"))
    machine = sys.version, numba.__version__, np.show_config("dicts").get("SIMD Extensions")
    key = _digest(function, signature, _sources(), settings, machine, _FLAGS, _FASTMATH)
    function = _renamed(function, f"{function.__name__}_{key}")
    jit = functools.partial(numba.njit, fastmath=set(_FASTMATH), **_FLAGS)
    for _ in range(2):  # A damaged folder is removed, and made again.
        try:
            home = _prepare(key)
        except (OSError, RuntimeError):
            break  # Nothing can be written, or the user has no home.
        usual, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(home)  # type: ignore[attr-defined]
        try:
            dispatcher = jit(cache=True)(function)
        finally:
            numba.config.CACHE_DIR = usual  # type: ignore[attr-defined]
        try:
            dispatcher.compile(signature)
        except numba.NumbaError:
            raise
        except Exception:  # Unpickling a damaged file can raise anything.
            shutil.rmtree(home, ignore_errors=True)
        if dispatcher.signatures:  # even if it could not be saved
            return cast(Function, dispatcher)
    return cast(Function, jit()(function))


def _prepare(key: str) -> Path:
    """Make a kernel's folder, mark it as used, and drop the oldest others."""
    home = folder() / key
    home.mkdir(parents=True, exist_ok=True)
    # One plain write. Numba's own test, a temporary file, can retry without end on Windows.
    (home / "used").write_bytes(b"")
    os.utime(home)
    with contextlib.suppress(OSError):  # Another process may be tidying too.
        for old in sorted(home.parent.iterdir(), key=os.path.getmtime)[:-_KEPT]:
            shutil.rmtree(old)
    return home


def _kind(value: object) -> object:
    """All that Numba's type of an argument depends on. `numba.typeof` is too slow for each call."""
    if isinstance(value, np.ndarray):
        return value.dtype, value.ndim, value.flags.num
    return (type(value), *map(_kind, value)) if isinstance(value, tuple) else type(value)


def _renamed(function: Function, name: str) -> Function:
    f = cast(FunctionType, function)
    copy = FunctionType(f.__code__, f.__globals__, name, f.__defaults__, f.__closure__)
    copy.__module__, copy.__qualname__, copy.__doc__ = __name__, name, f.__doc__
    return copy


@functools.cache
def _sources() -> str:
    paths = (path for name in _SOURCES for path in (Path(__file__).parents[1] / name).rglob("*.py"))
    return hashlib.sha256(b"".join(map(Path.read_bytes, sorted(paths)))).hexdigest()


def _digest(*values: object) -> str:
    return hashlib.sha256(_describe(values).encode()).hexdigest()[:20]


def _describe(value: object) -> str:
    if isinstance(value, FunctionType) and value.__module__ == __name__:
        return value.__name__  # A jitable's name is its digest.
    if isinstance(value, FunctionType):
        cells = tuple(cell.cell_contents for cell in value.__closure__ or ())
        return _describe((value.__module__, value.__qualname__, value.__code__, cells))
    if isinstance(value, CodeType):
        return _describe((value.co_code, value.co_names, value.co_consts))
    if isinstance(value, tuple):
        return f"({','.join(map(_describe, value))})"
    if isinstance(value, np.ndarray):
        return repr(value.tolist())
    return f"{value!r}{getattr(value, '_fields', '')}"
