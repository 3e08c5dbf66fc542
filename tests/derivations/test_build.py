"""The book's notebooks run, and its build publishes what it should. Needs the `book` extra."""

import re
import shutil
import zipfile

import matplotlib.pyplot as plt
import pytest

from blr_ref import __version__
from derivations import refresh

for tool in ("furo", "myst_parser", "nbclient", "pypandoc", "typst"):
    pytest.importorskip(tool, reason='needs pip install ".[book]"')

import nbclient  # noqa: E402
import nbformat  # noqa: E402

from derivations import build  # noqa: E402
from derivations.forms import notebooks, pages, printed, references  # noqa: E402

LESSON = r"""# 1. A lesson

See [`step`](../blr_ref/rule.py), [the API](../docs/api.md#api) and `f[0](x)`, for $a \odot b$.

![A picture](pictures/01-a.png)

```math
\big\langle a, b \big\rangle = 1
```

```py
an excerpt
```

```python
print(6 * 7)
```

<!-- output -->
```text
42
```

**3.** Why?

<details>
<summary>Solution</summary>

```python
because
```

<!-- output -->
```text
so
```

</details>

The end. See [Lin et al. 2020](bibliography.md).
"""
BIBLIOGRAPHY = """# Bibliography

- **Khan & Lin 2020.** *Second.*
- **Lin, Khan & Schmidt 2019.** *Earlier.*
- **Lin, Schmidt & Khan 2020.** *Cited.*
"""


@pytest.fixture
def root(tmp_path):
    """A repository with one lesson and one problem set."""
    stubs = ["README", "docs/api", "docs/tutorial", "figures/README", "derivations/teaching"]
    stubs += [f"derivations/{name}" for name in (*build.APPENDICES, "problems/1-a/README")]
    files = {f"{name}.md": "# API\n" for name in stubs} | {
        "blr_ref/rule.py": "import math\n\n\ndef step(): ...\n",
        "derivations/README.md": "# Book\n\n## Part I\n\n| L |\n| - |\n| [1](01-a.md) |\n",
        "derivations/01-a.md": LESSON,
        "derivations/bibliography.md": BIBLIOGRAPHY,
        "blr_ref/__init__.py": f"__version__ = {__version__!r}",
        "blr_ref/data/README.md": "",
        "derivations/problems/README.md": "# Sets\n\n[Answers](solutions/a.py), [all](solutions)\n",
        "derivations/problems/1-a/starter.py": "",
        "derivations/problems/solutions/README.md": "# THE_ANSWER\n",
        "derivations/problems/solutions/a.py": "THE_ANSWER = 1\n",
    }
    for name, text in files.items():
        build.write(tmp_path / "root" / name, text)
    for name in ("setup.cfg", "pyproject.toml", "LICENSE"):
        shutil.copy(refresh.FOLDER.parent / name, tmp_path / "root")
    (pictures := tmp_path / "root/derivations/pictures").mkdir()
    shutil.copy(refresh.FOLDER.parent / "docs/performance.png", pictures / "01-a.png")
    return (tmp_path / "root").resolve()


@pytest.mark.parametrize("page", refresh.LESSONS, ids=lambda page: page.stem)
def test_a_notebook_runs_and_has_no_dead_link(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    notebook, namespace = build.notebook(page), {"__name__": "__main__"}
    nbformat.validate(notebook)
    monkeypatch.setattr(plt, "show", lambda: None)
    plt.switch_backend("Agg")
    with plt.rc_context():
        for cell in notebook.cells:
            if cell.cell_type == "code":
                exec(cell.source, namespace)
                plt.close("all")
                continue
            attached = {f"attachment:{name}" for name in cell.get("attachments", ())}
            for url in filter(None, (link["url"] for link in pages.LINK.finditer(cell.source))):
                assert url in attached or url.startswith("http")
            assert "```math" not in cell.source
            assert cell.source.count("<details>") == cell.source.count("</details>")
    assert "not of yours" not in capsys.readouterr().out
    assert f"attachment:{page.stem}.png" not in nbformat.writes(notebook)  # It is an output.


@pytest.mark.parametrize("page", refresh.LESSONS[::16], ids=lambda page: page.stem)
def test_a_notebook_draws_and_prints_in_a_real_kernel(page, tmp_path, monkeypatch):
    monkeypatch.delenv("MPLBACKEND", raising=False)
    cells = nbclient.execute(build.notebook(page), cwd=str(tmp_path)).cells
    outputs = [output for cell in cells for output in cell.get("outputs", ())]
    assert any("image/png" in output.get("data", ()) for output in outputs)
    assert any(output.get("name") == "stdout" for output in outputs)


def test_a_changed_number_is_explained_and_does_not_stop_the_notebook(tmp_path):
    code = notebooks.gentle('ρ = 2; assert (\n    ρ < 1\n), "too long"  # why\nprint("carried on")')
    cells = [nbformat.v4.new_code_cell(source) for source in (notebooks.SETUP, code)]
    run = nbclient.execute(nbformat.v4.new_notebook(cells=cells), cwd=str(tmp_path))
    said = "".join(output.text for output in run.cells[1].outputs)
    assert re.search(r"(?s)not of yours.*ρ < 1.*too long.*carried on", said)


def test_the_playground_stays_alive_under_a_notebooks_interactive_back_end(tmp_path):
    opening = "%matplotlib nbagg\nimport gc, blr_ref as blr\nfigure = blr.figures.explore()"
    press = """from matplotlib.backend_bases import KeyEvent
gc.collect()
figure.canvas.callbacks.process("key_press_event", KeyEvent("key_press_event", figure.canvas, " "))
print([text.get_text() for axes in figure.axes for text in axes.texts])"""
    cells = [nbformat.v4.new_code_cell(source) for source in (opening, press)]
    run = nbclient.execute(nbformat.v4.new_notebook(cells=cells), cwd=str(tmp_path))
    assert "'Play'" in run.cells[1].outputs[-1].text


def test_an_excerpt_is_text_and_a_solution_is_a_collapsed_cell(root):
    cells = build.notebook(root / "derivations/01-a.md").cells
    _, run, solution = (cell for cell in cells if cell.cell_type == "code")
    assert (run.source, run.outputs[0].text) == ("print(6 * 7)", "42\n")
    assert solution.source.endswith("because") and solution.metadata.jupyter.source_hidden
    assert not solution.outputs


def test_a_page_read_alone_says_where_its_links_led(root):
    text, end = references.standalone(root / "derivations/01-a.md")
    assert "See `step` [1], the API [2] and `f[0](x)`" in text
    assert "1. `blr_ref/rule.py`\n2. “API”" in end
    assert "Cited" in end and "Earlier" not in end and "Second" not in end


def test_given_the_sites_address_a_notebook_links_to_it_and_installs_from_it(root):
    text = nbformat.writes(build.notebook(root / "derivations/01-a.md", "https://example.org/b/"))
    assert "(https://example.org/b/docs/api.html)" in text
    assert f"%pip install https://example.org/b/{pages.WHEEL}" in text


@pytest.mark.parametrize("page", refresh.LESSONS, ids=lambda page: page.stem)
def test_every_paper_that_a_lesson_links_to_is_listed(page):
    listed = references.standalone(page)[1]
    for label in re.findall(r"\[([^\[\]]* \d{4})\]\(bibliography", pages.read(page)):
        first, *_, year = label.replace(",", "").split()
        assert re.search(rf"\*\*{first}\b.*{year}", listed), label


def test_printed_bars_are_not_spaced_as_relations(root):
    build.write(page := root / "derivations/01-a.md", "# A\n\n$|x| + \\|y\\|$ and `$parallel$`\n")
    text = printed.chapter(page)
    assert text.count('class("normal"') == 4 and "`$parallel$`" in text


def test_printed_solutions_come_last_under_their_numbers(root):
    text = printed.chapter(root / "derivations/01-a.md")
    assert text.index("The end.") < text.index("Solution 3") < text.index("because")


def test_a_sized_bracket_is_not_printed_as_its_name(root):
    assert "[$chevron.l$]" in printed.chapter(root / "derivations/01-a.md")


def test_the_build_makes_four_forms_and_hides_the_solutions(root, tmp_path):
    build.build(root, out := tmp_path / "out")
    for name in ("book.pdf", "handouts/01-a.pdf"):
        assert (out / name).read_bytes().startswith(b"%PDF")
    nbformat.validate(nbformat.read(out / "notebooks/01-a.ipynb", 4))
    assert 'href="../blr_ref/rule.py.html#L-4"' in build.read(out / "html/derivations/01-a.html")
    with zipfile.ZipFile(out / "html/derivations/problems/1-a/1-a.zip") as archive:
        assert archive.namelist() == ["1-a/README.md", "1-a/starter.py"]
    with zipfile.ZipFile(out / "html" / pages.WHEEL) as archive:
        assert "blr_ref/rule.py" in archive.namelist()
    files = [file for file in out.rglob("*") if file.is_file()]
    assert not [file for file in files if b"the_answer" in file.read_bytes().lower()]


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("[gone](gone.md)", "dead link to gone.md"),
        (r"$\nonsense{x}$", "01-a.md"),
        ("[no heading](../docs/api.md#gone)", "Sphinx gave the warnings"),
    ],
)
def test_a_fault_stops_the_build(root, tmp_path, fault, message):
    build.write(root / "derivations/01-a.md", f"{LESSON}\n{fault}\n")
    with pytest.raises(SystemExit, match=re.escape(message)):
        build.build(root, tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_an_unlisted_lesson_stops_the_build(root, tmp_path):
    build.write(root / "derivations/02-b.md", "# 2. Another\n")
    with pytest.raises(SystemExit, match="list 02-b.md once"):
        build.build(root, tmp_path / "out")


def test_the_build_does_not_replace_a_folder_of_the_users(root, tmp_path):
    build.write(mine := tmp_path / "notebooks/mine.ipynb", "{}")
    with pytest.raises(SystemExit, match="Name another folder"):
        build.build(root, tmp_path)
    assert mine.exists()


def test_dead_links_anchors_and_remote_scripts_are_found(tmp_path):
    alive = '<a id="x" href="#x"></a><a href="a.html?v=1"></a><a href="https://example.org"></a>'
    dead = '<a href="b.html"></a><a href="a.html#y"></a><script src="https://example.org/a.js">'
    build.write(tmp_path / "a.html", alive + dead)
    found = {line.split()[-1] for line in build.dead_links(tmp_path)}
    assert found == {"b.html", "a.html#y", "https://example.org/a.js"}
