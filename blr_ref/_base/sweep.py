"""Make many independent calls: in parallel, with progress, and able to resume."""

import json
import os
import signal
import sys
import threading
import time
from collections.abc import Generator, Iterable
from concurrent.futures import BrokenExecutor, Executor, as_completed
from contextlib import closing, suppress
from functools import cache, partial
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from types import CodeType
from typing import Any

import joblib
import numpy as np
from tqdm import tqdm

from .files import make_writable_folder, write_atomically
from .types import Function

_PACKAGE = Path(__file__).parents[1]
_LIBRARIES = [version(name) for name in ("numpy", "scipy", "numba") if find_spec(name)]
_Call = tuple[int, partial[Any]]  # with its position
_Finished = tuple[int, str, object]  # a call's position, the code that really ran, and the result


def sweep(
    calls: Iterable[partial[Any]],
    jobs: int = 1,
    executor: Executor | None = None,
    checkpoints: Path | None = None,
    progress: str | None = None,
) -> list[Any]:
    """Return ``[call() for call in calls]``, with each result as plain JSON values.

    Parameters
    ----------
    calls
        Each is ``partial(function, …)`` with all that the function needs, its seed included.
        That is what makes the results independent of where and in what order they are computed.
    jobs, executor
        Run in this process (``jobs=1``), over so many others, or on an executor of yours.
    checkpoints
        A folder in which each finished call is saved, and from which it is reused as long as
        the function, the arguments and the source code are the same. A call with an attribute
        `key` is known by that, in place of its arguments.
    progress
        The label of a progress bar; None shows no bar.
    """
    calls = list(calls)
    results = {} if checkpoints is None else _resume(calls, checkpoints)
    todo = [(index, call) for index, call in enumerate(calls) if index not in results]
    bar = tqdm(
        desc=progress,
        total=len(calls),
        initial=len(results),
        disable=progress is None,
        smoothing=0,  # Calls differ in length, so the overall rate predicts best.
        bar_format="  {desc} {bar:20} {n}/{total}, {elapsed} gone, {remaining} left",
    )
    finished = _on_workers(todo, jobs) if executor is None else _on_executor(todo, executor)
    with bar, closing(finished):
        for index, code, result in finished:
            if checkpoints is not None:
                name = _name(calls[index], code)
                write_atomically({checkpoints / name: json.dumps({name: result}).encode()})
            results[index] = result
            bar.update()
    return [results[index] for index in range(len(calls))]


def plain(value: object) -> Any:
    """Turn arrays and NumPy scalars into what JSON can hold, losing no digit."""

    def unwrap(item: object) -> object:
        if isinstance(item, np.ndarray | np.generic):
            return item.tolist()
        raise TypeError(
            f"cannot save a {type(item).__name__} as JSON: "
            "use numbers, strings, arrays, lists and dicts."
        )

    return json.loads(json.dumps(value, default=unwrap))


def _run(index: int, call: partial[Any]) -> _Finished:
    return index, _code_digest(call.func), plain(call())


def _on_workers(todo: list[_Call], jobs: int) -> Generator[_Finished, None, None]:
    with joblib.parallel_config("loky", inner_max_num_threads=1):
        # One call a batch, so that each is saved as it ends; and no read-only memory maps.
        workers = joblib.Parallel(
            min(jobs, len(todo)) or 1,
            return_as="generator_unordered",
            batch_size=1,
            max_nbytes=None,
        )
    try:
        yield from workers(joblib.delayed(_work)(os.getpid(), *each) for each in todo)
    except BrokenExecutor as error:
        message = "a worker process died, perhaps for lack of memory. Run again with fewer jobs."
        raise ChildProcessError(message) from error


def _on_executor(todo: list[_Call], executor: Executor) -> Generator[_Finished, None, None]:
    futures = [executor.submit(_run, *each) for each in todo]
    try:
        yield from (future.result() for future in as_completed(futures))
    finally:  # If we stop early, leave no work queued on the caller's executor.
        for future in futures:
            future.cancel()


def _work(caller: int, index: int, call: partial[Any]) -> _Finished:
    if os.getpid() != caller:
        _follow_parent()
    return _run(index, call)


@cache
def _follow_parent() -> None:
    """In a worker: leave Ctrl-C to the parent, and do not outlive it."""

    def exit_when_orphaned(parent: int) -> None:
        while os.getppid() == parent:
            time.sleep(1)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=exit_when_orphaned, args=[os.getppid()], daemon=True).start()


def _resume(calls: list[partial[Any]], folder: Path) -> dict[int, object]:
    """Return the saved results, by position."""
    make_writable_folder(folder)
    codes = {function: _code_digest(function) for function in {call.func for call in calls}}
    for function in codes:
        if getattr(sys.modules[function.__module__], function.__name__, None) is not function:
            raise ValueError(
                f"{function!r} must be defined at the top of a module: what it captures would "
                "escape the checkpoints. Put that in its arguments."
            )
    results = {}
    for index, call in enumerate(calls):
        # A checkpoint holds its result under its own name. Any other is computed again.
        name = _name(call, codes[call.func])
        with suppress(FileNotFoundError, ValueError, KeyError, TypeError):
            results[index] = json.loads((folder / name).read_bytes())[name]
    return results


def _name(call: partial[Any], code: str) -> str:
    arguments = getattr(call, "key", (call.args, call.keywords))
    return joblib.hash((call.func.__qualname__, arguments, code)) + ".json"


def _digest(paths: Iterable[Path]) -> str:
    return joblib.hash([(path.name, path.read_bytes()) for path in paths if path.is_file()])


def _package_digest() -> str:
    return _digest(sorted([*_PACKAGE.rglob("*.py"), *_PACKAGE.glob("data/*")]))


_PACKAGE_AT_IMPORT = _package_digest()


def _code_digest(function: Function) -> str:
    """Identify the code behind a function: its own file, all of blr_ref, and the libraries.

    After an edit a live process may be running the old sources or the new. Naming both keeps
    its results apart from those of either.
    """
    code = function.__code__
    loaded = [_instructions(code), _PACKAGE_AT_IMPORT]
    on_disk = [_digest([Path(code.co_filename)]), _package_digest()]
    return " ".join([*loaded, *on_disk, *_LIBRARIES])


def _instructions(code: CodeType) -> str:
    """Describe loaded code in a way that does not depend on where it is installed."""
    constants = [_instructions(c) if isinstance(c, CodeType) else c for c in code.co_consts]
    return repr((code.co_code, code.co_names, constants))
