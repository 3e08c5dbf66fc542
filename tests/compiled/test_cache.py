"""The cache never serves the wrong kernel, and never stops a run."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest

import blr_ref as blr
from blr_ref._compiled import cache

pytestmark = pytest.mark.skipif(not cache.available(), reason="needs Numba")


def scaling(factor):
    def times(x):
        return factor * x

    times = cache.jitable(times, inline=False)
    return lambda x: times(x)


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    return tmp_path / "blr_ref" / "kernels"


def afresh(factor, x=1.0):
    """As a new process would: with nothing but the disk to go on."""
    return cache.kernel.__wrapped__(scaling, factor)(x)


def written(home):
    return {path: path.stat().st_mtime_ns for path in home.rglob("*.nb?")}


def test_each_choice_signature_source_and_flag_has_an_index_of_its_own(home, monkeypatch):
    assert [afresh(2), afresh(3), afresh(3, np.ones(1))] == [2, 3, 3]
    monkeypatch.setattr(cache, "_sources", lambda: "an upgrade")
    assert afresh(2) == 2
    monkeypatch.setattr(cache, "_FASTMATH", ())
    assert afresh(2) == 2
    assert [len(written(kernel)) for kernel in home.iterdir()] == [2] * 5


@pytest.mark.parametrize("suffix", ["nbc", "nbi"])
@pytest.mark.parametrize("share", [0, 0.5])
def test_a_damaged_file_is_replaced(home, suffix, share):
    afresh(2)
    (path,) = home.rglob(f"*.{suffix}")
    os.truncate(path, size := int(share * path.stat().st_size))
    assert afresh(2) == 2 and path.stat().st_size > size


def test_a_failed_write_still_runs_and_leaves_no_trap(home, monkeypatch):
    afresh(2)

    def no_room_for_data(source, target, replace=os.replace):
        if str(target).endswith(".nbc"):
            raise OSError(28, "No space left on device")
        replace(source, target)

    with monkeypatch.context() as patch:
        patch.setattr(os, "replace", no_room_for_data)
        assert afresh(3) == 3 and len(written(home)) == 2
    assert [afresh(3), afresh(2)] == [3, 2]


def test_it_runs_with_no_writable_folder(tmp_path):
    (tmp_path / "blr_ref").write_text("a file in the folder's place")
    assert afresh(2) == 2 and not written(Path(__file__).parent)


def test_a_folder_that_forbids_writing_is_left_alone(home, monkeypatch):
    monkeypatch.setattr(Path, "write_bytes", Mock(side_effect=PermissionError))
    assert afresh(2) == 2 and not written(home) and not written(Path(__file__).parent)


def test_the_kernels_unused_the_longest_are_dropped(home, monkeypatch):
    monkeypatch.setattr(cache, "_KEPT", 2)
    afresh(2)
    used = written(home)
    afresh(3)
    for kernel in home.iterdir():
        os.utime(kernel, (0, 0))
    afresh(2), afresh(4)
    assert len(list(home.iterdir())) == 2 and used.items() <= written(home).items()


RIDGE = """
import blr_ref as blr
ridge = blr.Risk(blr.Linear(1), [-1, 0, 1], [1, 3, 8], likelihood="squared")
print(*blr.algorithms.sag(ridge, [0, 0], steps=20_000, rho=0.05, rng=0).q.mean)
"""


def run_ridge(folder=None, first="", **changes):
    environment = {k: v for k, v in (os.environ | changes).items() if v is not None}
    command = [sys.executable, "-W", "error", "-c", first + RIDGE]
    output = subprocess.check_output(command, cwd=folder, env=environment, text=True)
    return [float(word) for word in output.split()]


def test_a_new_process_reuses_a_kernel_until_its_formula_is_edited(tmp_path):
    package, user = tmp_path / "site" / "blr_ref", tmp_path / "user"
    shutil.copytree(Path(blr.__file__).parent, package, ignore=shutil.ignore_patterns("*.nb?"))
    where = dict(folder=package.parent, NUMBA_CACHE_DIR=None, XDG_CACHE_HOME=str(user))
    assert run_ridge(**where) == pytest.approx([7 / 3, 3])
    files = written(user)
    assert run_ridge(**where) == pytest.approx([7 / 3, 3])
    assert len(files) == 2 and written(user) == files and not written(package)

    source = package / "problems" / "likelihoods" / "real.py"
    source.write_bytes(source.read_bytes().replace(b"return f - y", b"return f - 2 * y"))
    assert run_ridge(**where) == pytest.approx([14 / 3, 6]) and len(written(user)) == 4


@pytest.mark.parametrize(
    "how", [dict(first="import sys; sys.modules['numba'] = None"), dict(NUMBA_DISABLE_JIT="1")]
)
def test_without_numba_the_reference_runs(home, how):
    assert run_ridge(**how) == pytest.approx([7 / 3, 3]) and not home.exists()
