"""A Sphinx extension: Run buttons for the lessons and the problem sets.

static/run.js draws the buttons, static/worker.js starts Pyodide, and static/kernel.py runs the
code. The environment variable BLR_PYODIDE names a copy of Pyodide to use instead of the official
one: a URL, or a path from the site's front page.
"""

import configparser
import json
import os
import re
import shutil
import zipfile
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sphinx.application import Sphinx

ROOT = Path(__file__).resolve().parents[2]
STATIC = Path(__file__).resolve().parent / "static"
VERSION = "314.0.8"
OFFICIAL = f"https://cdn.jsdelivr.net/pyodide/v{VERSION}/full/"
# Pyodide lacks these two. The site carries Lark, and without Numba the NumPy code does the work.
CARRIED, OMITTED = ["lark"], ["numba"]
LESSON = re.compile(r"derivations/\d[^/]*")
WORKBENCH = """## Work in the browser

This is `starter.py`, and it needs no installation. Press **Edit** to fill it in, and **Run** for
the verdicts of `check.py`. **Run as script** runs your file alone, for experiments. Your work is
kept in this browser only, so **Download** it to keep it or hand it in.

````python
{}````

"""


def packages() -> list[str]:
    """The library's dependencies that come from Pyodide's distribution."""
    (config := configparser.ConfigParser()).read(ROOT / "setup.cfg", encoding="utf-8")
    names = re.findall(r"^[\w-]+", config["options"]["install_requires"], re.M)
    return [name for name in names if name not in CARRIED + OMITTED]


def repack(name: str, folder: Path) -> Path:
    """The wheel of an installed pure-Python package, so that a build needs no network."""
    package = metadata.distribution(name)
    wheel = folder / f"{name}-{package.version}-py3-none-any.whl"
    with zipfile.ZipFile(wheel, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        for file in package.files:
            if not {"..", "__pycache__"} & set(file.parts):
                archive.write(file.locate(), file)
    return wheel


def problem_set(page: str) -> Path | None:
    """The folder of the problem set that this page describes, if it describes one."""
    folder = (ROOT / page).parent
    return folder if page.endswith("/README") and (folder / "starter.py").exists() else None


def add_starter(app: "Sphinx", page: str, source: list[str]) -> None:
    """Put a set's starter after its section on code, or failing that at its end."""
    if folder := problem_set(page):
        text = source[0] + "\n"
        end = re.search(r"^## Code\n.*?^(?=## )|\Z", text, re.M | re.S).end()
        starter = (folder / "starter.py").read_text(encoding="utf-8")
        source[0] = text[:end] + WORKBENCH.format(starter) + text[end:]


def add_buttons(app: "Sphinx", page: str, *_: object) -> None:
    if (folder := problem_set(page)) or LESSON.fullmatch(page):
        app.add_css_file("run/run.css")
        options = {"data-set": folder.name} if folder else {}
        app.add_js_file("run/run.js", loading_method="defer", **options)


def write_files(app: "Sphinx", error: Exception | None) -> None:
    """Everything that a press of Run fetches from the site."""
    if error:
        return
    out = Path(app.outdir, "_static/run")
    shutil.copytree(STATIC, out, ignore=shutil.ignore_patterns("__pycache__"), dirs_exist_ok=True)
    for folder in filter(None, map(problem_set, app.env.found_docs)):
        with zipfile.ZipFile(out / f"{folder.name}.zip", "w", strict_timestamps=False) as archive:
            for file in [*folder.iterdir(), *folder.parent.glob("*.py")]:
                if file.is_file():
                    archive.write(file, file.relative_to(folder.parent))
    [library] = Path(app.outdir).glob("blr_ref-*.whl")  # which the site offers for download
    wheels = [Path(shutil.copy(library, out)), *(repack(name, out) for name in CARRIED)]
    settings = {"pyodide": pyodide_url(), "packages": packages()}
    settings["wheels"] = [wheel.name for wheel in wheels]
    (out / "settings.json").write_text(json.dumps(settings), encoding="utf-8")


def pyodide_url() -> str:
    return (os.environ.get("BLR_PYODIDE") or OFFICIAL).rstrip("/") + "/"


def setup(app: "Sphinx") -> dict[str, Any]:
    app.connect("source-read", add_starter)
    app.connect("html-page-context", add_buttons)
    app.connect("build-finished", write_files)
    return {"parallel_read_safe": True}
