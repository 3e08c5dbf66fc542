"""The sdist and the wheel, built from a copy of the tracked files, hold what they should."""

import re
import shutil
import subprocess
import sys
import tarfile
import zipfile
from email import message_from_bytes
from pathlib import Path

import pytest
from packaging.requirements import Requirement

ROOT = Path(__file__).parents[2]
LITTER = ("tests/__pycache__/a.pyc", "blr_ref/__pycache__/a.nbi", "figures/.checkpoints/a/b.json")

pytestmark = pytest.mark.skipif(not (ROOT / ".git").exists(), reason="needs a git checkout")


@pytest.fixture(scope="module")
def tracked():
    listing = subprocess.check_output(["git", "ls-files", "-z"], cwd=ROOT, encoding="utf-8")
    return {name for name in listing.split("\0") if (ROOT / name).is_file()}


@pytest.fixture(scope="module")
def dist(tracked, tmp_path_factory):
    tree = tmp_path_factory.mktemp("tree")
    for name in (*tracked, *LITTER):
        (tree / name).parent.mkdir(parents=True, exist_ok=True)
        if name in LITTER:
            (tree / name).touch()
        else:
            shutil.copy(ROOT / name, tree / name)
    build = "import setuptools.build_meta as b; b.build_sdist('dist'); b.build_wheel('dist')"
    done = subprocess.run([sys.executable, "-c", build], cwd=tree, capture_output=True)
    assert done.returncode == 0, done.stderr.decode(errors="replace")
    return tree / "dist"


@pytest.fixture(scope="module")
def wheel(dist):
    with zipfile.ZipFile(next(dist.glob("*.whl"))) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


@pytest.fixture(scope="module")
def metadata(wheel):
    return message_from_bytes(next(wheel[name] for name in wheel if name.endswith("/METADATA")))


def test_the_sdist_holds_every_tracked_file_and_no_litter(dist, tracked):
    with tarfile.open(next(dist.glob("*.tar.gz"))) as archive:
        names = {entry.name.split("/", 1)[1] for entry in archive if entry.isfile()}
    assert {name for name in names if ".egg-info/" not in name} == tracked | {"PKG-INFO"}


def test_the_wheel_holds_the_whole_package_and_nothing_else(wheel, tracked):
    """A folder without an __init__.py works in a checkout, but is left out of the wheel."""
    package = {name for name in tracked if name.startswith("blr_ref/")}
    assert {name for name in wheel if ".dist-info/" not in name} == package


def test_the_metadata_names_the_licence_of_every_data_file(wheel, metadata):
    page = wheel["blr_ref/data/README.md"].decode()
    licences = dict(re.findall(r"^\| `(.+?)` \|.*\| `(.+?)` \|", page, re.MULTILINE))
    data = {Path(name).name for name in wheel if name.startswith("blr_ref/data/")}
    assert licences.keys() == data - {"README.md"}
    assert set(metadata["License-Expression"].split(" AND ")) == {"MIT", *licences.values()}
    shipped = {name.split("/licenses/")[1] for name in wheel if ".dist-info/licenses/" in name}
    assert shipped == set(metadata.get_all("License-File")) == {"LICENSE", "blr_ref/data/README.md"}


def test_numba_is_required_and_no_requirement_has_an_upper_bound(metadata):
    required = [r for r in map(Requirement, metadata.get_all("Requires-Dist")) if not r.marker]
    assert "numba" in {r.name for r in required}
    assert {clause.operator for r in required for clause in r.specifier} <= {">=", "!="}
