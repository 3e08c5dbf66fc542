"""Assemble a Pyodide for the tests, from npm and PyPI: python -m tests.browser.runtime FOLDER

The runtime is the pinned release, and NumPy is a real build for it. SciPy and Matplotlib are in
neither registry for this platform, so the files of stand_ins/ take their place.
"""

import hashlib
import json
import shutil
import subprocess
import sys
import tempfile
import zipfile
from importlib import metadata
from pathlib import Path

from derivations import run

STAND_INS = Path(__file__).with_name("stand_ins")


def download(folder):
    with tempfile.TemporaryDirectory() as scratch:
        subprocess.run(["npm", "pack", "-s", f"pyodide@{run.VERSION}"], cwd=scratch, check=True)
        shutil.unpack_archive(next(Path(scratch).glob("*.tgz")), scratch)
        shutil.copytree(Path(scratch, "package"), folder)
    info = json.loads((folder / "pyodide-lock.json").read_text())["info"]
    pip = [sys.executable, "-m", "pip", "download", "-q", "--no-deps", "--pre", "-d", folder]
    pip += ["--only-binary", ":all:", "--python-version", info["python"]]
    platform = f"pyemscripten_{info['abi_version']}_wasm32"
    subprocess.run([*pip, "--platform", platform, "numpy"], check=True)


def stand_in(name, folder):
    """A wheel of the stand-in, or an empty one if the tests never import the package."""
    wheel, source = folder / f"{name}-0-py3-none-any.whl", STAND_INS / f"{name}.py"
    with zipfile.ZipFile(wheel, "w") as archive:
        archive.writestr(f"{name}-0.dist-info/METADATA", f"Name: {name}\nVersion: 0\n")
        if source.exists():
            archive.write(source, source.name)
    return wheel


def fill(folder):
    """Point the release's own list of packages at wheels that are here."""
    lock = json.loads((folder / "pyodide-lock.json").read_text())
    wheels = {"numpy": next(folder.glob("numpy-*.whl"))}
    wheels |= {name: stand_in(name, folder) for name in ("scipy", "matplotlib", "pillow")}
    needs = {
        "joblib": [name for name in ["cloudpickle"] if name in str(metadata.requires("joblib"))]
    }
    for name in [*run.packages(), *needs["joblib"]]:
        wheel = wheels.get(name) or run.repack(name, folder)
        digest = hashlib.sha256(wheel.read_bytes()).hexdigest()
        # A KeyError here means that Pyodide lacks a dependency: add it to run.CARRIED.
        entry = lock["packages"][name]
        entry.update(file_name=wheel.name, sha256=digest, depends=needs.get(name, []))
    (folder / "pyodide-lock.json").write_text(json.dumps(lock))


if __name__ == "__main__":
    download(Path(sys.argv[1]))
    fill(Path(sys.argv[1]))
