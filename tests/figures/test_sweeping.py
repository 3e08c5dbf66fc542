import importlib
import multiprocessing
import os
import re
import signal
import subprocess
import sys
import time
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from blr_ref._base import sweep as sweeping
from blr_ref.figures.study import Run
from tests.figures import toy


def sweep(function, tasks, **options):
    return sweeping.sweep([partial(function, task) for task in tasks], **options)


@pytest.fixture
def squares(tmp_path):
    """Sweep with checkpoints; return the tasks that really ran."""
    log = tmp_path / "log"

    def run(*xs):
        log.write_text("")
        square = partial(toy.logged_square, str(log))
        assert sweep(square, xs, checkpoints=tmp_path / "saved") == [x**2 for x in xs]
        return [int(x) for x in log.read_text().split()]

    return run


def test_results_are_the_same_in_process_on_an_executor_and_resumed(tmp_path):
    expected = [toy.normals(seed).tolist() for seed in range(5)]
    with ThreadPoolExecutor(3) as executor:
        assert sweep(toy.normals, range(5), executor=executor, checkpoints=tmp_path) == expected
    assert sweep(toy.normals, range(5), checkpoints=tmp_path) == expected
    assert sweep(toy.normals, range(5)) == expected


def test_workers_give_the_same_results_on_one_blas_thread(monkeypatch):
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "7")
    results = sweep(toy.normals_and_blas_threads, range(4), jobs=2)
    assert results == [[toy.normals(seed).tolist(), "1"] for seed in range(4)]
    assert os.environ["OPENBLAS_NUM_THREADS"] == "7"


@pytest.mark.parametrize("task, error", [("raise", ZeroDivisionError), ("die", ChildProcessError)])
def test_a_failed_task_stops_the_other_workers(task, error):
    with pytest.raises(error):
        sweep(toy.fail_or_hang, ["hang", task, task], jobs=2)
    assert not multiprocessing.active_children()


def test_a_failed_task_leaves_no_work_queued_on_a_borrowed_executor():
    failed, queued = Future(), Future()
    failed.set_exception(ZeroDivisionError())
    executor, futures = Executor(), iter([failed, queued])
    executor.submit = lambda *task: next(futures)
    with pytest.raises(ZeroDivisionError):
        sweep(toy.normals, [1, 2], executor=executor)
    assert queued.cancelled()


def test_only_new_settings_are_computed(squares):
    assert squares(1, 2) == [1, 2]
    assert squares(3, 2, 1) == [3]


def test_an_interrupted_sweep_resumes(squares, tmp_path):
    (tmp_path / "log.fail3").touch()
    with pytest.raises(KeyboardInterrupt):
        squares(1, 2, 3, 4)
    (tmp_path / "log.fail3").unlink()
    assert squares(1, 2, 3, 4) == [3, 4]


@pytest.mark.parametrize("content", [b"[\xff", b"{}", b"[]", b"null", b"7"])
def test_a_damaged_checkpoint_is_computed_again(squares, tmp_path, content):
    squares(5)
    next((tmp_path / "saved").iterdir()).write_bytes(content)
    assert squares(5) == [5]


def test_editing_any_formula_in_the_package_invalidates_checkpoints(squares, tmp_path, monkeypatch):
    assert sweeping._PACKAGE == Path(sys.modules["blr_ref"].__file__).parent
    formula = tmp_path / "package" / "families" / "formula.py"
    formula.parent.mkdir(parents=True)
    formula.write_text("a = 1")
    monkeypatch.setattr(sweeping, "_PACKAGE", tmp_path / "package")
    assert (squares(2), squares(2)) == ([2], [])
    formula.write_text("a = 2")
    assert squares(2) == [2]
    # That process still ran the old formula, so one started after the edit must not trust it.
    monkeypatch.setattr(sweeping, "_PACKAGE_AT_IMPORT", sweeping._package_digest())
    assert squares(2) == [2]


def test_checkpoints_follow_the_function_and_its_own_source(tmp_path, monkeypatch):
    source = tmp_path / "student.py"
    source.write_text("def f(x): return x + 1\ndef g(x): return -x")
    monkeypatch.syspath_prepend(tmp_path)
    student = importlib.import_module("student")
    run = partial(sweep, tasks=[1], checkpoints=tmp_path)
    assert (run(student.f), run(student.g)) == ([2], [-1])
    source.write_text("def f(x): return x + 100")
    assert run(student.f) == [2]  # Edited, but the old code is still the one loaded.
    assert run(importlib.reload(student).f) == [101]
    del sys.modules["student"]


def test_a_function_that_can_hide_settings_gets_no_checkpoints(tmp_path):
    assert sweep(lambda x: -x, [1, 2], jobs=2) == [-1, -2]
    with pytest.raises(ValueError, match="top of a module"):
        sweep(lambda x: -x, [1], checkpoints=tmp_path)


def test_checkpoints_tell_arrays_and_keywords_apart(tmp_path):
    calls = [partial(toy.normals, seed=np.array(seed)) for seed in ([1, 2], [1, 3])]
    for call in calls + calls:
        assert sweeping.sweep([call], checkpoints=tmp_path) == [call().tolist()]
    assert len(list(tmp_path.iterdir())) == 2


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def is_running(pid):
    with suppress(OSError):
        return "zombie" not in Path(f"/proc/{pid}/status").read_text()
    return False


NAPS = """
import os, signal, sys, time
from functools import partial
from pathlib import Path
from blr_ref._base.sweep import sweep

def nap(folder, index):
    (folder / f"{index}-{os.getpid()}.started").touch()
    while index > 1 and (folder / "hang").exists():
        time.sleep(0.05)
    return index

signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job starts without it.
folder = Path(sys.argv[1])
try:
    print(sweep([partial(nap, folder, i) for i in range(4)], jobs=2, checkpoints=folder))
except KeyboardInterrupt:
    sys.exit(130)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="looks for the workers in /proc")
@pytest.mark.parametrize("ctrl_c", [True, False], ids=["Ctrl-C", "killed"])
def test_workers_end_with_their_parent_and_what_they_finished_is_kept(tmp_path, ctrl_c):
    (tmp_path / "hang").touch()
    command = [sys.executable, "-c", NAPS, tmp_path]
    options = {"cwd": Path(__file__).parents[2], "text": True}
    with subprocess.Popen(command, stderr=subprocess.PIPE, process_group=0, **options) as parent:
        try:
            wait_for(lambda: [len([*tmp_path.glob(x)]) for x in ("*.started", "*.json")] == [4, 2])
            os.killpg(parent.pid, signal.SIGINT) if ctrl_c else parent.kill()
            pids = [path.stem.split("-")[1] for path in tmp_path.glob("*.started")]
            wait_for(lambda: not any(map(is_running, pids)))
        finally:
            (tmp_path / "hang").unlink()
        assert not ctrl_c or (parent.communicate()[1], parent.returncode) == ("", 130)
    assert subprocess.check_output(command, **options) == "[0, 1, 2, 3]\n"
    assert len(list(tmp_path.glob("*.started"))) == 4 + 2


def test_progress_shows_the_time_left_only_when_asked(capsys):
    sweep(toy.normals, [1, 2])
    assert capsys.readouterr().err == ""
    sweep(toy.normals, [1, 2], progress="seeds")
    assert re.search(r"2/2, [\d:]+ gone, [\d:]+ left", capsys.readouterr().err)


def name_and_seed(name, seed):
    return f"{name}{seed}"


def test_each_distinct_arm_runs_once_for_each_seed(capsys):
    arms = {key: partial(name_and_seed, name) for key, name in enumerate("aba")}
    done = Run(progress=True).repeat(arms, [7, 8, 9], "arms")
    assert done == {0: ["a7", "a8", "a9"], 1: ["b7", "b8", "b9"], 2: ["a7", "a8", "a9"]}
    assert "6/6" in capsys.readouterr().err


def test_seeds_differ_between_runs_and_streams_and_extend_each_other():
    groups = [Run(seed=0).seeds(20), Run(seed=1).seeds(20), Run(seed=0).seeds(20, stream=1)]
    assert len(set().union(*groups)) == 60
    assert Run(seed=0).seeds(3) == groups[0][:3]
