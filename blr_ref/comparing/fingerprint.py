"""Tell objects apart by what they hold and by the code that they run, so as to resume safely.

A pickle names a class or a function, and stays the same when its code is edited. Here a user's code
is followed into its closures, its globals and its base classes. An installed library is known by
its file's date, and blr_ref by the sweep's own digest.
"""

import copyreg
import dis
import hashlib
import importlib
import os
import site
import sys
import sysconfig
from abc import ABCMeta
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cached_property, partial
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from ..problems.layered import Layered
from ..problems.model import Model

_INSTALLED = sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages()


def fingerprint(thing: object) -> str:
    """A digest that is the same in every process, until `thing` or its code changes."""
    digest, seen, stack = hashlib.sha256(), dict[int, tuple[int, object]](), [thing]
    while stack:
        item = stack.pop()
        if type(item) in (str, bytes, int, float, complex, bool, type(None)):
            digest.update(
                b"%d:" % len(item) + item if type(item) is bytes else ascii(item).encode()
            )
        elif id(item) in seen:
            digest.update(b"@%d" % seen[id(item)][0])
        else:
            if not isinstance(item, tuple | frozenset):  # Python shares these as it pleases.
                seen[id(item)] = len(seen), item
            stack += [*(parts := _parts(item)), type(item).__name__, len(parts)]
        digest.update(b",")
    return digest.hexdigest()


def _parts(item: Any) -> list[Any]:
    if type(item) in (list, tuple):
        return list(item)
    if isinstance(item, Mapping) and type(item).__module__ == "builtins":
        return list(item.items())
    if isinstance(item, set | frozenset):
        return sorted(map(fingerprint, item))
    if type(item) is np.ndarray:
        return [
            str(item.dtype),
            item.shape,
            item.tolist() if item.dtype.kind in "OT" else item.tobytes(),
        ]
    if isinstance(item, CodeType):
        return [item.co_code, item.co_names, item.co_varnames, item.co_consts]
    if isinstance(item, ModuleType):
        return [_library(item.__name__) or _members(item)]
    if isinstance(item, type):
        home = sys.modules.get(item.__module__)  # One made by type(…) may claim a library's.
        is_made = isinstance(item, ABCMeta) and getattr(home, item.__name__, None) is not item
        library = not is_made and _library(item.__module__)
        return [item.__qualname__, library or (_members(item), item.__bases__)]
    if isinstance(item, FunctionType):
        cells = [cell.cell_contents for cell in item.__closure__ or ()]
        library = _library(item.__globals__.get("__name__", ""))
        uses = library or (vars(item), *_used(item.__code__, item.__globals__))
        return [item.__code__, item.__defaults__, item.__kwdefaults__, cells, uses]
    if isinstance(item, property | cached_property):
        return [item.fget if isinstance(item, property) else item.func]
    is_wrapper = hasattr(item, "__wrapped__") and not isinstance(item, partial | MethodType)
    if is_wrapper and _library(type(item).__module__):  # static, cached or compiled
        return [item.__wrapped__]
    if isinstance(item, Model):  # Fill its caches, so that it looks the same after use.
        for name, member in (vars(Layered if isinstance(item, Layered) else Model)).items():
            if isinstance(member, cached_property):
                getattr(item, name)
    try:
        reduce = copyreg.dispatch_table.get(type(item))
        recipe = reduce(item) if reduce else item.__reduce_ex__(4)
    except TypeError:
        raise ValueError(
            f"checkpoints cannot tell whether a {type(item).__name__} has changed, and a method or "
            "the risk uses one. Keep it out of their attributes and globals, or drop checkpoints."
        ) from None
    if isinstance(recipe, str):
        return [recipe]
    parts = [list(part) if isinstance(part, Iterator) else part for part in recipe]
    if len(parts) > 2 and isinstance(item, Model) and type(parts[2]) is dict:
        parts[2] = sorted(parts[2].items())
    return parts


def _library(name: str | None) -> str:
    """The name of an installed module and when it was installed; nothing for a user's own."""
    top, file = str(name).partition(".")[0], getattr(sys.modules.get(str(name)), "__file__", None)
    if top == "blr_ref" or (not file and top in sys.stdlib_module_names):
        return f"{name} {sys.version}"
    if file and top != "__main__" and file.startswith(_INSTALLED):
        return f"{name} {os.stat(file).st_mtime_ns}"
    return ""


def _members(owner: object) -> list[tuple[str, object]]:
    """What a class or a module defines, less Python's bookkeeping."""
    return [
        (name, value)
        for name, value in sorted(vars(owner).items())
        if isinstance(value, FunctionType) or not name.startswith(("__", "_abc_"))
    ]


def _used(code: CodeType, scope: dict[str, Any]) -> Iterator[object]:
    """The globals that code reads, and any modules of the user's that it imports as it runs."""
    for op in dis.get_instructions(code):
        if op.opname in ("LOAD_GLOBAL", "LOAD_NAME") and op.argval in scope:
            yield scope[op.argval]
        elif op.opname == "IMPORT_NAME":
            for name in op.argval, f"{scope.get('__package__')}.{op.argval}":  # or relative
                with suppress(ImportError, ValueError):
                    yield importlib.import_module(name)
        elif isinstance(op.argval, CodeType):
            yield from _used(op.argval, scope)
