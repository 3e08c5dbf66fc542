"""The Python behind the Run button, outside a browser and with the real SciPy and Matplotlib."""

import base64
import io
import shutil

import matplotlib.pyplot as plt
import pytest
from PIL import Image, ImageColor

from blr_ref.plot import PALETTE
from derivations import run
from derivations.run.static import kernel

SETS = sorted(file.parent for file in run.ROOT.glob("derivations/problems/*/starter.py"))


@pytest.fixture
def python(monkeypatch):
    """A kernel, whose `sent(kind)` lists what it has sent of that kind."""
    monkeypatch.setattr(kernel.tqdm, "monitor_interval", kernel.tqdm.monitor_interval)
    messages = []
    with plt.rc_context():
        made = kernel.Kernel(lambda *message: messages.append(message))
        made.sent = lambda kind: [content for sort, content in messages if sort == kind]
        yield made


def test_each_figure_is_sent_once_in_the_books_colours(python):
    draw = "plt.plot([0, 1], lw=9)\n"
    python.lesson([f"import matplotlib.pyplot as plt\n{draw}", f"{draw}plt.show()\n{draw}"])
    first, second = python.sent("picture")
    colours = Image.open(io.BytesIO(base64.b64decode(first))).convert("RGB").getcolors(10**6)
    assert ImageColor.getrgb(PALETTE[0]) in [colour for _, colour in colours]
    assert first == second


def test_a_result_depends_on_the_blocks_and_not_on_earlier_presses(python):
    blocks = ["x = [0]; print('hidden')", "x[0] += 1; print(*x)", "x[0] += 10; print(*x)"]
    for count in (2, 2, 3, 3, 2):
        python.lesson(blocks[:count])
    python.lesson(["x = [5]", *blocks[1:]])
    assert "".join(python.sent("text")).split() == ["1", "1", "11", "11", "1", "16"]


def test_an_error_names_the_readers_line_and_none_of_the_kernels(python):
    assert python.lesson(["", "rho = 2\nrho / 0", "print('never')"]) == 1
    (error,) = python.sent("error")
    assert '"block 2", line 2' in error and "rho / 0" in error
    assert "kernel" not in error and not python.sent("text")


def test_a_changed_number_fails_its_assert_and_still_shows_its_result(python):
    assert python.lesson(["rho = 2\nassert rho < 1\nprint(3 * rho)"]) is None
    assert "".join(python.sent("text")) == f"Line 2 is no longer true. {kernel.CHECK}\n6\n"


@pytest.mark.parametrize("folder", SETS, ids=lambda folder: folder.name)
def test_a_sets_solution_passes_after_its_starter_has_failed(python, folder, tmp_path):
    copy = shutil.copytree(folder.parent, tmp_path / "sets") / folder.name
    for file in (folder / "starter.py", folder.parent / "solutions" / f"{folder.name}.py"):
        assert python.problem_set(str(copy), file.read_text(encoding="utf-8"), "check.py") is None
    lines = "".join(python.sent("text")).splitlines()
    before, after = (line.split() for line in lines if line.endswith("parts pass."))
    assert before[0] == "0" and after[0] == after[2]


def test_pyodide_is_the_pinned_release_unless_a_copy_is_named(monkeypatch):
    monkeypatch.delenv("BLR_PYODIDE", raising=False)
    assert f"/v{run.VERSION}/" in run.pyodide_url()
    monkeypatch.setenv("BLR_PYODIDE", "../pyodide")
    assert run.pyodide_url() == "../pyodide/"
