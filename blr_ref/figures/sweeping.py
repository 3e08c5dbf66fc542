"""Run one function over many settings: in parallel, with progress, and able to resume."""

import hashlib
import json
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Iterable, Iterator
from concurrent.futures import BrokenExecutor, Executor, ProcessPoolExecutor, as_completed
from contextlib import ExitStack, contextmanager, suppress
from importlib.metadata import version
from pathlib import Path
from types import CodeType
from typing import Any

from tqdm import tqdm

from blr_ref._base.files import make_writable_folder, write_atomically
from blr_ref._base.types import Function
from blr_ref.figures import FigureError
from blr_ref.figures.results import plain

_PACKAGE = Path(__file__).parents[1]
_LIBRARIES = [version(name) for name in ("numpy", "scipy", "numba")]
_THREAD_LIMITS = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
)


def sweep(
    function: Function,
    tasks: Iterable[object],
    *,
    jobs: int = 1,
    executor: Executor | None = None,
    checkpoints: Path | None = None,
    progress: str | None = None,
) -> list[Any]:
    """Return ``[function(task) for task in tasks]``, with each result as plain JSON values.

    Parameters
    ----------
    function
        A module-level function that takes all it needs, its seed included, from the task.
        That is what makes the results independent of where and in what order they are computed.
    tasks
        Settings: dataclasses, or anything else that `results.plain` accepts.
    jobs, executor
        Run in this process (``jobs=1``), over so many new ones, or on an executor of yours.
    checkpoints
        A folder in which each finished task is saved, and from which it is reused as long as
        the function, the task and the source code are the same.
    progress
        The label of a progress bar; None shows no bar.
    """
    module = sys.modules.get(getattr(function, "__module__", ""))
    if module and getattr(module, getattr(function, "__name__", ""), None) is not function:
        raise ValueError(
            f"function must be defined at the top of a module, not {function!r}: "
            "what it captures would escape the checkpoints. Put that in the tasks."
        )
    tasks = list(tasks)
    results: dict[int, object] = {}
    if checkpoints is not None:
        make_writable_folder(checkpoints)
        code = _code_digest(function)
        for index, task in enumerate(tasks):
            # A checkpoint holds its result under its own name. Any other is computed again.
            key = _key(function, task, code)
            with suppress(FileNotFoundError, ValueError, KeyError, TypeError):
                results[index] = json.loads((checkpoints / key).read_bytes())[key]
    todo = [index for index in range(len(tasks)) if index not in results]

    with ExitStack() as stack:
        bar = tqdm(
            desc=progress,
            total=len(tasks),
            initial=len(results),
            disable=progress is None,
            smoothing=0,  # Tasks differ in length, so the overall rate predicts best.
            bar_format="  {desc} {bar:20} {n}/{total}, {elapsed} gone, {remaining} left",
        )
        stack.enter_context(bar)
        borrowed = executor is not None
        if not borrowed and jobs > 1 and len(todo) > 1:
            executor = stack.enter_context(_processes(min(jobs, len(todo))))
        if executor is None:
            finished = ((index, _run(function, tasks[index])) for index in todo)
        else:
            futures = {executor.submit(_run, function, tasks[index]): index for index in todo}
            if borrowed:  # If we stop early, leave no work queued on the caller's executor.
                for future in futures:
                    stack.callback(future.cancel)
            finished = ((futures[future], future.result()) for future in as_completed(futures))
        for index, (key, result) in finished:
            if checkpoints is not None:
                write_atomically({checkpoints / key: json.dumps({key: result}).encode()})
            results[index] = result
            bar.update()
    return [results[index] for index in range(len(tasks))]


def _run(function: Function, task: object) -> tuple[str, object]:
    """Do one task. The key is made here so that it names the code that really ran."""
    key = _key(function, task, _code_digest(function))
    return key, plain(function(task))


def _key(function: Function, task: object, code: str) -> str:
    identity = json.dumps([function.__qualname__, plain(task), code], sort_keys=True)
    return hashlib.sha256(identity.encode()).hexdigest()[:32] + ".json"


def _digest(paths: Iterable[Path]) -> str:
    digest = hashlib.sha256()
    for path in paths:
        if path.is_file():
            digest.update(path.name.encode() + path.read_bytes())
    return digest.hexdigest()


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


@contextmanager
def _processes(jobs: int) -> Iterator[Executor]:
    """Yield fresh processes with one BLAS thread each, and stop them at once on any error."""
    # BLAS reads its thread count as it loads, so the workers must inherit the setting.
    saved = {name: os.environ[name] for name in _THREAD_LIMITS if name in os.environ}
    os.environ.update(dict.fromkeys(_THREAD_LIMITS, "1"))
    others = set(multiprocessing.active_children())
    pool = ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn"), _follow_parent)
    try:
        yield pool
    except BaseException as error:
        for worker in set(multiprocessing.active_children()) - others:
            worker.terminate()
        if isinstance(error, BrokenExecutor):
            raise FigureError(
                "a worker process died, perhaps for lack of memory. Run again with fewer jobs. "
                'A script must start its work under `if __name__ == "__main__":`.'
            ) from error
        raise
    finally:
        pool.shutdown()
        for name in _THREAD_LIMITS:
            del os.environ[name]
        os.environ.update(saved)


def _follow_parent() -> None:
    """In a worker: leave Ctrl-C to the parent, and do not outlive it."""

    def exit_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=exit_with_parent, daemon=True).start()
