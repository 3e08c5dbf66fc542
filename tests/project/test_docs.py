"""The Markdown pages stay true: their code runs, their links resolve, their maths renders."""

import ast
import re
import textwrap
from pathlib import Path
from urllib.parse import unquote

import matplotlib
import pytest

ROOT = Path(__file__).resolve().parents[2]
FOLDERS = ("benchmarks", "derivations", "docs", "figures")
PAGES = sorted([*ROOT.glob("*.md"), *(p for f in FOLDERS for p in (ROOT / f).rglob("*.md"))])

FENCE = re.compile(r"^ *```(\w*)[^\n]*\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)
LINK = re.compile(r"\[((?:[^\[\]]|\[[^\[\]]*\])*)\]\(([^)\s]+)(?: +\"[^\"]*\")?\)")
CODE_NAME = re.compile(r"`([A-Za-z_][\w.]*)(?:\(\))?`")

every_page = pytest.mark.parametrize("page", PAGES, ids=lambda p: p.relative_to(ROOT).as_posix())


def read(path):
    return path.read_text(encoding="utf-8")


def prose(page):
    return FENCE.sub("", read(page))


def run_code(page):
    """Run the Python blocks in one namespace, with the page's own line numbers in tracebacks."""
    text, namespace = read(page), {"__name__": "__main__"}
    for block in FENCE.finditer(text):
        if block[1] == "python":
            source = "\n" * text.count("\n", 0, block.start(2)) + textwrap.dedent(block[2])
            exec(compile(source, str(page), "exec"), namespace)


def anchors(page):
    """The anchors that GitHub gives to the headings; repeats are numbered."""
    slugs = [
        re.sub(r"[^\w\- ]", "", LINK.sub(r"\1", title).strip().lower()).replace(" ", "-")
        for title in re.findall(r"^#+ (.*)$", prose(page), re.MULTILINE)
    ]
    return {f"{s}-{n}" if (n := slugs[:i].count(s)) else s for i, s in enumerate(slugs)}


def defined_names(scope):
    """What a module and its classes define. Imports and local variables do not count."""
    for node in scope.body:
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            yield node.name
        if isinstance(node, ast.ClassDef):
            yield from defined_names(node)
        if isinstance(node, ast.Assign | ast.AnnAssign):
            targets = node.targets if isinstance(node, ast.Assign) else [node.target]
            yield from (n.id for t in targets for n in ast.walk(t) if isinstance(n, ast.Name))


def dead_links(page):
    text = prose(page)
    images = [("", source) for source in re.findall(r'<img[^>]*\bsrc="([^"]+)"', text)]
    links = LINK.findall(text)
    nested = [inner for label, _ in links for inner in LINK.findall(label)]
    for label, url in links + nested + images:
        if re.match(r"[a-z]+:", url):
            continue
        path, _, anchor = unquote(url).partition("#")
        target = page.parent / path if path else page
        if not target.exists():
            yield f"{url}: no such file"
        elif target.suffix == ".md" and anchor and anchor not in anchors(target):
            yield f"{url}: no such heading"
        elif target.suffix == ".py" and (code := CODE_NAME.fullmatch(label)):
            name = code[1].rpartition(".")[2]
            if code[1] != target.name and name not in defined_names(ast.parse(read(target))):
                yield f"{url}: does not define {name}"


def fragile_maths(page):
    """Formulas that GitHub garbles, because it reads them as Markdown first."""
    if "\\operatorname" in read(page):
        yield "GitHub refuses \\operatorname: use \\mathrm"
    text = re.sub(r"\$`[^`]*`\$|`[^`]*`|\\\$", "code", prose(page))
    text = re.sub(r"\$\$.*?\$\$", "", text, flags=re.DOTALL)
    for line in text.splitlines():
        if line.count("$") % 2:
            yield f"{line}: keep an inline formula on one line"
            continue
        for before, formula, after in re.findall(r"(.?)\$([^$]+)\$(?=(.?))", line):
            if before not in " (" or after.isalnum():
                yield f"${formula}$: set it off with spaces"
            if re.search(r"\\[^A-Za-z ]|\*|<[A-Za-z]|[})\]|']_", formula):
                yield f"${formula}$: Markdown takes its punctuation; use a math block"


@pytest.mark.parametrize(  # tests/derivations runs the lessons.
    "page",
    [p for p in PAGES if not p.name[0].isdigit()],
    ids=lambda p: p.relative_to(ROOT).as_posix(),
)
def test_code_runs(page, tmp_path, monkeypatch):
    matplotlib.use("Agg")
    monkeypatch.chdir(tmp_path)
    run_code(page)


@every_page
def test_links_are_alive(page):
    assert list(dead_links(page)) == []


@every_page
def test_maths_survives_markdown(page):
    assert list(fragile_maths(page)) == []


def test_reading_order_lists_every_derivation():
    folder = ROOT / "derivations"
    listed = {url for _, url in LINK.findall(prose(folder / "README.md"))}
    assert {page.name for page in folder.glob("*.md")} - listed == {"README.md"}


@pytest.fixture
def write_page(tmp_path):
    (tmp_path / "code.py").write_text("from os import path\n\ndef step():\n    local = 1\n")

    def write(text):
        page = tmp_path / "page.md"
        page.write_text(f"# The rule's step\n\n{text}\n", encoding="utf-8")
        return page

    return write


def test_a_false_block_fails_at_its_line(write_page):
    page = write_page("```python\nx = 1\n```\n\n```python\nassert x == 2\n```")
    with pytest.raises(AssertionError) as failure:
        run_code(page)
    assert failure.traceback[-1].lineno + 1 == 8


@pytest.mark.parametrize(
    "link",
    [
        "[a](gone.md)",
        "[![a](gone.png)](page.md)",
        '<img src="gone.png">',
        "[a](#gone)",
        "[`gone`](code.py)",
        "[`path`](code.py)",
        "[`local`](code.py)",
    ],
)
def test_a_dead_link_is_found(write_page, link):
    alive = "[`blr.step`](code.py), [`code.py`](code.py), [a](page.md#the-rules-step)"
    assert len(list(dead_links(write_page(f"{alive}, {link}")))) == 1


@pytest.mark.parametrize("text", [r"$a\,b$", "$q^*$", r"$\mathbb{E}_q$", "$i$th", "a $b"])
def test_fragile_maths_is_found(write_page, text):
    assert len(list(fragile_maths(write_page(f"$x_i$ is fine.\n{text}")))) == 1
